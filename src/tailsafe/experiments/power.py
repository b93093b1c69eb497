"""How often a test finds a lift: draw many experiments, and run the real test on each."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Bools, Floats, Ints
from tailsafe.experiments.difference import Arm, approximate_differences
from tailsafe.experiments.history import Distribution, History
from tailsafe.experiments.order import Widening
from tailsafe.experiments.proportional import LogRatios
from tailsafe.experiments.trimming import Trimmed, trimmed_means
from tailsafe.intervals import tuned
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.histogram import Scales
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.summary import Summaries

_RUNS = 4000  # A power of 80% is then known to about 0.6 points.
_ANYTIME_LOOKS = 10


class Test(NamedTuple):
    """A test of the lift against `margin`, on one side of it, at its share of the error rate."""

    history: History
    settings: Settings
    margin: float
    is_proportional: bool

    def power(self, lift: float, n_control: int, n_treatment: int) -> float:
        """The share of runs that find the lift on the right side of the margin, at any look."""
        # The margin's test is that of no difference from a control that is scaled by it.
        control = self.history.distribution.scaled(self.margin)
        treatment = self.history.lifted(lift)
        rng = np.random.default_rng(0)
        control_counts = np.zeros((_RUNS, len(control.values)), np.int64)
        treatment_counts = np.zeros((_RUNS, len(treatment.values)), np.int64)
        n_looks = _ANYTIME_LOOKS if self.settings.anytime else 1
        for look in range(1, n_looks + 1):
            control_counts = _grown(control_counts, n_control * look // n_looks, control, rng)
            treatment_counts = _grown(
                treatment_counts, n_treatment * look // n_looks, treatment, rng
            )
            limits = self._limits(control, control_counts, treatment, treatment_counts)
            is_found = limits.low > 0 if lift > self.margin else limits.high < 0
            control_counts = control_counts[~is_found]
            treatment_counts = treatment_counts[~is_found]
            if is_found.all():
                break
        return 1 - len(control_counts) / _RUNS

    def _limits(
        self,
        control: Distribution,
        control_counts: Ints,
        treatment: Distribution,
        treatment_counts: Ints,
    ) -> Limits:
        """Those of the difference or of the lift, which have the same sign."""
        n_runs = len(control_counts)
        unwidened = Widening(np.ones(n_runs), np.full(n_runs, np.inf))
        limits, _ = approximate_differences(
            Arm(Summaries.of_counts(control.values, control_counts, self.settings.kept)),
            Arm(Summaries.of_counts(treatment.values, treatment_counts, self.settings.kept)),
            self.settings,
            unwidened,
        )
        if not self.is_proportional:
            return limits
        ratios = LogRatios.of(
            _trimmed(control.values, control_counts),
            _trimmed(treatment.values, treatment_counts),
            unwidened,
        )
        can_trim: Bools = ratios.n >= tuned.FEWEST_TO_TRIM
        return Limits(*np.where(can_trim, ratios.lifts(self.settings), limits))


def _grown(counts: Ints, n: int, distribution: Distribution, rng: np.random.Generator) -> Ints:
    """Each run's counts of the values, with more drawn until there are `n`."""
    n_more = n - int(counts[0].sum())
    return counts + rng.multinomial(n_more, distribution.chances, size=len(counts))


def _trimmed(values: Floats, counts: Ints) -> Trimmed:
    """Each value is a bin of its own."""
    if values[0] != 0:  # The first bin is for zeros.
        values = np.insert(values, 0, 0.0)
        counts = np.insert(counts, 0, 0, axis=1)
    bins = {"count": counts.astype(float), "first": counts * values, "second": counts * values**2}
    zeros = np.zeros(len(counts))
    ones = np.ones(len(counts))
    return trimmed_means(bins, Scales(zeros, units=ones, starts=zeros, widths=ones, pivots=zeros))
