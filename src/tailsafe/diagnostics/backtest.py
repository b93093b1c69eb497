"""`backtest`: how each method would do on data like the user's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.results import Result
from tailsafe.base.types import Floats, Seed
from tailsafe.data.blocks import spans
from tailsafe.diagnostics.profile import Profile, profile
from tailsafe.intervals import quantiles
from tailsafe.means.mean import mean

_MOST_DRAWS = 10**9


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
        true_mean: The column's own mean, which is the truth for its resamples.
    """

    n: int
    runs: int
    confidence_level: float
    true_mean: float
    scores: dict[str, Score]

    def __repr__(self) -> str:
        rows = [
            [
                name,
                f"{s.coverage:.1%}",
                *(f"{value:z.4g}" for value in (s.width, s.bias, s.error_99)),
            ]
            for name, s in self.scores.items()
        ]
        level, ordinary = self.confidence_level, self.scores["t-interval"].coverage
        head = (
            f"{self.runs:,} resamples of {self.n:,} values; true mean "
            f"{text.number(self.true_mean)}, {text.percent(level)} intervals"
        )
        suffices = ordinary >= level - 2.5 * math.sqrt(level * (1 - level) / self.runs)
        verdict = (
            "holds its level here" if suffices else f"misses {1 - ordinary:.1%} of the time here"
        )
        table = text.table(["method", "coverage", "width", "bias", "99% error"], rows)
        caution = "A resample has no tail beyond the data, which flatters every method."
        return "\n".join([head, *table, f"The t-interval {verdict}. {caution}"])


def backtest(
    x: Any, *, n: int = 2000, runs: int = 1000, confidence_level: float = 0.95, rng: Seed = 0
) -> Backtest:
    """Treat a column as the population, draw samples from it, and score four methods.

    They are tailsafe's default, median of means, the t-interval, and the t-interval after capping
    at each sample's 99th percentile. Above a million values, the population is the column's
    extremes and a sample of the rest.

    Examples:
        >>> scores = backtest(np.random.default_rng(0).lognormal(0, 2, 50_000)).scores
        >>> {name: score.coverage for name, score in scores.items()}
        {'tailsafe': 0.957, 'median of means': 0.934, 't-interval': 0.817, '99% cap': 0.019}
    """
    delta, n = checks.error_rate(confidence_level), checks.whole("n", n, 2, 10**7)
    runs = checks.whole("runs", runs, 1, min(_MOST_DRAWS // n, 10**6))
    draw, truth = _population(profile(x), np.random.default_rng(checks.seed(rng)))

    def ours(samples: Floats, **options: Any) -> Floats:
        found = mean(samples, axis=1, confidence_level=confidence_level, **options)
        return np.array([found.estimate, found.low, found.high])

    def student(samples: Floats) -> Floats:
        centre = samples.mean(axis=1)
        radius = (
            quantiles.student(np.array([n]), delta / 2) * samples.std(axis=1, ddof=1) / math.sqrt(n)
        )
        return np.array([centre, centre - radius, centre + radius])

    methods: dict[str, Callable[[Floats], Floats]] = {
        "tailsafe": ours,
        "median of means": lambda samples: ours(samples, method="median-of-means"),
        "t-interval": student,
        "99% cap": lambda samples: student(
            np.minimum(samples, np.quantile(samples, 0.99, axis=1, keepdims=True))
        ),
    }
    with np.errstate(over="ignore", invalid="ignore"):
        batches = (draw((span.stop - span.start, n)) for span in spans(runs, n))
        limits = np.concatenate(
            [[method(batch) for method in methods.values()] for batch in batches], axis=2
        )
        scores = {name: _score(found, truth) for name, found in zip(methods, limits, strict=True)}
    return Backtest(n, runs, confidence_level, truth, scores)


def _population(
    found: Profile, rng: np.random.Generator
) -> tuple[Callable[[tuple[int, int]], Floats], float]:
    """A way to draw from the column, and the mean of what it draws."""
    extremes, plain = found.extremes, float(found.summary.plain_means()[0])
    if len(found.sample) == found.n:
        return lambda shape: rng.choice(found.sample, shape), plain
    cut = max(round(found.summary.kept * len(found.sample) / found.n), 1)
    bulk, share = found.sample[cut:-cut], len(extremes) / found.n

    def draw(shape: tuple[int, int]) -> Floats:
        return np.where(
            rng.random(shape) < share, rng.choice(extremes, shape), rng.choice(bulk, shape)
        )

    return draw, float(share * extremes.mean() + (1 - share) * bulk.mean())


def _score(limits: Floats, truth: float) -> Score:
    estimate, low, high = limits
    errors = estimate - truth
    covered = np.mean((low <= truth) & (truth <= high))
    return Score(
        *map(
            float,
            (covered, np.median(high - low), errors.mean(), np.quantile(np.abs(errors), 0.99)),
        )
    )
