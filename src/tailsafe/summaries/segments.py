"""Passes over rows that belong to segments, whose labels are found along the way."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.types import Array, Floats
from tailsafe.data.labels import check_label_count, factorize
from tailsafe.summaries.observations import ONE_SEGMENT, Observations
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries


class Segments(NamedTuple):
    """Distinct keys, with a summary and a row of plain totals for each."""

    keys: pa.Table
    summaries: Summaries
    totals: Floats

    def merge(self, other: "Segments") -> "Segments":
        rows, keys = _join(self.keys, other.keys)
        summaries = self.summaries.merge(other.summaries, rows.astype(np.int64))
        return Segments(keys, summaries, _added(self.totals, other.totals, rows, len(keys)))

    def in_order_of(self, keys: pa.Table) -> Summaries:
        """A cluster's shuffle may deliver the same segments in another order on each pass."""
        rows = rows_in(keys, self.keys)
        if np.array_equal(rows, np.arange(len(rows))):
            return self.summaries
        return self.summaries.take(np.argsort(rows))


def _no_totals(block: Observations) -> Floats:
    return np.empty((len(block.keys), 0))


def summarise_segments(
    source: Source[Observations],
    kept: int,
    values: Callable[[Observations], Array],
    totals: Callable[[Observations], Floats] = _no_totals,
) -> Segments:
    """Summarise each block's `values` by segment, and add up its `totals` for each."""
    nothing = Segments(ONE_SEGMENT[:0], Summaries.none(kept), np.empty((0, 0)))

    def extended(earlier: Segments, block: Observations) -> Segments:
        rows, keys = _join(earlier.keys, block.keys)
        codes = rows[block.codes] if len(earlier.keys) else block.codes
        summaries = earlier.summaries.extended_by_code(values(block), codes, len(keys))
        if block.skipped is not None:
            skipped = np.zeros(len(keys), np.int64)
            skipped[rows] = block.skipped
            summaries = summaries.plus_missing(skipped)
        return Segments(keys, summaries, _added(earlier.totals, totals(block), rows, len(keys)))

    if source.is_stream:  # Taking batches in turn is less work, and lays their rows out exactly.
        return functools.reduce(extended, source, nothing)
    return source.reduce(lambda block, _: extended(nothing, block), Segments.merge)


def _added(earlier: Floats, later: Floats, rows: Array, n_rows: int) -> Floats:
    totals = np.zeros((n_rows, later.shape[1]))
    if len(earlier):
        totals[: len(earlier)] = earlier
    with np.errstate(over="ignore", invalid="ignore"):
        totals[rows] += later
    return totals


def rows_in(known: pa.Table, keys: pa.Table) -> Array:
    """The row of each of `keys` in a table of distinct keys that has them all."""
    rows, _ = _join(known, keys)
    return rows


def _join(known: pa.Table, new: pa.Table) -> tuple[Array, pa.Table]:
    """The rows of the `new` keys, once any that are not `known` have been added at the end."""
    # An empty block's types may be anything.
    if len(known) == 0 or known is new:
        return np.arange(len(new), dtype=np.int32), new
    if len(new) == 0:
        return np.empty(0, np.int32), known
    codes, keys = factorize(pa.concat_tables([known, new], promote_options="permissive"))
    check_label_count(len(keys))
    return codes[len(known) :], keys
