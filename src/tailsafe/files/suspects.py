"""Pick out the rows of a file whose words, or lack of them, suggest a summary."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Ints
from tailsafe.files.batch import Batch
from tailsafe.files.captions import Caption, Words, caption_of, empties_of, name_of_lone_figure
from tailsafe.files.cells import has_bytes
from tailsafe.files.evidence import Suspect

# Whole rows are looked at only this near either end, or once a summary has been found. Elsewhere
# the first cell must say "total", as looking at every cell would double the time.
_HEAD_ROWS = 10_000
_TAIL_ROWS = 1000
_TOTAL = r"(?i)^\W*((grand|sub)\W?)?(totals?|sum)\W*($|: )"
_BYTES_OF_TOTAL = (b"otal", b"OTAL", b"Sum", b"SUM", b"sum")


class _Row(NamedTuple):
    """`position` is among the rows that are judged together, and `number` is in the file."""

    position: int
    number: int
    cells: list[str]


class Lookout:
    """Sees one file's batches in order."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._ordinary: _Row | None = None  # The latest row that had no caption.

    def suspects(self, batches: list[Batch], *, is_last: bool, is_wary: bool) -> dict[int, Suspect]:
        """By position among the batches' rows."""
        positions = self._worth_a_look(batches, is_last=is_last, is_wary=is_wary)
        captioned: list[tuple[_Row, Caption, _Row | None]] = []
        first_ordinary = None
        for row in _rows_at(batches, positions):
            caption = caption_of(row.cells)
            if caption is None:
                self._ordinary = row
                first_ordinary = first_ordinary or row
            else:
                captioned.append((row, caption, self._ordinary))

        uses = collections.Counter(caption.text for _, caption, _ in captioned)
        suspects: dict[int, Suspect] = {}
        for row, caption, above in captioned:
            if caption.words == Words.KIND_OF_MEAN and uses[caption.text] > 1:
                continue  # It is a label, such as a method's name.
            if caption.words.is_statistic and above is not None:
                suspects |= _lone_figure(above, row)
            neighbour = above or first_ordinary
            has_gaps = neighbour is not None and bool(caption.empties - empties_of(neighbour.cells))
            suspects[row.position] = Suspect(row.number, caption, has_gaps)
        return suspects

    def _worth_a_look(self, batches: list[Batch], *, is_last: bool, is_wary: bool) -> Ints:
        count = sum(map(len, batches))
        head = np.arange(min(count, _HEAD_ROWS - self._n_rows))
        self._n_rows += count
        if is_wary or any(len(rows_that_say_total(batch)) for batch in batches):
            return np.arange(count)
        if is_last:
            return np.union1d(head, np.arange(max(count - _TAIL_ROWS, 0), count))
        return head


def _lone_figure(above: _Row, statistic: _Row) -> dict[int, Suspect]:
    """The row above as a suspect, if it is next to the statistic and only repeats one number."""
    is_next = (above.position + 1, above.number + 1) == (statistic.position, statistic.number)
    name = name_of_lone_figure(above.cells) if is_next else None
    if name is None:
        return {}
    caption = Caption(Words.NONE, name, is_first=False, empties=empties_of(above.cells))
    return {above.position: Suspect(above.number, caption, has_gaps=False, is_lone_figure=True)}


def _rows_at(batches: list[Batch], positions: Ints) -> Iterator[_Row]:
    """Typed formats have no cells to show."""
    start = 0
    for batch in batches:
        own = positions[(positions >= start) & (positions < start + len(batch))]
        if batch.row_at is not None and len(own):
            rows = batch.row_numbers[own - start]
            for position, row in zip(own.tolist(), rows.tolist(), strict=True):
                yield _Row(position, row, batch.row_at(row) or [])
        start += len(batch)


def rows_that_say_total(batch: Batch) -> pa.Table:
    """In their first cell, and nothing more. A look at the bytes rules most batches out."""
    captions = batch.captions
    if captions is None or not any(has_bytes(part, *_BYTES_OF_TOTAL) for part in captions.chunks):
        return batch.table[:0]
    return batch.table.filter(pc.match_substring_regex(captions, _TOTAL))
