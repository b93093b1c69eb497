"""The lift: the difference over the size of the control's mean."""

import math

from tailsafe.experiments.difference import JUST_ABOVE_ZERO, Arm, Effect, arm_rules, deciding_size
from tailsafe.experiments.order import Widening
from tailsafe.intervals import tuned
from tailsafe.intervals.quantiles import quantiles
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import clipping, two_arms_lift
from tailsafe.kernels.limits import Interval


def relative(difference: float, base: float) -> float:
    return difference / abs(base) if base else math.nan


def lift_interval(
    control: Arm, treatment: Arm, effect: Effect, widening: Widening, settings: Settings
) -> Interval:
    """It excludes 0 exactly when the difference does."""
    difference = effect.difference
    is_approximate = effect.guarantee == "approximate"
    if is_tested(control, treatment, effect, settings):
        lift = _tested_lift(control, treatment, widening, settings)
    elif is_approximate and effect.control_mean.estimate == 0 and difference.low > 0:
        largest_control = difference.estimate - difference.low
        lift = Interval(math.nan, relative(difference.low, largest_control), math.inf)
    else:
        lift = _quotient(difference, effect.control_mean)
    low = max(lift.low, JUST_ABOVE_ZERO) if difference.low > 0 else min(lift.low, 0.0)
    high = min(lift.high, -JUST_ABOVE_ZERO) if difference.high < 0 else max(lift.high, 0.0)
    has_a_base = control.raw.all_extremes.max() > 0
    if is_approximate and has_a_base and _is_never_negative(control, treatment):
        low = max(low, -1.0)  # No more than everything can be lost.
        high = max(high, -1.0)
    return Interval(min(max(lift.estimate, low), high), low, high)


def is_tested(control: Arm, treatment: Arm, effect: Effect, settings: Settings) -> bool:
    """Whether the lift's limits come from tests against a rescaled control."""
    has_a_limit = math.isfinite(effect.difference.low) or math.isfinite(effect.difference.high)
    has_sign = effect.control_mean.low > 0 or effect.control_mean.high < 0
    if not has_sign:
        has_sign = _is_positive(control) and not _is_nearly_constant(control, settings)
    return (
        effect.guarantee == "approximate"
        and has_a_limit
        and has_sign
        # No rescaling makes the control look like an arm that has had hardly any events.
        and not _is_nearly_constant(treatment, settings)
    )


def _is_nearly_constant(arm: Arm, settings: Settings) -> bool:
    [differing] = clipping.differing_counts(arm.raw.arrays, settings.outliers)
    return bool(differing < min(tuned.FEWEST_DIFFERING, arm.raw.n[0] / 2))


def _is_never_negative(*arms: Arm) -> bool:
    """Of the metric as it came. A ratio or a covariate can take the derived values below 0."""
    for arm in arms:
        has_negative_ratio = arm.derivation is not None and arm.derivation.plain[0] < 0
        if has_negative_ratio or arm.raw.all_extremes.min() < 0:
            return False
    return True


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
