"""Whether a fit's neighbouring residuals are alike, judged as a mean's values are."""

import math
from typing import NamedTuple

from tailsafe.base.notes import Note
from tailsafe.base.types import Floats
from tailsafe.intervals import clipped
from tailsafe.intervals.notes import IGNORE_ORDER, ORDER_IS_TIME, worth
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.dependence import ALIKE, NOTHING, TREND
from tailsafe.summaries.columns import summarise_axis


class ResidualOrder(NamedTuple):
    """If the `verdict` is `ALIKE`, each `run` of rows is worth one, on `df` degrees of freedom."""

    verdict: int = NOTHING
    run: float = 1.0
    df: float = math.inf

    @classmethod
    def of(cls, residuals: Floats, independent: bool | None) -> "ResidualOrder":
        if independent or len(residuals) == 0:
            return cls()
        settings = Settings(independent=independent)
        summaries = summarise_axis(residuals, "the residuals", None, settings.kept).summaries
        [reading] = clipped.clipped_readings(summaries, settings, clipped.NOTHING_SPARED)
        run = len(residuals) / reading["effective_n"]
        return cls(int(reading["verdict"]), float(run), float(reading["df"]))

    def notes(self, n: int) -> list[Note]:
        if self.verdict == ALIKE:
            sentence = (
                f"Neighbouring rows have alike residuals, and {worth(n / self.run)}, so a term "
                "that changes slowly along the rows has a wider interval. If their order means "
                f"nothing, pass {IGNORE_ORDER}. If they are grouped, name the groups with unit."
            )
            return [Note("widened", sentence)]
        if self.verdict == TREND:
            sentence = (
                "The residuals shift along the rows, as they do in a sorted table, so their order "
                f"was ignored. If the order is time, pass {ORDER_IS_TIME}."
            )
            return [Note("trend", sentence)]
        return []
