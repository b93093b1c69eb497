"""The median of means: the bare estimator, and the interval around it."""

from typing import Any

import numpy as np

from tailsafe.blocks import passes
from tailsafe.blocks.arrays import as_numbers, require_values
from tailsafe.blocks.sources import Source, sliced
from tailsafe.core import checks, majority
from tailsafe.core.summary import Summaries
from tailsafe.core.sums import median_of_sorted
from tailsafe.core.types import Array, Seed
from tailsafe.means.monitor import MeanMonitor
from tailsafe.means.readout import as_estimate, check_bound, has_spread, open_side
from tailsafe.means.results import Estimate
from tailsafe.means.sequential import SequentialMedianOfMeans
from tailsafe.means.settings import Settings

DEFAULT_GROUPS = 7  # The fewest whose range brackets their median 95% of the time.


def median_of_means(
    x: Any,
    *,
    n_groups: int | None = None,
    axis: int | None = None,
    shuffle: bool = False,
    rng: Seed = 0,
) -> Any:
    """The median of group means: Hsu and Sabato's Algorithm 1. A bare number or array.

    It is biased low on right-skewed data, so prefer `mean` for a figure that multiplies into a
    total. `bounds` has the published group counts and radii. Missing values are refused.

    Args:
        x: As for `mean`.
        n_groups: 7 by default, or one for each value if there are fewer.
        axis: The axis to average over. Without it, `x` must be one-dimensional.
        shuffle: Use a uniformly random partition, as published. This copies the data; for
            independent values, the default dealing is as good.
        rng: The seed for dealing.

    Examples:
        >>> median_of_means([1, 2, 3, 2, 1, 2, 3, 2, 10_000], n_groups=9)
        2.0
    """
    seed = checks.seed(rng)
    count = DEFAULT_GROUPS if n_groups is None else checks.group_count(n_groups)
    rows = passes.shuffled(x, "x", axis, seed) if shuffle else passes.along_axis(x, "x", axis)
    if n_groups is not None and isinstance(x, np.ndarray) and x.ndim:  # Before any memory is taken.
        checks.group_count(count, x.shape[axis or 0])
    means, n = passes.group_means(rows, "x", count, seed)
    require_values(n, "x")
    if n_groups is not None:
        checks.group_count(count, n)
    median = median_of_sorted(np.sort(means, axis=0))
    return median if median.ndim else float(median)


def median_of_means_estimate(
    x: Any, axis: int | None, settings: Settings, n_groups: int | None, seed: int
) -> Estimate[Any]:
    if axis is None:
        lanes, shape = [passes.along_axis(x, "x", None)], ()
    else:
        array = np.moveaxis(passes.axis_first(as_numbers(x, "x"), axis), 0, -1)
        require_values(array.size, "x")
        lanes, shape = [sliced(array[i]) for i in np.ndindex(array.shape[:-1])], array.shape[:-1]
    if n_groups is not None:
        n_groups = checks.group_count(n_groups)
    read = _sequential if settings.anytime else _one_look
    limits, parts = zip(*(read(lane, settings, n_groups, seed) for lane in lanes), strict=True)
    summaries = Summaries.stack(list(parts))
    require_values(summaries.extremes.size, "x", int(summaries.missing.sum()))
    if n_groups is not None and not settings.anytime:
        checks.group_count(n_groups, int(summaries.n.max()))
    check_bound(summaries, settings)
    stacked = open_side(np.array(limits).T, settings.alternative)
    return as_estimate(stacked, summaries, settings, shape)


Limits = tuple[float, float, float]


def _one_look(
    values: Source[Array], settings: Settings, n_groups: int | None, seed: int
) -> tuple[Limits, Summaries]:
    bound, level = settings.bound, settings.level
    if n_groups is None:
        tightest = majority.tightest_count
        n_groups = tightest(level, bound.power) if bound else majority.sign_test_count(level)
    majority.failures_needed(n_groups, settings.outliers)
    means, summary = passes.present_group_means(values, "x", n_groups, seed, settings.kept)
    means.sort()
    estimate = float(median_of_sorted(means)) if len(means) else np.nan
    low, high = -np.inf, np.inf
    if len(means) < n_groups:
        pass
    elif bound is not None:
        size = int(summary.n[0]) // n_groups
        factor = majority.radius_factor(n_groups, level, bound.power)
        radius = bound.spread * factor / size ** (1 - 1 / bound.power)
        low, high = estimate - radius, estimate + radius
    elif (rank := majority.sign_test_rank(n_groups, level)) == 0:
        raise ValueError(
            f"n_groups is {n_groups}, but an interval at this level needs "
            f"{majority.sign_test_count(level)} groups, or else sigma"
        )
    elif has_spread(settings, summary)[0] and means[rank - 1] < means[-rank]:
        low, high = means[rank - 1], means[-rank]
    return (estimate, low, high), summary


def _sequential(
    values: Source[Array], settings: Settings, n_groups: int | None, seed: int
) -> tuple[Limits, Summaries]:
    if settings.horizon is not None:
        raise ValueError(f"horizon={settings.horizon} applies only with method='auto'")
    shared: dict[str, Any] = {
        "confidence_level": settings.confidence_level,
        "outliers": settings.outliers,
        "alternative": settings.alternative,
        "n_groups": n_groups,
        "rng": seed,
    }
    if settings.sigma is not None:
        stream = SequentialMedianOfMeans(sigma=settings.sigma, **shared)
    else:
        stream = SequentialMedianOfMeans.from_sequences(
            lambda level: MeanMonitor(confidence_level=level, moment=settings.moment), **shared
        )
    for block in values:
        stream.update(block)
    result = stream.result()
    return (result.estimate, result.low, result.high), stream.summaries
