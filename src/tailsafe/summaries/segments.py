"""What a pass learns about each segment. The segments' labels are found along the way."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from tailsafe.base.types import Array, Floats
from tailsafe.data.labels import check_label_count, factorize
from tailsafe.summaries.observations import ONE_SEGMENT
from tailsafe.summaries.summary import Summaries

Totals: TypeAlias = dict[str, Floats]  # The first axis of each runs over the segments.


class Segments(NamedTuple):
    """Distinct keys, with totals for each. There is a summary for each too, or for none."""

    keys: pa.Table
    summaries: Summaries
    totals: Totals

    def merge(self, other: "Segments") -> "Segments":
        rows, keys = joined(self.keys, other.keys)
        summaries = self.summaries
        if len(other.summaries):
            summaries = summaries.merge(other.summaries, rows.astype(np.int64))
        return Segments(keys, summaries, added(self.totals, other.totals, rows, len(keys)))

    def in_order_of(self, keys: pa.Table) -> "Segments":
        """A cluster or a database may deliver the same segments in another order on each pass."""
        rows = rows_in(keys, self.keys)
        if np.array_equal(rows, np.arange(len(rows))):
            return self
        order = np.argsort(rows)
        summaries = self.summaries.take(order) if len(self.summaries) else self.summaries
        return Segments(keys, summaries, {name: sums[order] for name, sums in self.totals.items()})


@np.errstate(over="ignore", invalid="ignore")
def added(earlier: Totals, later: Totals, rows: Array, n_rows: int) -> Totals:
    """With the `later` totals added to these rows. Rows past the end of `earlier` are new."""
    totals = {}
    for name, later_sums in later.items():
        sums = np.zeros((n_rows, *later_sums.shape[1:]))
        if name in earlier:
            sums[: len(earlier[name])] = earlier[name]
        sums[rows] += later_sums
        totals[name] = sums
    return totals


def no_segments(kept: int) -> Segments:
    return Segments(ONE_SEGMENT[:0], Summaries.none(kept), {})


def grouped(keys: pa.Table) -> tuple[Array, pa.Table]:
    """As `factorize`, for keys that may be those of data with no segments."""
    if keys.column_names == ONE_SEGMENT.column_names:
        return np.zeros(len(keys), np.int32), ONE_SEGMENT if len(keys) else keys
    return factorize(keys)


def rows_in(known: pa.Table, keys: pa.Table) -> Array:
    """The row of each of `keys` in a table of distinct keys that has them all."""
    rows, _ = joined(known, keys)
    return rows


def joined(known: pa.Table, new: pa.Table) -> tuple[Array, pa.Table]:
    """The rows of the `new` keys, once any that are not `known` have been added at the end."""
    # An empty block's types may be anything.
    if len(known) == 0 or known is new:
        return np.arange(len(new), dtype=np.int32), new
    if len(new) == 0:
        return np.empty(0, np.int32), known
    codes, keys = factorize(pa.concat_tables([known, new], promote_options="permissive"))
    check_label_count(len(keys))
    return codes[len(known) :], keys


def segments_of_cells(keys: pa.Table, cells: pa.Table) -> Array:
    """For each cell, the row of its segment among `keys`."""
    if len(keys) <= 1:
        return np.zeros(len(cells), np.int32)
    codes, segments = factorize(cells.select(keys.column_names))
    return np.asarray(rows_in(keys, segments)[codes])
