"""Test the lift against a margin other than 0, as a guardrail does."""

import math
from collections.abc import Callable

import numpy as np

from tailsafe.base import checks
from tailsafe.experiments.difference import Arm, arm_rules, deciding_size, pvalues_of
from tailsafe.experiments.order import Widening
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms, two_arms_lift
from tailsafe.kernels.limits import Interval

_BISECTIONS = 12  # Of the logarithm, which gives the p-value within 1%.


def approximate_margin_pvalue(
    control: Arm, treatment: Arm, margin: float, widening: Widening, settings: Settings
) -> float:
    """That of no difference, once the control has been given a lift of `margin`."""
    [inflation] = widening.inflations
    higher, lower = two_arms_lift.evidence_against_lift(
        control.summary.arrays, treatment.summary.arrays, margin, inflation, arm_rules(settings)
    )
    evidence = two_arms.Evidence(np.array([higher]), np.array([lower]))
    [pvalue] = pvalues_of(evidence, deciding_size(control, treatment, settings), widening, settings)
    return float(pvalue)


def least_rejecting_rate(lift_at: Callable[[float], Interval], margin: float) -> float:
    """An error rate at which the lift's interval excludes the margin, near the least one, or 1."""

    def rejects(delta: float) -> bool:
        lift = lift_at(delta)
        return not lift.low <= margin <= lift.high

    if not rejects(checks.LARGEST_DELTA):
        return 1.0
    too_small = checks.SMALLEST_DELTA
    enough = checks.LARGEST_DELTA
    for _ in range(_BISECTIONS):
        middle = math.sqrt(too_small * enough)
        if rejects(middle):
            enough = middle
        else:
            too_small = middle
    return enough
