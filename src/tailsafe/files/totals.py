"""Catch the totals rows that spreadsheets leave among the data."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Floats
from tailsafe.files.batch import Batch
from tailsafe.files.cells import Cells, FileError

_TOLERANCE = 1e-4  # A total may be rounded, or may be the sum of values that were.
_FEWEST_PARTS = 3
_SUMS = ("total", "totals", "grand total", "subtotal", "sub-total", "sum")
_FOOTERS = ("average", "mean", "median", "count", "rows", "min", "max")  # Only below a sum.


class Totals:
    """Refuses or drops one file's totals rows, as `policy` says, and counts those dropped."""

    def __init__(self, policy: str | None) -> None:
        self._policy = policy
        self._has_seen_sum = False
        self.dropped = 0

    def by_caption(self, cells: Cells) -> Cells:
        """Rows whose first cell says that they are totals."""
        if self._policy == "keep" or cells.captions is None or not _has_letters(cells.captions):
            return cells
        captions = pc.ascii_lower(pc.ascii_trim(cells.captions, " :"))
        is_total = pc.is_in(captions, pa.array(_SUMS)).to_numpy(zero_copy_only=False)
        if not (self._has_seen_sum or is_total.any()):
            return cells
        below = np.logical_or.accumulate(is_total) | self._has_seen_sum
        is_total = is_total | (
            below & pc.is_in(captions, pa.array(_FOOTERS)).to_numpy(zero_copy_only=False)
        )
        first = int(is_total.argmax())
        self._drop(
            int(is_total.sum()), f"begins {cells.captions[first].as_py()!r}", cells.rows[first]
        )
        self._has_seen_sum = True
        return cells.where(~is_total)

    def by_sum(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A last value that is the sum of the others."""
        total, parts = 0.0, 0
        held: list[Batch] = []  # The last batch that has a value, and a few after it.
        for batch in batches:
            if len(held) > 8 or not np.isnan(batch.values).all():
                for earlier in held:
                    total, parts = _tally(earlier.values, total, parts)
                    yield earlier
                held = []
            held.append(batch)
        present = np.flatnonzero(~np.isnan(held[0].values)) if held else np.empty(0)
        if len(present) and self._policy != "keep":
            values, last = held[0].values, int(present[-1])
            total, parts = _tally(values[:last], total, parts)
            dominates = abs(values[last]) > np.nanmax(np.abs(values[:last]), initial=0)
            if parts >= _FEWEST_PARTS and dominates and abs(total / values[last] - 1) < _TOLERANCE:
                reason = f"holds {values[last]:.10g}, the sum of the values above it"
                self._drop(1, reason, held[0].row_numbers[last])
                held[0] = held[0].without_row(last)
        yield from held

    def _drop(self, count: int, reason: str, row: int) -> None:
        if self._policy != "drop":
            advice = "if it is a totals row pass --totals drop, and if not, --totals keep"
            raise FileError(f" {reason}; {advice}", int(row))
        self.dropped += count


def _has_letters(cells: pa.Array) -> bool:
    data = cells.buffers()[2]
    return data is not None and np.frombuffer(data, np.uint8).max(initial=0) >= ord("A")


def _tally(values: Floats, total: float, parts: int) -> tuple[float, int]:
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isnan(part := values.sum()):
            part = np.nansum(values)
    if parts < _FEWEST_PARTS:
        parts += int(np.count_nonzero(np.abs(values) > 0))
    return total + float(part), parts
