"""The lift under `tail="proportional"`, which is that of the arms' trimmed means."""

from typing import NamedTuple

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.experiments.difference import pvalues_of
from tailsafe.experiments.order import Widening
from tailsafe.experiments.trimming import Trimmed
from tailsafe.intervals import tuned
from tailsafe.intervals.quantiles import quantiles
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.kernels.two_arms import Evidence

_TAIL = f"the largest {text.percent(tuned.PROPORTIONAL_TAIL)} of the nonzero values"

TIED = f"many values are tied where {_TAIL} begin"
ASSUMPTION = Note(
    "proportional",
    f"This assumes that {_TAIL} move in proportion to the rest. "
    "An effect on those values alone would be missed.",
)


class LogRatios(NamedTuple):
    """For each pair of arms: the log of their ratio, its error, and the fewer nonzero values."""

    estimates: Floats
    errors: Floats
    n: Ints
    widening: Widening

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, control: Trimmed, treatment: Trimmed, widening: Widening) -> "LogRatios":
        variances = (control.log_variances + treatment.log_variances) * widening.inflations
        n = np.minimum(control.n_nonzero, treatment.n_nonzero).astype(np.int64)
        estimates = np.log(treatment.means) - np.log(control.means)
        return cls(estimates, np.sqrt(variances), n, widening)

    @np.errstate(over="ignore")
    def lifts(self, settings: Settings) -> Limits:
        reaches = self.errors * self.widening.widened(quantiles(self.n, settings), self.n)
        return Limits(
            *np.expm1([self.estimates, self.estimates - reaches, self.estimates + reaches])
        )

    @np.errstate(divide="ignore")
    def pvalues(self, lift: float, settings: Settings) -> Floats:
        higher = (self.estimates - np.log1p(max(lift, -1.0))) / self.errors
        return pvalues_of(Evidence(higher, -higher), self.n, self.widening, settings)


def obstacle(both: Trimmed, outliers: int) -> str | None:
    """Why these arms cannot be trimmed, if they cannot."""
    fewest = max(tuned.FEWEST_TO_TRIM, round(outliers / tuned.PROPORTIONAL_TAIL))
    if both.n_nonzero.min() < fewest:
        return f"an arm has fewer than {fewest:,} nonzero values"
    if both.is_tied.any() or not np.all(both.log_variances > 0):
        return TIED
    return None


def given_up(reason: str) -> Note:
    sentence = f"The tail was not taken to be proportional, because {reason}."
    return Note("not-proportional", sentence)


def difference_of(lift: Interval, control_mean: Interval) -> Interval:
    """The range of any lift in its interval, times any control mean in its own."""
    smallest = max(control_mean.low, np.finfo(float).tiny)
    low = lift.low * (smallest if lift.low >= 0 else control_mean.high)
    high = lift.high * (smallest if lift.high <= 0 else control_mean.high)
    return Interval(lift.estimate * control_mean.estimate, float(low), float(high))
