"""Judge whether a row is a summary, by its words, place, empty cells and arithmetic together."""

import collections
import enum
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.files.captions import Caption, Words

_ROUNDED = 1e-3  # A total may be rounded, or may be the sum of values that were.
_EXACT = 1e-4  # With no word to go by, a match must be this close.
_COARSE = 1e-2  # Enough where several rows name a statistic, and their figures may have two digits.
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
        is_close = abs(self.total - value) <= tolerance * abs(value)
        return self.parts >= fewest_parts and is_close

    def averages(self, value: float, tolerance: float = _ROUNDED) -> bool:
        return self.n >= 2 and self.gives(value * self.n, 2, tolerance)


class Suspect(NamedTuple):
    """`has_gaps` if it is empty in a column that the nearest ordinary row fills.

    It `is_lone_figure` if it only repeats one number, just above a row that names a statistic.
    """

    row: int
    caption: Caption
    has_gaps: bool
    is_lone_figure: bool = False


class Position(NamedTuple):
    """Whether no ordinary row with a value comes before it, and whether none comes after."""

    is_on_top: bool
    is_at_end: bool


class Sums:
    """That of the ordinary rows so far, and what it was at each of the latest summaries."""

    def __init__(self) -> None:
        self.ordinary = Sum()
        self.n_summaries = 0
        self.marks = collections.deque([Sum()], _LEVELS_OF_SUBTOTALS)

    @property
    def group(self) -> Sum:
        """Of the rows since the last summary."""
        return self.ordinary.minus(self.marks[-1])

    def add(self, values: Floats) -> None:
        self.ordinary = self.ordinary.plus(values)

    def mark(self) -> None:
        self.n_summaries += 1
        self.marks.append(self.ordinary)

    def is_sum_of_all(self, value: float) -> bool:
        """For a last row with no other sign."""
        return self.ordinary.gives(float(value), _FEWEST_PARTS, _EXACT)


def verdict_on(suspect: Suspect, value: float, place: Position, sums: Sums) -> Verdict:
    words = suspect.caption.words
    is_first_cell = suspect.caption.is_first
    if words == Words.CERTAIN or _adds_up(suspect, value, place, sums):
        return Verdict.SUMMARY
    if words == Words.NONE:
        return Verdict.ORDINARY
    if words == Words.ALONE and suspect.has_gaps:
        return Verdict.SUMMARY
    if words == Words.ALONE and is_first_cell:
        return Verdict.BY_PLACE if place.is_at_end or place.is_on_top else Verdict.DOUBTFUL
    is_below_summary = sums.n_summaries > 0 and sums.group.n == 0
    if place.is_at_end and is_below_summary:
        return Verdict.BY_PLACE
    is_among_subtotals = sums.n_summaries > 0 and words == Words.TRAILING
    if suspect.has_gaps and is_first_cell and (place.is_at_end or is_among_subtotals):
        return Verdict.BY_PLACE
    return Verdict.ORDINARY


def is_footer(statistics: list[float], above: Sum) -> bool:
    """Whether rows that end a file, and each name a statistic, sum up the rows `above` them all."""
    tolerance = _COARSE if len(statistics) > 1 else _ROUNDED
    return any(above.gives(value, 2) or above.averages(value, tolerance) for value in statistics)


def _adds_up(suspect: Suspect, value: float, place: Position, sums: Sums) -> bool:
    """The weaker the words, the less a chance match must be possible."""
    words = suspect.caption.words
    if words == Words.NONE:
        fewest = 2 if place.is_at_end or sums.n_summaries else _FEWEST_PARTS
        is_sum = any(each.gives(value, fewest, _EXACT) for each in (sums.group, sums.ordinary))
        return suspect.has_gaps and is_sum
    is_grand_total = sums.ordinary.gives(value, 2)
    is_mean = sums.group.averages(value) or sums.ordinary.averages(value)
    if words.is_statistic:
        return place.is_at_end and (is_grand_total or is_mean)
    if words == Words.LEADING and sums.n_summaries == 0:
        return is_grand_total
    is_subtotal = sums.group.gives(value, fewest_parts=0 if sums.n_summaries else 1)
    is_of_subtotals = any(sums.ordinary.minus(mark).gives(value, 2, _EXACT) for mark in sums.marks)
    is_named_mean = is_mean and words != Words.LEADING and suspect.caption.is_first
    return is_grand_total or is_subtotal or is_of_subtotals or is_named_mean
