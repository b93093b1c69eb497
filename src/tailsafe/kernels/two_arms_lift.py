"""The lift of two arms, by testing the treatment against a rescaled control."""

import math
from typing import NamedTuple

from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.limits import Interval
from tailsafe.kernels.search import first_crossing
from tailsafe.kernels.summaries import Ragged, Summary, summary_at
from tailsafe.kernels.sums import Sums, scale_for
from tailsafe.kernels.two_arms import ArmRules, contrast_of, quantile_of, reach_of

_LARGEST_LIFT = 1e9  # A limit beyond this is unbounded.


class _LiftTest(NamedTuple):
    """One limit's test of a lift. `sign` is that of the control's mean."""

    control: Summary
    treatment: Summary
    rules: ArmRules
    quantile: float
    inflation: float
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
    contrast = contrast_of(lifted, test.treatment, test.rules, test.inflation)
    limit = contrast.high if test.side > 0 else contrast.low
    return -test.side * limit.start - reach_of(test.quantile, limit)


@compiled
def _lift_limit(test: _LiftTest, start: float, step: float) -> float:
    limit = first_crossing(_clearance, test, start, test.side * step, 1e-13)
    if abs(limit) <= _LARGEST_LIFT:
        return limit
    return test.side * math.inf


@kernel(lambda control, *_: 500 * len(control.extremes))
def lift_interval(
    control: Ragged, treatment: Ragged, quantile: float, inflation: float, rules: ArmRules
) -> Interval:
    """The lifts, relative to the size of the control's mean, that the test does not reject."""
    a = summary_at(control, 0)
    b = summary_at(treatment, 0)
    contrast = contrast_of(a, b, rules, inflation)
    size = abs(contrast.control_mean)
    sign = math.copysign(1.0, contrast.control_mean)
    lift = contrast.difference / size
    nearer = min(reach_of(quantile, contrast.low), reach_of(quantile, contrast.high))
    step = max(nearer / size, 1e-16)
    low = _lift_limit(_LiftTest(a, b, rules, quantile, inflation, sign, -1), lift, step)
    high = _lift_limit(_LiftTest(a, b, rules, quantile, inflation, sign, 1), lift, step)
    return Interval(lift, low, high)


@kernel(lambda *_: 6000)
def evidence_against_lift(
    control: Ragged, treatment: Ragged, lift: float, inflation: float, rules: ArmRules
) -> tuple[float, float]:
    """The quantiles that put the lift's lower and upper limit at `lift`."""
    a = summary_at(control, 0)
    b = summary_at(treatment, 0)
    sign = math.copysign(1.0, contrast_of(a, b, rules, inflation).control_mean)
    _, _, low, high = contrast_of(_rescaled(a, 1 + sign * lift), b, rules, inflation)
    return quantile_of(low.start, low), quantile_of(-high.start, high)
