"""Catch the totals rows that spreadsheets leave among the data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Array, Floats
from tailsafe.files.batch import Batch
from tailsafe.files.cells import Cells
from tailsafe.files.errors import FileError, row_error

_TOLERANCE = 1e-4  # A total may be rounded, or may be the sum of values that were.
_FEWEST_PARTS = 3  # A value may equal the sum of fewer by chance.
_MOST_HELD = 8  # Batches with no value that may follow a total. It bounds the memory.
_SUMS = ("total", "totals", "grand total", "subtotal", "sub-total", "sum")
_FOOTERS = ("average", "mean", "median", "count", "rows", "min", "max")  # Only below a sum.


@dataclass
class _Tally:
    """A running sum, and its nonzero parts, which are counted only until there are enough."""

    total: float = 0.0
    parts: int = 0

    def add(self, values: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            subtotal = values.sum()
            if np.isnan(subtotal):  # `nansum` copies, so it is kept for when it is needed.
                subtotal = np.nansum(values)
        self.total += float(subtotal)
        if self.parts < _FEWEST_PARTS:
            self.parts += int(np.count_nonzero(np.abs(values) > 0))

    def adds_up_to(self, value: float) -> bool:
        return self.parts >= _FEWEST_PARTS and abs(self.total / value - 1) < _TOLERANCE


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
        is_sum = _is_in(captions, _SUMS)
        if not (self._has_seen_sum or is_sum.any()):
            return cells
        is_below_sum = np.logical_or.accumulate(is_sum) | self._has_seen_sum
        is_total = is_sum | (is_below_sum & _is_in(captions, _FOOTERS))
        first = int(is_total.argmax())
        reason = f"begins {cells.captions[first].as_py()!r}"
        self._drop(int(is_total.sum()), reason, row=int(cells.rows[first]))
        self._has_seen_sum = True
        return cells.where(~is_total)

    def by_sum(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A last value that is the sum of the others."""
        tally = _Tally()
        held: list[Batch] = []  # The last batch that has a value, and a few after it.
        try:
            for batch in batches:
                has_value = not np.isnan(batch.values).all()
                if has_value or len(held) > _MOST_HELD:
                    for earlier in held:
                        tally.add(earlier.values)
                        yield earlier
                    held = []
                held.append(batch)
        except FileError:
            yield from held  # A watch saves the rows before a fault.
            raise
        if held and self._policy != "keep":
            held[0] = self._without_final_sum(held[0], tally)
        yield from held

    def _without_final_sum(self, batch: Batch, tally: _Tally) -> Batch:
        """`tally` covers the batches before this one."""
        present = np.flatnonzero(~np.isnan(batch.values))
        if len(present) == 0:
            return batch
        last = int(present[-1])
        value = float(batch.values[last])
        values_above = batch.values[:last]
        tally.add(values_above)
        is_largest = abs(value) > np.nanmax(np.abs(values_above), initial=0)
        if not (is_largest and tally.adds_up_to(value)):
            return batch
        reason = f"holds {value:.10g}, the sum of the values above it"
        self._drop(1, reason, row=int(batch.row_numbers[last]))
        return batch.without_row(last)

    def _drop(self, count: int, reason: str, row: int) -> None:
        """Count these rows as dropped, or raise if the user has not asked for that."""
        if self._policy != "drop":
            advice = "if it is a totals row pass --totals drop, and if not, --totals keep"
            raise row_error(row, f"{reason}; {advice}")
        self.dropped += count


def _is_in(captions: pa.Array, words: tuple[str, ...]) -> Array:
    flags: Array = pc.is_in(captions, pa.array(words)).to_numpy(zero_copy_only=False)
    return flags


def _has_letters(cells: pa.Array) -> bool:
    """A quick look at the bytes, where digits and their punctuation all come before "A"."""
    _, _, data = cells.buffers()
    return data is not None and np.frombuffer(data, np.uint8).max(initial=0) >= ord("A")
