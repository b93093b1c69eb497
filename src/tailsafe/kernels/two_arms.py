"""Two arms with no assumption given: one clip level for both, and a floor on the variance."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import (
    Window,
    find_window,
    pulled_in,
    quantile_at,
    reach,
    side_moments,
)
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.kernels.search import first_crossing
from tailsafe.kernels.summaries import Ragged, Summary, pooled, size_of, summary_at
from tailsafe.kernels.sums import Moments, Sums, clipped_moments, scale_for

_SKEW_WEIGHT = 3.0
_TAIL = 32  # How many of the most extreme pooled values are traced to their arms.
_TAIL_LEVEL = 0.002  # Tuned: seldom enough that equal arms lose no power.
_UNLIKE_SKEW_SHARE = 1.6  # Tuned: arms whose tails differ have no shared tail to fall back on.
_LARGEST_LIFT = 1e9  # A limit beyond this is unbounded.


class ArmRules(NamedTuple):
    """`least_skew_share` is the share of the allowance for skew that always applies."""

    kept: int
    budget: float
    outliers: int
    least_skew_share: float


class Side(NamedTuple):
    """One limit of the difference: where it starts, its standard error, and its skew."""

    start: float
    error: float
    skew: float


class Contrast(NamedTuple):
    """The clipped difference, the clipped mean of the control, and both sides."""

    difference: float
    control_mean: float
    low: Side
    high: Side


class Evidence(NamedTuple):
    """For each pair of arms, the quantiles that put the lower and the upper limit at 0."""

    higher: Floats
    lower: Floats


@compiled
def _contrast(control: Summary, treatment: Summary, rules: ArmRules) -> Contrast:
    both = pooled(control, treatment, rules.kept)
    window = find_window(both, rules.budget, rules.outliers)
    control_mean = _clipped(pulled_in(control, rules.outliers), window).mean
    treatment_mean = _clipped(pulled_in(treatment, rules.outliers), window).mean
    difference = treatment_mean - control_mean
    skew_share = rules.least_skew_share
    if _tails_differ(both, treatment, window, difference):
        skew_share = _UNLIKE_SKEW_SHARE
    low = _side(
        side_moments(control, window, 1, rules.outliers),
        side_moments(treatment, window, -1, rules.outliers),
        difference,
        -1,
        skew_share,
    )
    high = _side(
        side_moments(control, window, -1, rules.outliers),
        side_moments(treatment, window, 1, rules.outliers),
        difference,
        1,
        skew_share,
    )
    return Contrast(difference, control_mean, low, high)


@compiled
def _clipped(summary: Summary, window: Window) -> Moments:
    return clipped_moments(summary.extremes, summary.bulk, window.floor, window.ceiling)


@compiled
def _side(a: Moments, b: Moments, difference: float, side: int, skew_share: float) -> Side:
    """The upper (`side = 1`) or lower (`side = -1`) limit of the mean of `b` less that of `a`."""
    if min(a.n, b.n) < 2:
        return Side(difference, math.inf, 0.0)
    unit = scale_for(a.std, b.std)
    variance_a = (a.std / unit) ** 2
    variance_b = (b.std / unit) ** 2
    # A small arm that has not yet met its tail understates its variance; the pooled one cannot.
    common = ((a.n - 1) * variance_a + (b.n - 1) * variance_b) / (a.n + b.n - 2)
    variance = max(variance_a / a.n + variance_b / b.n, common * (1 / a.n + 1 / b.n))
    if variance == 0:
        return Side(difference, 0.0, 0.0)
    skew_a = a.skew * (variance_a / a.n**2 / variance)
    skew_b = b.skew * (variance_b / b.n**2 / variance)
    # Between like arms of like size the skews cancel, and allowing for their noise costs power.
    imbalance = abs(a.n**2 - b.n**2) / (a.n**2 + b.n**2)
    skew = _SKEW_WEIGHT * max(side * (skew_b - skew_a), 0.0) * max(skew_share, imbalance)
    start = side * max(side * (b.mean - a.mean), side * difference)
    return Side(start, np.sqrt(variance) * unit, skew)


@compiled
def _tails_differ(both: Summary, treatment: Summary, window: Window, difference: float) -> bool:
    share = size_of(treatment) / size_of(both)
    long_side = 1 if _clipped(both, window).skew >= 0 else -1
    if _tail_excess(both.extremes, treatment.extremes, share, long_side) != 0:
        return True
    # The short tail is uneven after any shift, so it counts only if it points against the estimate.
    short_excess = _tail_excess(both.extremes, treatment.extremes, share, -long_side)
    return long_side * short_excess * difference > 0


@compiled
def _tail_excess(both: Floats, arm: Floats, share: float, side: int) -> int:
    """1 or -1 if too many or too few of the most extreme values are the arm's, ties aside, or 0."""
    depth = min(_TAIL, len(both) // 4)
    edge = _outward(both, depth, side)
    in_tail = own = 0
    for rank in range(depth):
        if _outward(both, rank, side) > edge:
            in_tail += 1
        if rank < len(arm) and _outward(arm, rank, side) > edge:
            own += 1
    # Both tails of the binomial distribution, at `own`.
    chance = (1 - share) ** in_tail
    at_most = 0.0
    at_least = 1.0
    for successes in range(own + 1):
        at_least = 1 - at_most
        at_most += chance
        chance *= (in_tail - successes) / (successes + 1) * share / (1 - share)
    if 2 * at_least < _TAIL_LEVEL:
        return 1
    if 2 * at_most < _TAIL_LEVEL:
        return -1
    return 0


@compiled
def _outward(extremes: Floats, rank: int, side: int) -> float:
    """The value `rank` places in from one end, signed so that further out is larger."""
    value: float = extremes[-1 - rank] if side > 0 else -extremes[rank]
    return value


@kernel(lambda control, *_: 4000 * len(control.bulks))
def differences(
    control: Ragged,
    treatment: Ragged,
    quantiles: Floats,
    rules: ArmRules,
    out: Limits,
    evidence: Evidence,
) -> None:
    """Fill in `out` and `evidence` for each pair of summaries and its quantile."""
    for i in range(len(quantiles)):
        difference, _, low, high = _contrast(
            summary_at(control, i), summary_at(treatment, i), rules
        )
        out.estimate[i] = difference
        out.low[i] = low.start - reach(quantiles[i], low.error, low.skew)
        out.high[i] = high.start + reach(quantiles[i], high.error, high.skew)
        evidence.higher[i] = quantile_at(low.start, low.error, low.skew)
        evidence.lower[i] = quantile_at(-high.start, high.error, high.skew)


class _LiftTest(NamedTuple):
    """One limit's test of a lift. `sign` is that of the control's mean."""

    control: Summary
    treatment: Summary
    rules: ArmRules
    quantile: float
    sign: float
    side: int


@compiled
def _rescaled(summary: Summary, factor: float) -> Summary:
    """The summary of the same values, each times `factor`."""
    extremes, bulk = summary
    if factor < 0:
        extremes = extremes[::-1].copy()
    scale = scale_for(bulk.scale * factor, 0.0)
    ratio = bulk.scale * factor / scale
    first = bulk.first * ratio
    second = bulk.second * ratio**2
    third = bulk.third * ratio**3
    return Summary(
        extremes * factor, Sums(bulk.n, scale, bulk.pivot * factor, first, second, third)
    )


@compiled
def _clearance(lift: float, test: _LiftTest) -> float:
    """By how much the difference's limit excludes 0, once the control has been given this lift."""
    if abs(lift) > _LARGEST_LIFT:
        return 0.0
    lifted = _rescaled(test.control, 1 + test.sign * lift)
    contrast = _contrast(lifted, test.treatment, test.rules)
    limit = contrast.high if test.side > 0 else contrast.low
    return -test.side * limit.start - reach(test.quantile, limit.error, limit.skew)


@compiled
def _lift_limit(test: _LiftTest, start: float, step: float) -> float:
    limit = first_crossing(_clearance, test, start, test.side * step, 1e-13)
    if abs(limit) <= _LARGEST_LIFT:
        return limit
    return test.side * math.inf


@kernel(lambda control, *_: 500 * len(control.extremes))
def lift_interval(control: Ragged, treatment: Ragged, quantile: float, rules: ArmRules) -> Interval:
    """The lifts, relative to the size of the control's mean, that the test does not reject."""
    a = summary_at(control, 0)
    b = summary_at(treatment, 0)
    contrast = _contrast(a, b, rules)
    size = abs(contrast.control_mean)
    sign = math.copysign(1.0, contrast.control_mean)
    lift = contrast.difference / size
    step = max(quantile * min(contrast.low.error, contrast.high.error) / size, 1e-16)
    low = _lift_limit(_LiftTest(a, b, rules, quantile, sign, -1), lift, step)
    high = _lift_limit(_LiftTest(a, b, rules, quantile, sign, 1), lift, step)
    return Interval(lift, low, high)
