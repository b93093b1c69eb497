"""The lift: the difference over the size of the control's mean."""

import math

from tailsafe.experiments.difference import JUST_ABOVE_ZERO, Arm, Effect, arm_rules, deciding_size
from tailsafe.experiments.order import Widening
from tailsafe.intervals.quantiles import quantiles
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms_lift
from tailsafe.kernels.limits import Interval


def relative(difference: float, base: float) -> float:
    return difference / abs(base) if base else math.nan


def lift_interval(
    control: Arm, treatment: Arm, effect: Effect, widening: Widening, settings: Settings
) -> Interval:
    """It excludes 0 exactly when the difference does."""
    difference = effect.difference
    has_a_limit = math.isfinite(difference.low) or math.isfinite(difference.high)
    is_tested = effect.guarantee == "approximate" and has_a_limit
    has_sign = effect.control_mean.low > 0 or effect.control_mean.high < 0
    if is_tested and (has_sign or _is_positive(control)):
        lift = _tested_lift(control, treatment, widening, settings)
    elif is_tested and effect.control_mean.estimate == 0 and _is_positive(treatment):
        # The control's lift over the treatment is finite, where the treatment's is not.
        highest_ratio = 1 + _tested_lift(treatment, control, widening, settings).high
        lowest = 1 / highest_ratio - 1 if highest_ratio > 0 else 0.0
        lift = Interval(math.nan, lowest if difference.low > 0 else -math.inf, math.inf)
    else:
        lift = _quotient(difference, effect.control_mean)
    low = max(lift.low, JUST_ABOVE_ZERO) if difference.low > 0 else min(lift.low, 0.0)
    high = min(lift.high, -JUST_ABOVE_ZERO) if difference.high < 0 else max(lift.high, 0.0)
    return Interval(min(max(lift.estimate, low), high), low, high)


def _is_positive(arm: Arm) -> bool:
    """Whether it has a value above 0, and none below."""
    extremes = arm.summary.all_extremes
    return bool(extremes.min() >= 0 and extremes.max() > 0)


def _tested_lift(control: Arm, treatment: Arm, widening: Widening, settings: Settings) -> Interval:
    n = deciding_size(control, treatment, settings)
    [quantile] = widening.widened(quantiles(n, settings), n)
    [inflation] = widening.inflations
    return two_arms_lift.lift_interval(
        control.summary.arrays, treatment.summary.arrays, quantile, inflation, arm_rules(settings)
    )


def _quotient(difference: Interval, base: Interval) -> Interval:
    """The range of any difference in its interval, over the size of any base in its own."""
    largest = max(abs(base.low), abs(base.high))
    smallest = min(abs(base.low), abs(base.high))
    if base.low <= 0 <= base.high:
        smallest = 0.0

    def upper_limit(numerator: float) -> float:
        size = smallest if numerator >= 0 else largest
        if size == 0 or numerator == math.inf:
            return math.inf
        return numerator / size

    estimate = relative(difference.estimate, base.estimate)
    return Interval(estimate, -upper_limit(-difference.low), upper_limit(difference.high))
