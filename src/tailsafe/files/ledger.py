"""Go through a file's values in order, and weigh each suspect row against the sums so far."""

import collections
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.files.evidence import Position, Sum, Sums, Suspect, Verdict, is_footer, verdict_on


class Found(NamedTuple):
    """A row that is, or may be, a summary. `text` is its caption."""

    row: int
    value: float
    text: str

    @property
    def shown(self) -> str:
        return repr(self.text) if self.text else f"{self.value:.10g}"

    @property
    def reason(self) -> str:
        if self.text:
            return f"is marked {self.shown}"
        return f"holds {self.shown}, the sum of other values"


class Ledger:
    def __init__(self) -> None:
        self._sums = Sums()
        self._top: Found | None = None  # A first row that may prove to be the sum of the others.

    @property
    def has_seen_summary(self) -> bool:
        return self._sums.n_summaries > 0

    def judge(
        self, values: Floats, rows: Ints, suspects: dict[int, Suspect], *, is_last: bool
    ) -> tuple[list[Found], list[Found]]:
        """The summaries among the next rows, in order, and the rows that are in doubt."""
        footer = self._footer(values, suspects) if is_last else []
        end = _after_last_ordinary(values, suspects) if is_last else len(values)
        found: dict[Verdict, list[Found]] = {verdict: [] for verdict in Verdict}
        done = 0
        for position, suspect in suspects.items():
            self._sums.add(values[done:position])
            done = position + 1
            row = Found(suspect.row, float(values[position]), suspect.caption.text)
            if position in footer:
                found[Verdict.SUMMARY].append(row)
                continue
            if self._takes_back(found[Verdict.BY_PLACE], row.value):
                found[Verdict.BY_PLACE] = []
            place = Position(is_on_top=self._sums.ordinary.n == 0, is_at_end=position >= end)
            found[self._weigh(suspect, row, place)].append(row)

        summaries = found[Verdict.SUMMARY] + found[Verdict.BY_PLACE]
        if is_last and end > done:
            self._sums.add(values[done : end - 1])
            done = end - 1
            if _is_largest(values[:end]) and self._sums.is_sum_of_all(values[done]):
                summaries.append(Found(int(rows[done]), float(values[done]), ""))
                done = end
        self._sums.add(values[done:])
        if is_last and self._top is not None and self._is_sum_of_others(self._top.value):
            summaries.append(self._top)
        return sorted(summaries), found[Verdict.DOUBTFUL]

    def _footer(self, values: Floats, suspects: dict[int, Suspect]) -> list[int]:
        """The positions of the last rows, if they are statistics of all the rows above them.

        They are weighed together, as one that does not add up would spoil the sums for the next.
        """
        statistics = _closing_statistics(len(values), suspects)
        if not statistics:
            return []
        candidates = [statistics]
        above = suspects.get(statistics[0] - 1)
        if above is not None and above.is_lone_figure and len(statistics) > 1:
            candidates.insert(0, [statistics[0] - 1, *statistics])
        for footer in candidates:
            sum_above = self._sums.ordinary.plus(values[: footer[0]])
            if is_footer(values[statistics].tolist(), sum_above):
                return footer
        return []

    def _weigh(self, suspect: Suspect, row: Found, place: Position) -> Verdict:
        verdict = verdict_on(suspect, row.value, place, self._sums)
        if verdict in (Verdict.SUMMARY, Verdict.BY_PLACE):
            self._sums.mark()
            return verdict
        self._sums.add(np.array([row.value]))
        if place.is_on_top:
            self._top = row
        return verdict

    def _takes_back(self, by_place: list[Found], total: float) -> bool:
        """Whether a total adds up only with these rows, which are then ordinary after all."""
        values = np.array([found.value for found in by_place])
        without = self._sums.ordinary
        if not by_place or without.gives(total, 1) or not without.plus(values).gives(total, 2):
            return False
        self._sums.add(values)
        return True

    def _is_sum_of_others(self, value: float) -> bool:
        return self._sums.ordinary.minus(Sum().plus(np.array([value]))).gives(value, 2)


def _closing_statistics(n_rows: int, suspects: dict[int, Suspect]) -> list[int]:
    """The positions of the last rows, as far back as each names a statistic that no other does."""
    uses = collections.Counter(suspect.caption.text for suspect in suspects.values())
    start = n_rows
    while start - 1 in suspects:
        caption = suspects[start - 1].caption
        if not caption.words.is_statistic or uses[caption.text] > 1:
            break
        start -= 1
    return list(range(start, n_rows))


def _after_last_ordinary(values: Floats, suspects: dict[int, Suspect]) -> int:
    is_ordinary = ~np.isnan(values)
    is_ordinary[list(suspects)] = False
    return int(np.flatnonzero(is_ordinary).max(initial=-1)) + 1


def _is_largest(values: Floats) -> bool:
    """Whether the last is."""
    return bool(abs(values[-1]) > np.nanmax(np.abs(values[:-1]), initial=0))
