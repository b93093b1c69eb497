"""Judge whether a row is a summary, by its words, place, empty cells and arithmetic together."""

import collections
import enum
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.files.captions import Words

_ROUNDED = 1e-3  # A total may be rounded, or may be the sum of values that were.
_EXACT = 1e-4  # With no word to go by, a match must be this close.
_FEWEST_PARTS = 3  # With no other sign, a value may equal the sum of fewer by chance.
_LEVELS_OF_SUBTOTALS = 100  # How many earlier summaries a subtotal may reach back to.


class Verdict(enum.Enum):
    ORDINARY = enum.auto()
    DOUBTFUL = enum.auto()  # The user is asked, and `--totals drop` keeps it.
    BY_PLACE = enum.auto()  # A summary, unless a later total proves to include it.
    SUMMARY = enum.auto()


class Sum(NamedTuple):
    """Of some values, of which `parts` are not 0."""

    total: float = 0.0
    n: int = 0
    parts: int = 0

    @np.errstate(over="ignore", invalid="ignore")
    def plus(self, values: Floats) -> "Sum":
        total = values.sum()
        if np.isnan(total):
            values = values[~np.isnan(values)]
            total = values.sum()
        parts = int(np.count_nonzero(values != 0))
        return Sum(self.total + float(total), self.n + len(values), self.parts + parts)

    def minus(self, earlier: "Sum") -> "Sum":
        return Sum(self.total - earlier.total, self.n - earlier.n, self.parts - earlier.parts)

    def gives(self, value: float, fewest_parts: int, tolerance: float = _ROUNDED) -> bool:
        return self.parts >= fewest_parts and abs(self.total - value) <= tolerance * abs(value)

    def averages(self, value: float) -> bool:
        return self.n >= 2 and self.gives(value * self.n, 2)


class Row(NamedTuple):
    """`is_at_end` if only rows like it follow, and `is_on_top` if only such rows come before."""

    words: Words
    value: float
    is_first_cell: bool
    has_gaps: bool
    is_on_top: bool
    is_at_end: bool


class Ledger:
    """The sum of the ordinary rows so far, and what that was at each of the latest summaries."""

    def __init__(self) -> None:
        self.ordinary = Sum()
        self.n_summaries = 0
        self._marks = collections.deque([Sum()], _LEVELS_OF_SUBTOTALS)

    def mark(self) -> None:
        self.n_summaries += 1
        self._marks.append(self.ordinary)

    def verdict(self, row: Row) -> Verdict:
        if row.words == Words.CERTAIN or self._adds_up(row):
            return Verdict.SUMMARY
        if row.words == Words.ALONE:
            if row.has_gaps:
                return Verdict.SUMMARY
            if row.is_first_cell:
                return Verdict.BY_PLACE if row.is_at_end or row.is_on_top else Verdict.DOUBTFUL
        is_among_summaries = self.n_summaries > 0 and self._marks[-1] == self.ordinary
        if row.words and row.is_at_end and is_among_summaries:
            return Verdict.BY_PLACE
        is_set_apart = row.is_at_end or (self.n_summaries > 0 and row.words == Words.TRAILING)
        if row.words and row.has_gaps and row.is_first_cell and is_set_apart:
            return Verdict.BY_PLACE
        return Verdict.ORDINARY

    def _adds_up(self, row: Row) -> bool:
        group = self.ordinary.minus(self._marks[-1])
        if row.words == Words.NONE:
            fewest = 2 if row.is_at_end or self.n_summaries else _FEWEST_PARTS
            sums = (group, self.ordinary)
            return row.has_gaps and any(each.gives(row.value, fewest, _EXACT) for each in sums)
        is_mean = group.averages(row.value) or self.ordinary.averages(row.value)
        if row.words == Words.STATISTIC:
            return row.is_at_end and (is_mean or self.ordinary.gives(row.value, 2))
        if row.words == Words.LEADING and not self.n_summaries:
            return self.ordinary.gives(row.value, 2)
        has_rows = group.n > 0 or self.n_summaries > 0
        fewest = 0 if self.n_summaries else 1
        is_group_sum = has_rows and group.gives(row.value, fewest)
        wider = [self.ordinary, *(self.ordinary.minus(mark) for mark in self._marks)]
        is_wider_sum = any(each.gives(row.value, 2, _EXACT) for each in wider)
        is_named_mean = is_mean and row.words != Words.LEADING and row.is_first_cell
        return is_group_sum or is_wider_sum or self.ordinary.gives(row.value, 2) or is_named_mean

    def is_sum_of_all(self, value: float) -> bool:
        """For a last row with no other sign."""
        return self.ordinary.gives(value, _FEWEST_PARTS, _EXACT)
