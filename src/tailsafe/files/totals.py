"""Catch the totals row that spreadsheets leave at the foot of a column."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tailsafe.core.types import Floats
from tailsafe.files.cells import FileError

_TOLERANCE = 1e-4  # A total may be rounded, or may be the sum of values that were.
_FEWEST_PARTS = 3


def without_totals(batches: Iterator[pa.Table], policy: str | None) -> Iterator[pa.Table]:
    """Refuse a last value that is the sum of the others, or drop it if `policy` is `"drop"`.

    The values are in the second column and their row numbers in the first.
    """
    total, parts = 0.0, 0
    held: list[pa.Table] = []  # The last batch that has a value, and a few after it.
    for batch in batches:
        if len(held) > 8 or not np.isnan(_values(batch)).all():
            for earlier in held:
                total, parts = _tally(_values(earlier), total, parts)
                yield earlier
            held = []
        held.append(batch)
    if held and len(present := np.flatnonzero(~np.isnan(values := _values(held[0])))):
        last = int(present[-1])
        total, parts = _tally(values[:last], total, parts)
        dominates = abs(values[last]) > np.nanmax(np.abs(values[:last]), initial=0)
        if parts >= _FEWEST_PARTS and dominates and abs(total / values[last] - 1) < _TOLERANCE:
            if policy != "drop":
                raise FileError(
                    f" holds {values[last]:.10g}, the sum of the values above it; if it is a "
                    "totals row pass --totals drop, and if not, --totals keep",
                    held[0][0][last].as_py(),
                )
            held[0] = pa.concat_tables([held[0][:last], held[0][last + 1 :]])
    yield from held


def _values(batch: pa.Table) -> Floats:
    values: Floats = batch.column(1).to_numpy()
    return values


def _tally(values: Floats, total: float, parts: int) -> tuple[float, int]:
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isnan(part := values.sum()):
            part = np.nansum(values)
    if parts < _FEWEST_PARTS:
        parts += int(np.count_nonzero(np.abs(values) > 0))
    return total + float(part), parts
