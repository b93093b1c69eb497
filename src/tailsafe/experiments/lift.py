"""The lift: the difference over the size of the control's mean."""

import math

from tailsafe.experiments.difference import JUST_ABOVE_ZERO, Arm, Effect, arm_rules, deciding_size
from tailsafe.intervals.quantiles import quantiles
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms
from tailsafe.kernels.limits import Interval


def relative(difference: float, base: float) -> float:
    return difference / abs(base) if base else math.nan


def lift_interval(control: Arm, treatment: Arm, effect: Effect, settings: Settings) -> Interval:
    """It excludes 0 exactly when the difference does."""
    difference = effect.difference
    has_a_limit = math.isfinite(difference.low) or math.isfinite(difference.high)
    has_sign = effect.control_mean.low > 0 or effect.control_mean.high < 0
    if effect.guarantee == "approximate" and has_a_limit and has_sign:
        [quantile] = quantiles(deciding_size(control, treatment, settings), settings)
        lift = two_arms.lift_interval(
            control.summary.arrays, treatment.summary.arrays, quantile, arm_rules(settings)
        )
    else:
        lift = _quotient(difference, effect.control_mean)
    low = max(lift.low, JUST_ABOVE_ZERO) if difference.low > 0 else min(lift.low, 0.0)
    high = min(lift.high, -JUST_ABOVE_ZERO) if difference.high < 0 else max(lift.high, 0.0)
    return Interval(min(max(lift.estimate, low), high), low, high)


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
