"""What the order of two arms' rows does to their comparison."""

from typing import NamedTuple

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.types import Array, Bools, Floats, Guarantee, Ints
from tailsafe.intervals.clipped import clip_budget, order_rules
from tailsafe.intervals.notes import IGNORE_ORDER, ORDER_IS_TIME, contradicted_note, worth
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms_order
from tailsafe.kernels.dependence import ALIKE, NOTHING, TREND
from tailsafe.kernels.limits import Interval
from tailsafe.kernels.student import student_quantiles, student_tails
from tailsafe.kernels.two_arms_order import Likeness
from tailsafe.summaries.summary import Summaries

_LEAST_TAIL = 1e-100


class Widening(NamedTuple):
    """For each pair of arms: how many rows are worth one, and how well that is known.

    `dfs` is infinite for a pair that is not widened.
    """

    inflations: Floats
    dfs: Floats

    @classmethod
    def of(cls, likeness: Likeness, verdict: int = ALIKE) -> "Widening":
        """For the pairs that have this verdict."""
        applies = likeness.verdicts == verdict
        return cls(
            np.where(applies, likeness.inflations, 1.0), np.where(applies, likeness.dfs, np.inf)
        )

    def widened(self, quantiles: Floats, n: Ints) -> Floats:
        """The quantiles with the same tail areas, on these degrees of freedom."""
        return _converted(quantiles, n - 1.0, self.dfs, np.isfinite(self.dfs))

    def narrowed(self, quantiles: Floats, n: Ints) -> Floats:
        """The inverse of `widened`."""
        return _converted(quantiles, self.dfs, n - 1.0, np.isfinite(self.dfs))


def _converted(quantiles: Floats, dfs: Array, new_dfs: Array, applies: Bools) -> Floats:
    converted = quantiles.copy()
    for i in np.flatnonzero(applies & (quantiles != 0)):
        [tail] = student_tails(np.abs(quantiles[i : i + 1]), dfs[i : i + 1])
        [size] = student_quantiles(max(tail, _LEAST_TAIL), new_dfs[i : i + 1])
        converted[i] = np.copysign(size, quantiles[i])
    return converted


def likeness_of(control: Summaries, treatment: Summaries, settings: Settings) -> Likeness:
    count = len(control)
    likeness = Likeness(np.full(count, NOTHING), np.ones(count), np.full(count, np.inf))
    if not settings.independent:
        two_arms_order.judge_order(
            control.arrays,
            treatment.arrays,
            clip_budget(settings),
            settings.outliers,
            order_rules(settings),
            likeness,
        )
    return likeness


def order_note(verdict: int, other: Interval, effective_n: float, guarantee: Guarantee) -> Note:
    """`other` is the difference that the opposite judgement would give."""
    rows_worth = worth(effective_n)
    if guarantee == "finite-sample":
        return contradicted_note(guarantee, rows_worth)
    _, low, high = text.round_together(*other)
    if verdict == TREND:
        sentence = (
            "The difference shifts along the rows, as it does between sorted tables, so their "
            f"order was ignored. If the order is time, {ORDER_IS_TIME} gives [{low}, {high}]."
        )
        return Note("trend", sentence)
    sentence = (
        f"Neighbouring rows are alike, and {rows_worth}, so the intervals are wider. If the rows "
        f"were dealt to the arms at random, {IGNORE_ORDER} gives a difference of [{low}, {high}]."
    )
    return Note("widened", sentence)
