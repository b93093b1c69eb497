"""Loops that build and merge summaries. Only this file knows how they are laid out in arrays."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.absorb import Recording, Tally, absorb, new_scratch, no_recording
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.order import Order, blocks_at, new_order, pour
from tailsafe.kernels.sums import Sums, added, clipped_moments, no_sums

_SUMS = len(Sums._fields)
_COUNT = Sums._fields.index("n")


class Ragged(NamedTuple):
    """Any number of summaries. The extremes of the `i`-th are `extremes[starts[i]:starts[i + 1]]`.

    A row of `bulks` holds the fields of a `Sums`, and `missing` counts NaNs.
    """

    bulks: Floats
    missing: Ints
    extremes: Floats
    starts: Ints
    order: Order

    @property
    def bulk(self) -> Sums:
        """The bulks' sums by name. Each field is an array, with an entry for each summary."""
        return Sums(*self.bulks.T)

    @property
    def held(self) -> Ints:
        """How many extremes each summary holds."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def sizes(self) -> Ints:
        """How many values each summary stands for."""
        bulk_sizes = self.bulks[:, _COUNT]
        return bulk_sizes.astype(np.int64) + self.held


def from_parts(bulk: Sums, missing: Ints, extremes: Floats, held: Ints, order: Order) -> Ragged:
    """The reverse of `Ragged.bulk` and `Ragged.held`."""
    return Ragged(np.column_stack(bulk).astype(float), missing, extremes, starts_of(held), order)


def starts_of(lengths: Ints) -> Ints:
    """Where each piece begins, and the last one ends, when they are laid end to end."""
    return np.concatenate(([0], np.cumsum(lengths)))


def taken(summaries: Ragged, rows: Ints) -> Ragged:
    """These rows, in this order."""
    places, starts = _places(summaries.starts, rows)
    order = summaries.order
    block_places, block_starts = _places(order.starts, rows)
    taken_order = Order(
        counts=order.counts[block_places],
        sums=order.sums[block_places],
        starts=block_starts,
        first_rows=order.first_rows[rows],
        stop_rows=order.stop_rows[rows],
    )
    extremes = summaries.extremes[places]
    return Ragged(summaries.bulks[rows], summaries.missing[rows], extremes, starts, taken_order)


def _places(starts: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Where the items of these rows are now, and where each row starts once they are gathered."""
    lengths = starts[rows + 1] - starts[rows]
    new_starts = starts_of(lengths)
    shifts = np.repeat(starts[rows] - new_starts[:-1], lengths)
    return np.arange(new_starts[-1]) + shifts, new_starts


def concatenated(parts: list[Ragged]) -> Ragged:
    """The rows of all the parts, in order."""
    orders = [part.order for part in parts]
    order = Order(
        counts=np.concatenate([order.counts for order in orders]),
        sums=np.concatenate([order.sums for order in orders]),
        starts=starts_of(np.concatenate([np.diff(order.starts) for order in orders])),
        first_rows=np.concatenate([order.first_rows for order in orders]),
        stop_rows=np.concatenate([order.stop_rows for order in orders]),
    )
    return Ragged(
        bulks=np.concatenate([part.bulks for part in parts]),
        missing=np.concatenate([part.missing for part in parts]),
        extremes=np.concatenate([part.extremes for part in parts]),
        starts=starts_of(np.concatenate([part.held for part in parts])),
        order=order,
    )


class Summary(NamedTuple):
    """The values of one summary, in no order: its sorted extremes, and the sums of the others."""

    extremes: Floats
    bulk: Sums


@compiled
def summary_at(summaries: Ragged, i: int) -> Summary:
    cells = summaries.bulks[i]
    bulk = Sums(cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])
    extremes = summaries.extremes[summaries.starts[i] : summaries.starts[i + 1]]
    return Summary(extremes, bulk)


@compiled
def size_of(summary: Summary) -> float:
    """How many values a summary stands for."""
    return len(summary.extremes) + summary.bulk.n


@compiled
def pooled(a: Summary, b: Summary, kept: int) -> Summary:
    """The summary of the values of both. The extremes of `b` need not be sorted."""
    extremes = np.empty(min(len(a.extremes) + len(b.extremes), 2 * kept))
    _copy_into(extremes, a.extremes)
    before = Tally(len(a.extremes), a.bulk, 0)
    tally = absorb(extremes, before, b.extremes, no_recording(b.extremes), new_scratch())
    return Summary(extremes, added(tally.bulk, b.bulk))


@compiled
def all_pooled(summaries: Ragged, kept: int) -> Summary:
    """The summary of the values of all the rows."""
    bulk = no_sums()
    for i in range(len(summaries.bulks)):
        bulk = added(bulk, summary_at(summaries, i).bulk)
    return pooled(Summary(np.empty(0), no_sums()), Summary(summaries.extremes, bulk), kept)


@compiled
def _copy_into(target: Floats, source: Floats) -> None:
    for j in range(len(source)):  # Numba is slow to compile an assignment to a slice.
        target[j] = source[j]


@compiled
def _allocate(order: Order, room: int) -> Ragged:
    rows = len(order.stop_rows)
    starts = np.zeros(rows + 1, np.int64)
    return Ragged(np.empty((rows, _SUMS)), np.zeros(rows, np.int64), np.empty(room), starts, order)


@compiled
def _grown(initial: Ragged, new_rows: Ints, first_row: int) -> Order:
    """Empty blocks for each summary, once it has this many more rows. Some summaries may be new."""
    first_rows = np.full(len(new_rows), first_row)
    stop_rows = first_rows + new_rows
    for i in range(len(initial.bulks)):
        first_rows[i] = initial.order.first_rows[i]
        stop_rows[i] = initial.order.stop_rows[i] + new_rows[i]
    return new_order(first_rows, stop_rows)


@compiled
def _open_row(out: Ragged, i: int, source: Ragged, row: int, kept: int) -> tuple[Floats, Tally]:
    """Start the `i`-th summary as a copy of a row of `source`, or empty if it has no such row.

    Rows are written in order. Returns the places for the extremes, and the tally so far.
    """
    places = out.extremes[out.starts[i] : out.starts[i] + 2 * kept]
    if row >= len(source.bulks):
        return places, Tally(0, no_sums(), 0)
    extremes, bulk = summary_at(source, row)
    _copy_into(places, extremes)
    blocks = blocks_at(source.order, row)
    pour(blocks, blocks_at(out.order, i), blocks.first_row)
    return places, Tally(len(extremes), bulk, source.missing[row])


@compiled
def _as_last_rows(rows: Array, out: Ragged, i: int) -> Recording:
    blocks = blocks_at(out.order, i)
    return Recording(rows, blocks, blocks.stop_row - len(rows))


@compiled
def _close_row(out: Ragged, i: int, tally: Tally) -> None:
    for j in range(_SUMS):
        out.bulks[i, j] = tally.bulk[j]
    out.missing[i] = tally.missing
    out.starts[i + 1] = out.starts[i] + tally.held


@compiled
def _trimmed(out: Ragged) -> Ragged:
    return Ragged(out.bulks, out.missing, out.extremes[: out.starts[-1]], out.starts, out.order)


def _extend_microseconds(initial: Ragged, values: Array, _: Array, edges: Ints, *__: int) -> float:
    """Summing is done by NumPy, so most of the time goes on values that are briefly extremes."""
    n_rows = len(edges) - 1
    n_new = n_rows - len(initial.bulks)
    return len(values) / 20 + min(15 * len(values), 15_000 * n_new + 1000 * n_rows) + 50 * n_rows


@kernel(_extend_microseconds)
def extend(
    initial: Ragged, values: Array, in_order: Array, edges: Ints, first_row: int, kept: int
) -> Ragged:
    """Add `values[edges[i]:edges[i + 1]]` to the `i`-th summary, which is new if there is none.

    `in_order` holds the same values with the same edges, as the rows came. A new summary begins at
    `first_row`.
    """
    rows = len(edges) - 1
    order = _grown(initial, edges[1:] - edges[:-1], first_row)
    out = _allocate(order, min(len(initial.extremes) + len(values), 2 * kept * rows))
    scratch = new_scratch()
    for i in range(rows):
        places, tally = _open_row(out, i, initial, i, kept)
        recording = _as_last_rows(in_order[edges[i] : edges[i + 1]], out, i)
        arrivals = values[edges[i] : edges[i + 1]]
        _close_row(out, i, absorb(places, tally, arrivals, recording, scratch))
    return _trimmed(out)


@kernel(lambda a, b, *_: 20 * (len(a.bulks) + len(b.extremes)) + 3 * len(a.extremes))
def merge(a: Ragged, b: Ragged, rows: Ints, kept: int) -> Ragged:
    """Append the `j`-th summary of `b` to summary `rows[j]` of `a`. Rows past its end are new."""
    n_rows = len(a.bulks)
    for row in rows:
        n_rows = max(n_rows, row + 1)
    partners = np.full(n_rows, -1)
    new_rows = np.zeros(n_rows, np.int64)
    for j in range(len(rows)):
        partners[rows[j]] = j
        new_rows[rows[j]] = b.order.stop_rows[j] - b.order.first_rows[j]
    room = min(len(a.extremes) + len(b.extremes), 2 * kept * n_rows)
    out = _allocate(_grown(a, new_rows, 0), room)
    scratch = new_scratch()
    unordered = no_recording(b.extremes)
    for i in range(n_rows):
        places, tally = _open_row(out, i, a, i, kept)
        j = partners[i]
        if j >= 0:
            other = summary_at(b, j)
            held, bulk, missing = absorb(places, tally, other.extremes, unordered, scratch)
            tally = Tally(held, added(bulk, other.bulk), missing + b.missing[j])
            blocks = blocks_at(out.order, i)
            pour(blocks_at(b.order, j), blocks, blocks.stop_row - new_rows[i])
        _close_row(out, i, tally)
    return _trimmed(out)


@kernel(lambda summaries, *_: 500 * len(summaries.bulks) + 3 * len(summaries.extremes))
def joined(summaries: Ragged, edges: Ints, kept: int) -> Ragged:
    """For each `i`, the summaries from `edges[i]` up to `edges[i + 1]`, one after another."""
    lengths = summaries.order.stop_rows - summaries.order.first_rows
    n_rows = np.zeros(len(edges) - 1, np.int64)
    for i in range(len(n_rows)):
        n_rows[i] = lengths[edges[i] : edges[i + 1]].sum()
    out = _allocate(new_order(np.zeros_like(n_rows), n_rows), len(summaries.extremes))
    scratch = new_scratch()
    unordered = no_recording(summaries.extremes)
    for i in range(len(n_rows)):
        first = edges[i] if edges[i] < edges[i + 1] else len(summaries.bulks)
        places, tally = _open_row(out, i, summaries, first, kept)
        row = 0
        for j in range(edges[i] + 1, edges[i + 1]):
            row += lengths[j - 1]
            other = summary_at(summaries, j)
            held, bulk, missing = absorb(places, tally, other.extremes, unordered, scratch)
            tally = Tally(held, added(bulk, other.bulk), missing + summaries.missing[j])
            pour(blocks_at(summaries.order, j), blocks_at(out.order, i), row)
        _close_row(out, i, tally)
    return _trimmed(out)


@kernel(lambda initial, values, stops, kept: len(values) / 10 + 20 * kept * len(stops))
def prefixes(initial: Ragged, values: Array, stops: Ints, kept: int) -> Ragged:
    """The one summary in `initial` as it stands after `values[:stop]`, for each rising stop."""
    first_rows = np.full(len(stops), initial.order.first_rows[0])
    order = new_order(first_rows, initial.order.stop_rows[0] + stops)
    out = _allocate(order, 2 * kept * len(stops))
    scratch = new_scratch()
    start = 0
    for i in range(len(stops)):
        if i == 0:
            places, tally = _open_row(out, i, initial, i, kept)
        else:
            places, tally = _open_row(out, i, out, i - 1, kept)
        arrivals = values[start : stops[i]]
        recording = _as_last_rows(arrivals, out, i)
        _close_row(out, i, absorb(places, tally, arrivals, recording, scratch))
        start = stops[i]
    return _trimmed(out)


@kernel(lambda summaries, *_: 40 * len(summaries.bulks))
def means_and_stds(summaries: Ragged, floor: float, ceiling: float) -> Floats:
    """Those of each summary's values, clipped to a range that holds its bulk."""
    found = np.empty((2, len(summaries.bulks)))
    for i in range(len(summaries.bulks)):
        extremes, bulk = summary_at(summaries, i)
        _, found[0, i], found[1, i], _ = clipped_moments(extremes, bulk, floor, ceiling)
    return found
