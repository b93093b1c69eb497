"""The `approximate` interval and p-value for the difference between two arms."""

import sys
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Bools, Floats, Guarantee, Ints
from tailsafe.experiments.order import Widening, likeness_of
from tailsafe.experiments.trimming import Trimmed
from tailsafe.intervals import quantiles, tuned
from tailsafe.intervals.clipped import clip_budget, has_spread
from tailsafe.intervals.readout import Derivation
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.summaries.summary import Summaries

JUST_ABOVE_ZERO = sys.float_info.min  # A limit that excludes 0 and claims nothing more.


class Arm(NamedTuple):
    """The summary of an arm's values, where any derived ones came from, and any trimmed mean."""

    summary: Summaries
    derivation: Derivation | None = None
    trimmed: Trimmed | None = None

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
    control: Arm, treatment: Arm, control_mean: Interval, widening: Widening, settings: Settings
) -> Effect:
    limits, pvalues = approximate_differences(control, treatment, settings, widening)
    return Effect(limits.at(0), float(pvalues[0]), control_mean, "approximate")


def approximate_differences(
    control: Arm, treatment: Arm, settings: Settings, widening: Widening | None = None
) -> tuple[Limits, Floats]:
    """The limits and the p-value for each pair of rows in the arms' summaries."""
    if widening is None:
        widening = Widening.of(likeness_of(control.summary, treatment.summary, settings))
    n = deciding_size(control, treatment, settings)
    limits = Limits.unbounded(len(n))
    evidence = two_arms.Evidence(higher=np.empty(len(n)), lower=np.empty(len(n)))
    two_arms.differences(
        control.summary.arrays,
        treatment.summary.arrays,
        widening.widened(quantiles.quantiles(n, settings), n),
        widening.inflations,
        arm_rules(settings),
        limits,
        evidence,
    )
    pvalues = pvalues_of(evidence, n, widening, settings)
    has_overflowed = np.isnan([*limits, *evidence]).any(axis=0)
    is_unreadable = has_overflowed | ~_have_spread(control, treatment, settings)
    limits.unbind(is_unreadable)
    pvalues[is_unreadable] = 1.0
    return limits, pvalues


def pvalues_of(
    evidence: two_arms.Evidence, n: Ints, widening: Widening, settings: Settings
) -> Floats:
    if settings.alternative == "greater":
        strongest = evidence.higher
    elif settings.alternative == "less":
        strongest = evidence.lower
    else:
        strongest = np.maximum(evidence.higher, evidence.lower)
    return quantiles.pvalues(n, widening.narrowed(strongest, n), settings)


def _have_spread(control: Arm, treatment: Arm, settings: Settings) -> Bools:
    """Enough values differ within the arms, or each arm is nearly all a value of its own."""
    arms = (control.raw, treatment.raw)
    are_apart = two_arms.medians(arms[0].arrays) != two_arms.medians(arms[1].arrays)
    fewest = max(tuned.FEWEST_DIFFERING, tuned.fewest_values(settings.outliers))
    are_large = np.minimum(arms[0].n, arms[1].n) >= fewest
    return np.asarray(has_spread(settings, *arms) | (are_apart & are_large))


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
        fewest_differing=tuned.FEWEST_DIFFERING,
        weights=tuned.ANYTIME_ARMS if settings.anytime else tuned.ONE_LOOK_ARMS,
    )
