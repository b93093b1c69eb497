"""Turn the summaries of arms into results: one pair, or every arm against the control."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.difference import (
    Arm,
    Effect,
    approximate_difference,
    approximate_differences,
)
from tailsafe.experiments.lift import is_tested, lift_interval, relative
from tailsafe.experiments.margin import approximate_margin_pvalue, least_rejecting_rate
from tailsafe.experiments.order import Widening, likeness_of, order_note
from tailsafe.experiments.proved_difference import can_prove, proved_difference
from tailsafe.experiments.results import Comparison, Experiment, Verdict
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.notes import unbounded_note
from tailsafe.intervals.readout import Derivation, read_out
from tailsafe.intervals.results import Estimate, interval_of
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.dependence import NOTHING, TREND
from tailsafe.kernels.limits import Interval
from tailsafe.kernels.two_arms_order import Likeness
from tailsafe.summaries.summary import Summaries

MOST_ARMS = 1000
_UNBOUNDED_LIFT = Note(
    "unbounded-lift", "The lift is unbounded: the data do not yet rule out a control mean of 0."
)


@dataclass(frozen=True)
class Arms:
    """Each arm's label and summaries, as in `Arm`, checked to be fit for comparing.

    The arms of one table `are_randomised`, which makes the order of their rows harmless.
    """

    labels: list[Any]
    summaries: Summaries
    control: Any
    derivation: Derivation | None = None
    are_randomised: bool = True

    def __post_init__(self) -> None:
        if self.control not in self.labels:
            found = text.listed(self.labels) or "none"
            raise InputError(f"control {self.control!r} is not among the arms: {found}")
        if not 2 <= len(self.labels) <= MOST_ARMS:
            raise InputError(
                f"there must be from 2 to {MOST_ARMS:,} arms, got {text.listed(self.labels)}"
            )
        empty = np.flatnonzero(self.summaries.n == 0)
        if len(empty):
            raise InputError(f"arm {self.labels[empty[0]]!r} has no values")

    def arm(self, row: int) -> Arm:
        rows = np.array([row])
        return Arm(self.summaries.take(rows), self.derivation and self.derivation.take(rows))


def compare_with_control(
    arms: Arms, settings: ArmSettings, notes: tuple[Note, ...] = ()
) -> Experiment:
    """Each arm against the control. `notes` concern them all."""
    if arms.are_randomised and settings.shared.independent is None:
        settings = settings.with_independent_rows()
    control_row = arms.labels.index(arms.control)
    control = arms.arm(control_row)
    comparisons = {}
    for row, label in enumerate(arms.labels):
        if row != control_row:
            pair = compare_pair(control, arms.arm(row), settings, len(arms.labels) - 1)
            comparisons[label] = dataclasses.replace(pair, notes=pair.notes + notes)
    every_note = distinct(note for pair in comparisons.values() for note in pair.notes)
    return Experiment(arms.labels[control_row], comparisons, every_note)


def compare_pair(
    control: Arm, treatment: Arm, settings: ArmSettings, n_comparisons: int = 1
) -> Comparison:
    """One comparison, among `n_comparisons` that share the error rate."""
    shared = settings.shared
    each = dataclasses.replace(shared, confidence_level=1 - shared.delta / n_comparisons)
    control_mean = _own_mean(control, settings.control)
    treatment_mean = _own_mean(treatment, settings.treatment)
    likeness = likeness_of(control.summary, treatment.summary, each)
    widening = Widening.of(likeness)
    estimates = (control_mean.estimate, treatment_mean.estimate)

    def effect_at(level: Settings) -> Effect:
        if can_prove(control, shared):
            return proved_difference(control, treatment, estimates, settings, level.delta)
        base = interval_of(control_mean)
        return approximate_difference(control, treatment, base, widening, level)

    effect = effect_at(each)
    difference = effect.difference.claiming(shared.alternative)
    lift = lift_interval(control, treatment, effect, widening, each).claiming(shared.alternative)

    difference_notes: tuple[Note, ...] = ()
    lift_notes: tuple[Note, ...] = ()
    if difference.is_unbounded(shared.alternative):
        difference_notes = lift_notes = (unbounded_note(effect.guarantee, shared),)
    elif lift.is_unbounded(shared.alternative):
        lift_notes = (_UNBOUNDED_LIFT,)
    n = control_mean.n + treatment_mean.n
    order_notes = _order_notes(control, treatment, likeness, effect, each)
    difference_notes += order_notes
    lift_notes += order_notes

    def as_result(interval: Interval, plain: float, notes: tuple[Note, ...]) -> Estimate:
        return Estimate(
            estimate=interval.estimate,
            low=interval.low,
            high=interval.high,
            confidence_level=shared.confidence_level,
            guarantee=effect.guarantee,
            anytime=shared.anytime,
            n=n,
            missing=control_mean.missing + treatment_mean.missing,
            sample_mean=plain,
            effective_n=n / float(widening.inflations[0]),
            notes=notes,
        )

    plain_difference = treatment_mean.sample_mean - control_mean.sample_mean
    verdict = _verdict(difference)
    comparison = Comparison(
        verdict=verdict,
        difference=as_result(difference, plain_difference, difference_notes),
        lift=as_result(lift, relative(plain_difference, control_mean.sample_mean), lift_notes),
        pvalue=_agreeing(min(effect.pvalue * n_comparisons, 1.0), verdict, shared.delta),
        control=control_mean,
        treatment=treatment_mean,
        notes=lift_notes,
    )
    if settings.margin is None:
        return comparison

    def lift_at(delta: float) -> Interval:
        at_delta = dataclasses.replace(shared, confidence_level=1 - delta)
        lift = lift_interval(control, treatment, effect_at(at_delta), widening, at_delta)
        return lift.claiming(shared.alternative)

    if is_tested(control, treatment, effect, each):
        pvalue = approximate_margin_pvalue(control, treatment, settings.margin, widening, each)
    else:
        pvalue = least_rejecting_rate(lift_at, settings.margin)
    verdict = _verdict(lift, against=settings.margin)
    return dataclasses.replace(
        comparison,
        margin=settings.margin,
        margin_verdict=verdict,
        margin_pvalue=_agreeing(min(pvalue * n_comparisons, 1.0), verdict, shared.delta),
    )


def _order_notes(
    control: Arm, treatment: Arm, likeness: Likeness, effect: Effect, settings: Settings
) -> tuple[Note, ...]:
    [verdict] = likeness.verdicts
    is_proved = effect.guarantee == "finite-sample"
    if verdict == NOTHING or (verdict == TREND and is_proved):
        return ()
    other, _ = approximate_differences(control, treatment, settings, Widening.of(likeness, TREND))
    effective_n = (control.summary.n[0] + treatment.summary.n[0]) / likeness.inflations[0]
    other_difference = other.claiming(settings.alternative).at(0)
    return (order_note(verdict, other_difference, effective_n, effect.guarantee),)


def _own_mean(arm: Arm, settings: Settings) -> Estimate:
    settings = dataclasses.replace(settings, alternative="two-sided")
    readout = read_out(arm.summary, settings, derivation=arm.derivation)
    return as_estimates(readout, arm.summary, settings)[0]


def _verdict(effect: Interval, against: float = 0.0) -> Verdict:
    if effect.low > against:
        return "higher"
    if effect.high < against:
        return "lower"
    return "not yet known"


def _agreeing(pvalue: float, verdict: Verdict, delta: float) -> float:
    """The p-value, moved across `delta` if rounding or a grid left it on the other side."""
    if verdict == "not yet known":
        return max(pvalue, delta)
    return min(pvalue, delta * (1 - 1e-9))
