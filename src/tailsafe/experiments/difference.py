"""The `approximate` interval and p-value for the difference between two arms."""

import sys
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats, Guarantee, Ints
from tailsafe.intervals import quantiles
from tailsafe.intervals.clipped import clip_budget, has_spread
from tailsafe.intervals.readout import Derivation
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.summaries.summary import Summaries

JUST_ABOVE_ZERO = sys.float_info.min  # A limit that excludes 0 and claims nothing more.

# Tuned: the share of the allowance for skew that always applies.
_ONE_LOOK_SKEW_SHARE = 0.25
_ANYTIME_SKEW_SHARE = 1.0


class Arm(NamedTuple):
    """The summary of an arm's values and, if those are derived, where they came from."""

    summary: Summaries
    derivation: Derivation | None = None

    @property
    def raw(self) -> Summaries:
        return self.summary if self.derivation is None else self.derivation.raw


class Effect(NamedTuple):
    """The difference, the p-value for there being none, and the control's mean to scale it by."""

    difference: Interval
    pvalue: float
    control_mean: Interval
    guarantee: Guarantee


def approximate_difference(
    control: Arm, treatment: Arm, control_mean: Interval, settings: Settings
) -> Effect:
    limits, pvalues = approximate_differences(control, treatment, settings)
    return Effect(limits.at(0), float(pvalues[0]), control_mean, "approximate")


def approximate_differences(
    control: Arm, treatment: Arm, settings: Settings
) -> tuple[Limits, Floats]:
    """The limits and the p-value for each pair of rows in the arms' summaries."""
    n = deciding_size(control, treatment, settings)
    limits = Limits.unbounded(len(n))
    evidence = two_arms.Evidence(higher=np.empty(len(n)), lower=np.empty(len(n)))
    two_arms.differences(
        control.summary.arrays,
        treatment.summary.arrays,
        quantiles.quantiles(n, settings),
        arm_rules(settings),
        limits,
        evidence,
    )
    if settings.alternative == "greater":
        strongest = evidence.higher
    elif settings.alternative == "less":
        strongest = evidence.lower
    else:
        strongest = np.maximum(evidence.higher, evidence.lower)
    pvalues = quantiles.pvalues(n, strongest, settings)
    has_overflowed = np.isnan([*limits, *evidence]).any(axis=0)
    is_unreadable = has_overflowed | ~has_spread(settings, control.raw, treatment.raw)
    limits.unbind(is_unreadable)
    pvalues[is_unreadable] = 1.0
    return limits, pvalues


def deciding_size(control: Arm, treatment: Arm, settings: Settings) -> Ints:
    """The sample size that gives the larger quantile."""
    if settings.anytime:
        return np.maximum(control.summary.n, treatment.summary.n)
    return np.minimum(control.summary.n, treatment.summary.n)


def arm_rules(settings: Settings) -> two_arms.ArmRules:
    return two_arms.ArmRules(
        kept=settings.kept,
        budget=clip_budget(settings),
        outliers=settings.outliers,
        least_skew_share=_ANYTIME_SKEW_SHARE if settings.anytime else _ONE_LOOK_SKEW_SHARE,
    )
