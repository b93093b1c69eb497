"""Pick out the rows of a file whose words, or lack of them, suggest a summary."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Ints
from tailsafe.files.batch import Batch
from tailsafe.files.captions import Caption, caption_of, empties_of
from tailsafe.files.cells import has_bytes
from tailsafe.files.evidence import Suspect

# Whole rows are looked at only this near either end, or once a summary has been found. Elsewhere
# the first cell must say "total", as looking at every cell would double the time.
_HEAD_ROWS = 10_000
_TAIL_ROWS = 1000
_TOTAL = r"(?i)^\W*((grand|sub)\W?)?(totals?|sum)\W*($|: )"
_BYTES_OF_TOTAL = (b"otal", b"OTAL", b"Sum", b"SUM", b"sum")


class Lookout:
    """Sees one file's batches in order."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._ordinary: list[str] | None = None  # The latest row that had no caption.

    def suspects(self, batches: list[Batch], *, is_last: bool, is_wary: bool) -> dict[int, Suspect]:
        """By position among the batches' rows."""
        positions = self._worth_a_look(batches, is_last=is_last, is_wary=is_wary)
        captioned: list[tuple[int, int, Caption, list[str] | None]] = []
        first_ordinary = None
        for position, row, cells in _rows_at(batches, positions):
            caption = caption_of(cells)
            if caption is None:
                self._ordinary = cells
                first_ordinary = first_ordinary or cells
            else:
                captioned.append((position, row, caption, self._ordinary))
        suspects = {}
        for position, row, caption, above in captioned:
            neighbour = above or first_ordinary or []
            has_gaps = bool(neighbour) and bool(caption.empties - empties_of(neighbour))
            suspects[position] = Suspect(row, caption, has_gaps)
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


def _rows_at(batches: list[Batch], positions: Ints) -> Iterator[tuple[int, int, list[str]]]:
    """Each position, with its row's number and cells. Typed formats have no cells to show."""
    start = 0
    for batch in batches:
        own = positions[(positions >= start) & (positions < start + len(batch))]
        if batch.row_at is not None and len(own):
            rows = batch.row_numbers[own - start]
            for position, row in zip(own.tolist(), rows.tolist(), strict=True):
                yield position, row, batch.row_at(row) or []
        start += len(batch)


def rows_that_say_total(batch: Batch) -> pa.Table:
    """In their first cell, and nothing more. A look at the bytes rules most batches out."""
    captions = batch.captions
    if captions is None or not any(has_bytes(part, *_BYTES_OF_TOTAL) for part in captions.chunks):
        return batch.table[:0]
    return batch.table.filter(pc.match_substring_regex(captions, _TOTAL))
