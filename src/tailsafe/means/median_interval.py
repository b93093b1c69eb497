"""The interval around a median of means, which `mean` gives with `method="median-of-means"`."""

import math
from typing import Any

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats, Guarantee
from tailsafe.data.arrays import as_numbers, axis_first, for_kernel, require_values
from tailsafe.intervals import majority
from tailsafe.intervals.clipped import has_spread
from tailsafe.intervals.majority import Tolerance
from tailsafe.intervals.moment_bound import bound_of, check_bound
from tailsafe.intervals.readout import Readout, read_out, with_limits
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import dealing
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.kernels.sums import median_of_sorted
from tailsafe.means import template
from tailsafe.means.sequential import WeightedGroups
from tailsafe.summaries.array_sources import along_axis
from tailsafe.summaries.columns import require_any_value
from tailsafe.summaries.group_means import PresentValues, present_group_means
from tailsafe.summaries.sources import Source, sliced
from tailsafe.summaries.summary import Summaries


def median_readout(
    x: Any, axis: int | None, settings: Settings, n_groups: int | None, seed: int
) -> tuple[Readout, Summaries, tuple[int, ...]]:
    """The interval and the summary of each lane along the axis, and the other axes' shape."""
    lanes, shape = _lanes(x, axis)
    if n_groups is not None:
        n_groups = checks.n_groups(n_groups)
    read = _anytime if settings.anytime else _one_look
    intervals = []
    parts = []
    for lane in lanes:
        interval, summary = read(lane, settings, n_groups, seed)
        intervals.append(interval)
        parts.append(summary)
    summaries = Summaries.stack(parts)
    require_any_value(summaries, "x")
    if n_groups is not None and not settings.anytime:
        checks.n_groups(n_groups, int(summaries.n.max()))
    check_bound(summaries, settings)
    guarantee: Guarantee = "finite-sample" if settings.has_moment_bound else "approximate"
    return with_limits(Limits.of(intervals), guarantee, summaries, settings), summaries, shape


def _lanes(x: Any, axis: int | None) -> tuple[list[Source[Array]], tuple[int, ...]]:
    """Each vector along the axis, and the shape of the other axes."""
    if axis is None:
        return [along_axis(x, "x", None)], ()
    array = np.moveaxis(axis_first(as_numbers(x, "x"), axis), 0, -1)
    require_values(array.size, "x")
    shape = array.shape[:-1]
    return [sliced(array[index]) for index in np.ndindex(shape)], shape


def _one_look(
    values: Source[Array], settings: Settings, n_groups: int | None, seed: int
) -> tuple[Interval, Summaries]:
    tolerance = Tolerance(settings.delta, settings.side_delta, settings.outliers)
    if n_groups is None and settings.has_moment_bound:
        n_groups = majority.tightest_count(tolerance, bound_of(settings).power)
    elif n_groups is None:
        n_groups = majority.sign_test_count(tolerance)
    majority.failures_needed(n_groups, settings.outliers)
    means, summary = present_group_means(values, "x", n_groups, seed, settings.kept)
    means.sort()
    estimate = float(median_of_sorted(means)) if len(means) else math.nan
    unbounded = Interval(estimate, -math.inf, math.inf)
    if len(means) < n_groups:
        return unbounded, summary
    if settings.has_moment_bound:
        bound = bound_of(settings)
        group_size = int(summary.n[0]) // n_groups
        factor = majority.radius_factor(n_groups, tolerance, bound.power)
        radius = bound.spread * factor / group_size ** (1 - 1 / bound.power)
        return Interval(estimate, estimate - radius, estimate + radius), summary
    low, high = _sign_test_limits(means, tolerance)
    if low < high and has_spread(settings, summary)[0]:
        return Interval(estimate, low, high), summary
    return unbounded, summary


def _sign_test_limits(sorted_means: Floats, tolerance: Tolerance) -> tuple[float, float]:
    rank = majority.sign_test_rank(len(sorted_means), tolerance)
    if rank == 0:
        raise InputError(
            f"n_groups is {len(sorted_means)}, but an interval at this level needs "
            f"{majority.sign_test_count(tolerance)} groups, or else sigma"
        )
    return sorted_means[rank - 1], sorted_means[-rank]


def _anytime(
    values: Source[Array], settings: Settings, n_groups: int | None, seed: int
) -> tuple[Interval, Summaries]:
    """What a `SequentialMedianOfMeans` would show after all the values."""
    if settings.horizon is not None:
        raise InputError(f"horizon={settings.horizon} applies only with method='auto'")
    present = PresentValues(values, "x", settings.kept)
    if settings.sigma is None:
        return _median_of_sequences(present, settings, n_groups, seed), present.summary
    groups = WeightedGroups.sharpened(settings, n_groups, None, seed)
    n = 0
    for block in present:
        groups.advance(n, for_kernel(block), every=n + len(block))
        n += len(block)
    return groups.interval(), present.summary


def _median_of_sequences(
    present: PresentValues, settings: Settings, n_groups: int | None, seed: int
) -> Interval:
    """The template, with the default anytime interval in each group."""
    n_groups, group_level = template.plan_groups(settings, n_groups)
    each = Settings(confidence_level=group_level, moment=settings.moment, anytime=True)
    summaries = Summaries.empty(each.kept, n_groups)
    n = 0
    for block in present:
        groups = dealing.deal(n, len(block), n_groups, seed)
        summaries = summaries.extended_by_code(block, groups, n_groups)
        n += len(block)
    return template.median_of(read_out(summaries, each, outer_outliers=settings.outliers).limits)
