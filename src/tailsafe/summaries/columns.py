"""The pass that summarises a column of numbers, or each lane of an array along an axis."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Array, Ints
from tailsafe.data.arrays import (
    as_numbers,
    axis_first,
    for_kernel,
    is_dask,
    require_no_infinity,
    require_values,
)
from tailsafe.data.blocks import spans
from tailsafe.summaries.array_sources import along_axis
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries

_SHORT_LANE = 2**16  # Shorter lanes are summarised whole.
_SORTED_LANE = 2**12
_PREFIX_CELLS = 2**18


class Lanes(NamedTuple):
    """A summary for each position along the other axes, and the shape of those axes."""

    summaries: Summaries
    shape: tuple[int, ...]

    def merge(self, other: "Lanes") -> "Lanes":
        return Lanes(self.summaries.merge(other.summaries), self.shape)


def summarise_column(
    source: Source[Array], name: str, kept: int, earlier: Summaries | None = None
) -> Summaries:
    """The one summary of a source of vectors, whose rows follow any `earlier` ones."""
    if not source.is_stream:
        if earlier is None:
            return _summarise_blocks(source, name, kept).summaries
        return earlier.merge(_summarise_blocks(source, name, kept, earlier.rows_seen).summaries)
    # A batch is mostly records among its own values, and seldom among all so far.
    summary = Summaries.none(kept) if earlier is None else earlier
    start = 0
    for batch in source:
        summary = extended(summary, batch, name, start)
        start += len(batch)
    return summary


def summarise_axis(data: Any, name: str, axis: int | None, kept: int) -> Lanes:
    """A summary of each lane along an axis or, with no axis, of one-dimensional data."""
    if axis is None and is_short_vector(data):
        return _summarise_block(data, 0, name, kept)
    if axis is None:
        return Lanes(summarise_column(along_axis(data, name, axis), name, kept), shape=())
    if not is_dask(data):
        array = axis_first(as_numbers(data, name), axis)
        if len(array) < _SHORT_LANE:  # Split by lane, so that no merge is needed.
            return _summarise_block(array, None, name, kept)
        return _summarise_blocks(along_axis(array, name, 0), name, kept)
    return _summarise_blocks(along_axis(data, name, axis), name, kept)


def is_short_vector(data: Any) -> bool:
    """Whether the data are ready to summarise, and too few to be worth cutting into blocks."""
    is_vector = type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind == "f"
    return is_vector and len(data) < _SHORT_LANE


def extended(summary: Summaries, batch: Array, name: str, start: int = 0) -> Summaries:
    """One summary with a further batch, whose first row is numbered `start` in errors."""
    summary = summary.extended(batch)
    if summary.has_infinity():
        require_no_infinity(for_kernel(batch), name, start)
    return summary


def prefixes(summary: Summaries, values: Array, stops: Ints) -> Iterator[Summaries]:
    """The summary after each `values[:stop]`, a few thousand at a time to bound the memory."""
    done = 0
    for span in spans(len(stops), 2 * summary.kept, _PREFIX_CELLS):
        part = summary.after_each(values[done:], stops[span] - done)
        yield part
        if len(part):
            summary = part.row(len(part) - 1)
            done = stops[span.stop - 1]


def require_any_value(summaries: Summaries, name: str) -> None:
    if len(summaries.all_extremes) == 0:
        require_values(0, name, int(summaries.missing.sum()))


def _summarise_blocks(source: Source[Array], name: str, kept: int, rows_before: int = 0) -> Lanes:
    summarise = functools.partial(_summarise_block, name=name, kept=kept, rows_before=rows_before)
    return source.reduce(summarise, Lanes.merge)


def _summarise_block(
    block: Array, start: int | None, name: str, kept: int, rows_before: int = 0
) -> Lanes:
    first_row = rows_before + (start or 0)
    if block.ndim == 1:
        summaries = Summaries.of(block, kept, first_row=first_row)
    else:
        lanes = block.reshape(len(block), math.prod(block.shape[1:])).T
        tiles = [lanes[span] for span in spans(*lanes.shape)]
        parts = map_in_order(
            functools.partial(_summarise_tile, kept=kept, first_row=first_row), tiles
        )
        summaries = Summaries.stack(list(parts))
    if summaries.has_infinity():
        require_no_infinity(for_kernel(block), name, start)
    return Lanes(summaries, block.shape[1:])


def _summarise_tile(lanes: Array, kept: int, first_row: int) -> Summaries:
    n_lanes, length = lanes.shape
    in_order = values = np.ascontiguousarray(lanes)
    # In a short lane most values are records at first, and NumPy's sort is the quicker way.
    if first_row + length <= _SORTED_LANE:
        values = np.sort(in_order)
    edges = np.arange(n_lanes + 1) * length
    return Summaries.none(kept).extended(
        values.reshape(-1), edges, in_order=in_order.reshape(-1), first_row=first_row
    )
