"""One treatment against the control."""

import dataclasses

from tailsafe.base.notes import Note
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
from tailsafe.experiments.results import Comparison, Verdict
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.notes import unbounded_note
from tailsafe.intervals.readout import read_out
from tailsafe.intervals.results import Estimate, interval_of
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.dependence import NOTHING, TREND
from tailsafe.kernels.limits import Interval

_UNBOUNDED_LIFT = Note(
    "unbounded-lift", "The lift is unbounded: the data do not yet rule out a control mean of 0."
)


def compare_pair(
    control: Arm, treatment: Arm, settings: ArmSettings, n_comparisons: int = 1
) -> Comparison:
    """One comparison, among `n_comparisons` that share the error rate."""
    return _Pair(control, treatment, settings, n_comparisons).comparison()


class _Pair:
    def __init__(
        self, control: Arm, treatment: Arm, settings: ArmSettings, n_comparisons: int
    ) -> None:
        self._control = control
        self._treatment = treatment
        self._settings = settings
        self._shared = settings.shared
        self._n_comparisons = n_comparisons
        self._level = self._at(self._shared.delta / n_comparisons)
        self._control_mean = _own_mean(control, settings.control)
        self._treatment_mean = _own_mean(treatment, settings.treatment)
        self._n = self._control_mean.n + self._treatment_mean.n
        self._likeness = likeness_of(control.summary, treatment.summary, self._level)
        self._widening = Widening.of(self._likeness)
        self._effect = self._effect_at(self._level)

    def comparison(self) -> Comparison:
        alternative = self._shared.alternative
        difference = self._effect.difference.claiming(alternative)
        lift = self._lift(self._effect, self._level)
        difference_notes = lift_notes = self._order_notes()
        if difference.is_unbounded(alternative):
            unbounded = unbounded_note(self._effect.guarantee, self._shared)
            difference_notes = lift_notes = (unbounded, *lift_notes)
        elif lift.is_unbounded(alternative):
            lift_notes = (_UNBOUNDED_LIFT, *lift_notes)

        plain_control = self._control_mean.sample_mean
        plain_difference = self._treatment_mean.sample_mean - plain_control
        verdict = _verdict(difference, against=0.0)
        comparison = Comparison(
            verdict=verdict,
            difference=self._estimate(difference, plain_difference, difference_notes),
            lift=self._estimate(lift, relative(plain_difference, plain_control), lift_notes),
            pvalue=self._corrected(self._effect.pvalue, verdict),
            control=self._control_mean,
            treatment=self._treatment_mean,
            notes=lift_notes,
        )
        margin = self._settings.margin
        if margin is None:
            return comparison
        margin_verdict = _verdict(lift, against=margin)
        return dataclasses.replace(
            comparison,
            margin=margin,
            margin_verdict=margin_verdict,
            margin_pvalue=self._corrected(self._margin_pvalue(margin), margin_verdict),
        )

    def _at(self, delta: float) -> Settings:
        return dataclasses.replace(self._shared, confidence_level=1 - delta)

    def _effect_at(self, level: Settings) -> Effect:
        arms = (self._control, self._treatment)
        if can_prove(self._control, level):
            estimates = (self._control_mean.estimate, self._treatment_mean.estimate)
            return proved_difference(*arms, estimates, self._settings, level.delta)
        return approximate_difference(*arms, interval_of(self._control_mean), self._widening, level)

    def _lift(self, effect: Effect, level: Settings) -> Interval:
        lift = lift_interval(self._control, self._treatment, effect, self._widening, level)
        return lift.claiming(level.alternative)

    def _margin_pvalue(self, margin: float) -> float:
        arms = (self._control, self._treatment)
        if is_tested(*arms, self._effect, self._level):
            return approximate_margin_pvalue(*arms, margin, self._widening, self._level)

        def lift_at(delta: float) -> Interval:
            level = self._at(delta)
            return self._lift(self._effect_at(level), level)

        return least_rejecting_rate(lift_at, margin)

    def _corrected(self, pvalue: float, verdict: Verdict) -> float:
        """For the number of comparisons, and moved across the level if a grid left it astray."""
        pvalue = min(pvalue * self._n_comparisons, 1.0)
        if verdict == "not yet known":
            return max(pvalue, self._shared.delta)
        return min(pvalue, self._shared.delta * (1 - 1e-9))

    def _estimate(self, interval: Interval, plain: float, notes: tuple[Note, ...]) -> Estimate:
        return Estimate(
            estimate=interval.estimate,
            low=interval.low,
            high=interval.high,
            confidence_level=self._shared.confidence_level,
            guarantee=self._effect.guarantee,
            anytime=self._shared.anytime,
            n=self._n,
            missing=self._control_mean.missing + self._treatment_mean.missing,
            sample_mean=plain,
            effective_n=self._n / float(self._widening.inflations[0]),
            notes=notes,
        )

    def _order_notes(self) -> tuple[Note, ...]:
        [verdict] = self._likeness.verdicts
        guarantee = self._effect.guarantee
        if verdict == NOTHING or (verdict == TREND and guarantee == "finite-sample"):
            return ()
        opposite = Widening.of(self._likeness, TREND)
        other, _ = approximate_differences(self._control, self._treatment, self._level, opposite)
        other_difference = other.claiming(self._shared.alternative).at(0)
        effective_n = self._n / self._likeness.inflations[0]
        return (order_note(verdict, other_difference, effective_n, guarantee),)


def _own_mean(arm: Arm, settings: Settings) -> Estimate:
    settings = dataclasses.replace(settings, alternative="two-sided")
    readout = read_out(arm.summary, settings, derivation=arm.derivation)
    return as_estimates(readout, arm.summary, settings)[0]


def _verdict(effect: Interval, *, against: float) -> Verdict:
    if effect.low > against:
        return "higher"
    if effect.high < against:
        return "lower"
    return "not yet known"
