"""One treatment against the control."""

import dataclasses
import functools

from tailsafe.base.notes import Note
from tailsafe.experiments import proportional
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
from tailsafe.experiments.proportional import LogRatios
from tailsafe.experiments.proved_difference import can_prove, proved_difference
from tailsafe.experiments.results import Comparison, Verdict
from tailsafe.experiments.trimming import Trimmed
from tailsafe.intervals import tuned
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


def pair_of(control: Arm, treatment: Arm, settings: ArmSettings, n_tests: int = 1) -> "Pair":
    """One comparison, among `n_tests` that share the error rate."""
    free = Pair(control, treatment, settings, n_tests)
    if control.trimmed is None or treatment.trimmed is None:
        return free
    both = Trimmed.stack([control.trimmed, treatment.trimmed])
    reason = proportional.obstacle(both, settings.shared.outliers)
    if reason is None:
        assuming = _ProportionalPair(control, treatment, settings, n_tests)
        if free.two_sided_pvalue(assuming.lift.estimate) >= tuned.PROPORTIONAL_CHECK / n_tests:
            return assuming
        reason = "the largest values contradict that"
    free.first_notes = (proportional.given_up(reason),)
    return free


class Pair:
    """Two arms, with nothing assumed of how their tails move."""

    first_notes: tuple[Note, ...] = ()

    def __init__(self, control: Arm, treatment: Arm, settings: ArmSettings, n_tests: int) -> None:
        self._control = control
        self._treatment = treatment
        self._settings = settings
        self._shared = settings.shared
        self._n_tests = n_tests
        self._level = self._at(self._shared.delta / n_tests)
        self._control_mean = _own_mean(control, settings.control)
        self._treatment_mean = _own_mean(treatment, settings.treatment)
        self._n = self._control_mean.n + self._treatment_mean.n
        self._likeness = likeness_of(control.summary, treatment.summary, self._level)
        self._widening = Widening.of(self._likeness)
        self._effect = self._effect_at(self._level)

    @functools.cached_property
    def lift(self) -> Interval:
        return self._lift_at(self._level, self._effect).claiming(self._shared.alternative)

    @property
    def is_tested(self) -> bool:
        """Whether any lift can be tested directly, and not only through its interval."""
        return is_tested(self._control, self._treatment, self._effect, self._level)

    def two_sided_pvalue(self, lift: float) -> float:
        """For a lift of exactly this, with no correction for other tests."""
        return self._tested_pvalue(lift, dataclasses.replace(self._level, alternative="two-sided"))

    def comparison(self) -> Comparison:
        alternative = self._shared.alternative
        difference = self._effect.difference.claiming(alternative)
        difference_notes = (*self.first_notes, *self._order_notes())
        lift_notes = difference_notes
        if difference.is_unbounded(alternative):
            unbounded = unbounded_note(self._effect.guarantee, self._shared)
            difference_notes = (unbounded, *difference_notes)
            lift_notes = difference_notes
        elif self.lift.is_unbounded(alternative):
            lift_notes = (_UNBOUNDED_LIFT, *lift_notes)

        plain_control = self._control_mean.sample_mean
        plain_difference = self._treatment_mean.sample_mean - plain_control
        verdict = _verdict(difference, against=0.0)
        comparison = Comparison(
            verdict=verdict,
            difference=self._estimate(difference, plain_difference, difference_notes),
            lift=self._estimate(self.lift, relative(plain_difference, plain_control), lift_notes),
            pvalue=self._corrected(self._effect.pvalue, verdict),
            control=self._control_mean,
            treatment=self._treatment_mean,
            notes=lift_notes,
        )
        margin = self._settings.margin
        if margin is None:
            return comparison
        margin_verdict = _verdict(self.lift, against=margin)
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

    def _lift_at(self, level: Settings, effect: Effect) -> Interval:
        return lift_interval(self._control, self._treatment, effect, self._widening, level)

    def _tested_pvalue(self, lift: float, level: Settings) -> float:
        arms = (self._control, self._treatment)
        return approximate_margin_pvalue(*arms, lift, self._widening, level)

    def _margin_pvalue(self, margin: float) -> float:
        if self.is_tested:
            return self._tested_pvalue(margin, self._level)

        def lift_at(delta: float) -> Interval:
            level = self._at(delta)
            return self._lift_at(level, self._effect_at(level)).claiming(level.alternative)

        return least_rejecting_rate(lift_at, margin)

    def _corrected(self, pvalue: float, verdict: Verdict) -> float:
        """For the number of tests, and moved across the level if a grid left it astray."""
        pvalue = min(pvalue * self._n_tests, 1.0)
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
        other = self._difference_with(Widening.of(self._likeness, TREND))
        effective_n = self._n / self._likeness.inflations[0]
        claimed = other.claiming(self._shared.alternative)
        return (order_note(verdict, claimed, effective_n, guarantee),)

    def _difference_with(self, widening: Widening) -> Interval:
        limits, _ = approximate_differences(self._control, self._treatment, self._level, widening)
        return limits.at(0)


class _ProportionalPair(Pair):
    """Two trimmed arms."""

    first_notes = (proportional.ASSUMPTION,)

    @property
    def is_tested(self) -> bool:
        return True

    def _effect_at(self, level: Settings) -> Effect:
        difference = self._difference_with(self._widening)
        pvalue = self._tested_pvalue(0.0, level)
        return Effect(difference, pvalue, interval_of(self._control_mean), "approximate")

    def _lift_at(self, level: Settings, effect: Effect) -> Interval:
        return self._log_ratios(self._widening).lifts(level).at(0)

    def _tested_pvalue(self, lift: float, level: Settings) -> float:
        return float(self._log_ratios(self._widening).pvalues(lift, level)[0])

    def _difference_with(self, widening: Widening) -> Interval:
        lift = self._log_ratios(widening).lifts(self._level).at(0)
        return proportional.difference_of(lift, interval_of(self._control_mean))

    def _log_ratios(self, widening: Widening) -> LogRatios:
        assert self._control.trimmed is not None
        assert self._treatment.trimmed is not None
        return LogRatios.of(self._control.trimmed, self._treatment.trimmed, widening)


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
