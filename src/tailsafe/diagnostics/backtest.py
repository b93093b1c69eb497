"""`backtest`: how each method would do on data like the user's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.results import Result
from tailsafe.base.types import Floats, Seed
from tailsafe.data.blocks import spans
from tailsafe.diagnostics.profile import Profile, profile_of
from tailsafe.intervals import quantiles
from tailsafe.means.mean import MeanMethod, mean

_MOST_N = 10**7
_MOST_RUNS = 10**6
_MOST_DRAWS = 10**9
_ROUNDING = 1e-15
_COVERAGE_ERRORS = 2.5  # Coverage this many standard errors under its level is put down to chance.


@dataclass(frozen=True, repr=False)
class Score(Result):
    """One method over all the runs.

    Attributes:
        coverage: The share of intervals that held the true mean.
        width: The median width.
        bias: The mean error.
        error_99: The 99% quantile of the error's size.
    """

    coverage: float
    width: float
    bias: float
    error_99: float

    def __repr__(self) -> str:
        return ", ".join(f"{name} {value:.4g}" for name, value in self.to_dict().items())


@dataclass(frozen=True, repr=False)
class Backtest(Result):
    """Each method's `Score`, by name, on `runs` samples of `n` values from a column.

    Attributes:
        n: Values in each sample.
        runs: Samples drawn.
        confidence_level: The level that every interval claims.
        true_mean: The mean of what is resampled: the column or, above a million values, its
            extremes and a sample of the rest.
        scores: Each method's `coverage`, median `width`, `bias` and `error_99`.
    """

    n: int
    runs: int
    confidence_level: float
    true_mean: float
    scores: dict[str, Score]

    def __repr__(self) -> str:
        head = (
            f"{self.runs:,} resamples of {self.n:,} values; true mean "
            f"{text.number(self.true_mean)}, {text.percent(self.confidence_level)} intervals"
        )
        rows = []
        for name, score in self.scores.items():
            sizes = [f"{size:z.4g}" for size in (score.width, score.bias, score.error_99)]
            rows.append([name, f"{score.coverage:.1%}", *sizes])
        table = text.table(["method", "coverage", "width", "bias", "99% error"], rows)
        caution = "A resample has no tail beyond the data, which flatters every method."
        return "\n".join([head, *table, f"{self._t_interval_verdict()} {caution}"])

    def _t_interval_verdict(self) -> str:
        level = self.confidence_level
        coverage = self.scores["t-interval"].coverage
        standard_error = math.sqrt(level * (1 - level) / self.runs)
        if coverage >= level - _COVERAGE_ERRORS * standard_error:
            return "The t-interval holds its level here."
        return f"The t-interval misses {1 - coverage:.1%} of the time here."


def backtest(
    x: Any, *, n: int = 2000, runs: int = 1000, confidence_level: float = 0.95, rng: Seed = 0
) -> Backtest:
    """Treat a column as the population, draw samples from it, and score four methods.

    They are tailsafe's default, median of means, the t-interval, and the t-interval after capping
    at each sample's 99th percentile. Above a million values, the population is the column's
    extremes and a sample of the rest.

    Args:
        x: An array, list or frame column. Missing values are skipped.
        n: Values in each sample, drawn with replacement.
        runs: Samples to draw. `n * runs` may be at most a billion.
        confidence_level: From 0.5 to `1 - 1e-12`.
        rng: The seed for drawing the samples.

    Returns:
        A `Backtest`, with each method's coverage, width and errors in `scores`.

    Raises:
        ValueError: If `x` has no values or an infinite one, or if an option is out of range.
        TypeError: If `x` holds anything but numbers, or is an iterator: it is read twice.

    Examples:
        >>> scores = backtest(np.random.default_rng(0).lognormal(0, 2, 50_000)).scores
        >>> {name: score.coverage for name, score in scores.items()}
        {'tailsafe': 0.972, 'median of means': 0.934, 't-interval': 0.817, '99% cap': 0.019}
    """
    checks.error_rate(confidence_level)
    n = checks.whole("n", n, 2, _MOST_N)
    runs = checks.whole("runs", runs, 1, _MOST_RUNS)
    if n * runs > _MOST_DRAWS:
        raise InputError(
            f"{runs:,} runs of n={n:,} would draw more than the limit of {_MOST_DRAWS:,} values"
        )
    population = _population(profile_of(x), np.random.default_rng(checks.seed(rng)))

    batches: dict[str, list[_Intervals]] = {name: [] for name in _METHODS}
    with np.errstate(over="ignore", invalid="ignore"):
        for span in spans(runs, n):
            samples = population.draw((span.stop - span.start, n))
            for name, method in _METHODS.items():
                batches[name].append(method(samples, confidence_level))
        scores = {name: _score(batches[name], population.mean) for name in _METHODS}
    return Backtest(
        n=n, runs=runs, confidence_level=confidence_level, true_mean=population.mean, scores=scores
    )


class _Population(NamedTuple):
    """A way to draw an array of a given shape from a column, and the mean of what it draws."""

    draw: Callable[[tuple[int, int]], Floats]
    mean: float


def _population(profile: Profile, rng: np.random.Generator) -> _Population:
    if len(profile.sample) == profile.n:
        plain_mean = float(profile.summary.plain_means()[0])
        return _Population(lambda shape: rng.choice(profile.sample, shape), plain_mean)

    # The extremes are known exactly, so they replace the two ends of the sample.
    extremes = profile.extremes
    extreme_share = len(extremes) / profile.n
    n_replaced = max(round(profile.summary.kept * len(profile.sample) / profile.n), 1)
    bulk = profile.sample[n_replaced:-n_replaced]

    def draw(shape: tuple[int, int]) -> Floats:
        is_extreme = rng.random(shape) < extreme_share
        return np.where(is_extreme, rng.choice(extremes, shape), rng.choice(bulk, shape))

    mixed_mean = extreme_share * extremes.mean() + (1 - extreme_share) * bulk.mean()
    return _Population(draw, float(mixed_mean))


class _Intervals(NamedTuple):
    """An estimate and its limits for each row of samples."""

    estimate: Floats
    low: Floats
    high: Floats


def _tailsafe(samples: Floats, confidence_level: float, method: MeanMethod = "auto") -> _Intervals:
    result = mean(samples, axis=1, confidence_level=confidence_level, method=method)
    return _Intervals(result.estimate, result.low, result.high)


def _median_of_means(samples: Floats, confidence_level: float) -> _Intervals:
    return _tailsafe(samples, confidence_level, method="median-of-means")


def _t_interval(samples: Floats, confidence_level: float) -> _Intervals:
    n = samples.shape[1]
    quantile = quantiles.student(np.array([n]), checks.error_rate(confidence_level) / 2)
    centre = samples.mean(axis=1)
    radius = quantile * samples.std(axis=1, ddof=1) / math.sqrt(n)
    return _Intervals(centre, centre - radius, centre + radius)


def _capped_t_interval(samples: Floats, confidence_level: float) -> _Intervals:
    caps = np.quantile(samples, 0.99, axis=1, keepdims=True)
    return _t_interval(np.minimum(samples, caps), confidence_level)


_METHODS: dict[str, Callable[[Floats, float], _Intervals]] = {
    "tailsafe": _tailsafe,
    "median of means": _median_of_means,
    "t-interval": _t_interval,
    "99% cap": _capped_t_interval,
}


def _score(batches: list[_Intervals], true_mean: float) -> Score:
    estimate, low, high = np.concatenate(batches, axis=1)
    errors = estimate - true_mean
    rounding = _ROUNDING * abs(true_mean)  # All that a constant column's intervals miss by.
    is_covered = (low <= true_mean + rounding) & (true_mean - rounding <= high)
    return Score(
        coverage=float(is_covered.mean()),
        width=float(np.median(high - low)),
        bias=float(errors.mean()),
        error_99=float(np.quantile(np.abs(errors), 0.99)),
    )
