"""Loops that build and merge summaries. Only this file knows how they are laid out in arrays."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.absorb import Tally, absorb, new_scratch
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.sums import Sums, added, moments, no_sums

_SUMS = len(Sums._fields)


class Ragged(NamedTuple):
    """Any number of summaries. The extremes of the `i`-th are `extremes[starts[i]:starts[i + 1]]`.

    A row of `bulks` holds the fields of a `Sums`, and `missing` counts NaNs.
    """

    bulks: Floats
    missing: Ints
    extremes: Floats
    starts: Ints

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
        bulk_sizes = self.bulks[:, Sums._fields.index("n")]
        return bulk_sizes.astype(np.int64) + self.held

    def take(self, rows: Ints) -> "Ragged":
        held = self.starts[rows + 1] - self.starts[rows]
        starts = _starts_of(held)
        shifts = np.repeat(self.starts[rows] - starts[:-1], held)
        places = np.arange(starts[-1]) + shifts
        return Ragged(self.bulks[rows], self.missing[rows], self.extremes[places], starts)


def from_parts(bulks: Floats, missing: Ints, extremes: Floats, held: Ints) -> Ragged:
    """Summaries from a row of sums for each, and all their extremes end to end."""
    bulks = np.ascontiguousarray(bulks).reshape(len(held), _SUMS)
    return Ragged(bulks, missing, extremes, _starts_of(held))


def concatenated(parts: list[Ragged]) -> Ragged:
    return from_parts(
        bulks=np.concatenate([part.bulks for part in parts]),
        missing=np.concatenate([part.missing for part in parts]),
        extremes=np.concatenate([part.extremes for part in parts]),
        held=np.concatenate([part.held for part in parts]),
    )


def _starts_of(held: Ints) -> Ints:
    return np.concatenate(([0], np.cumsum(held)))


class Summary(NamedTuple):
    """One summary: its sorted extremes, and the sums of the other values."""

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
    """The summary of the values of both."""
    extremes = np.empty(min(len(a.extremes) + len(b.extremes), 2 * kept))
    _copy_into(extremes, a.extremes)
    tally = absorb(extremes, Tally(len(a.extremes), a.bulk, 0), b.extremes, new_scratch())
    return Summary(extremes, added(tally.bulk, b.bulk))


@compiled
def _copy_into(target: Floats, source: Floats) -> None:
    for j in range(len(source)):  # Numba is slow to compile an assignment to a slice.
        target[j] = source[j]


@compiled
def _allocate(rows: int, room: int) -> Ragged:
    bulks = np.empty((rows, _SUMS))
    return Ragged(bulks, np.zeros(rows, np.int64), np.empty(room), np.zeros(rows + 1, np.int64))


@compiled
def _open_row(out: Ragged, i: int, kept: int) -> Floats:
    """The places for the extremes of the `i`-th summary. Rows are written in order."""
    return out.extremes[out.starts[i] : out.starts[i] + 2 * kept]


@compiled
def _inherit(places: Floats, source: Ragged, i: int) -> Tally:
    """Start a row as a copy of the `i`-th summary of `source`."""
    extremes, bulk = summary_at(source, i)
    _copy_into(places, extremes)
    return Tally(len(extremes), bulk, source.missing[i])


@compiled
def _close_row(out: Ragged, i: int, tally: Tally) -> None:
    for j in range(_SUMS):
        out.bulks[i, j] = tally.bulk[j]
    out.missing[i] = tally.missing
    out.starts[i + 1] = out.starts[i] + tally.held


@compiled
def _trimmed(out: Ragged) -> Ragged:
    return Ragged(out.bulks, out.missing, out.extremes[: out.starts[-1]], out.starts)


def _pass_microseconds(n_values: int, n_rows: int, kept: int) -> float:
    """Summing is done by NumPy, so most of the time goes on values that are briefly extremes."""
    return n_values / 20 + min(15 * n_values, 250 * kept * n_rows) + 20 * n_rows


@kernel(lambda values, edges, kept: _pass_microseconds(len(values), len(edges) - 1, kept))
def summarise(values: Array, edges: Ints, kept: int) -> Ragged:
    """A summary of `values[edges[i]:edges[i + 1]]` for each `i`."""
    rows = len(edges) - 1
    out = _allocate(rows, min(len(values), 2 * kept * rows))
    scratch = new_scratch()
    for i in range(rows):
        group = values[edges[i] : edges[i + 1]]
        tally = absorb(_open_row(out, i, kept), Tally(0, no_sums(), 0), group, scratch)
        _close_row(out, i, tally)
    return _trimmed(out)


@kernel(lambda a, b, rows, kept: 20 * (len(a.bulks) + len(b.extremes)) + len(a.extremes))
def merge(a: Ragged, b: Ragged, rows: Ints, kept: int) -> Ragged:
    """Add the `j`-th summary of `b` to summary `rows[j]` of `a`. Rows past its end are new."""
    n_rows = len(a.bulks)
    for row in rows:
        n_rows = max(n_rows, row + 1)
    partners = np.full(n_rows, -1)
    for j in range(len(rows)):
        partners[rows[j]] = j
    out = _allocate(n_rows, min(len(a.extremes) + len(b.extremes), 2 * kept * n_rows))
    scratch = new_scratch()
    for i in range(n_rows):
        places = _open_row(out, i, kept)
        tally = Tally(0, no_sums(), 0)
        if i < len(a.bulks):
            tally = _inherit(places, a, i)
        if partners[i] >= 0:
            other = summary_at(b, partners[i])
            held, bulk, missing = absorb(places, tally, other.extremes, scratch)
            tally = Tally(held, added(bulk, other.bulk), missing + b.missing[partners[i]])
        _close_row(out, i, tally)
    return _trimmed(out)


@kernel(lambda initial, values, stops, kept: len(values) / 10 + 15 * kept * len(stops))
def prefixes(initial: Ragged, values: Array, stops: Ints, kept: int) -> Ragged:
    """The one summary in `initial` as it stands after `values[:stop]`, for each rising stop."""
    out = _allocate(len(stops), 2 * kept * len(stops))
    scratch = new_scratch()
    start = 0
    for i in range(len(stops)):
        places = _open_row(out, i, kept)
        tally = _inherit(places, initial, 0) if i == 0 else _inherit(places, out, i - 1)
        _close_row(out, i, absorb(places, tally, values[start : stops[i]], scratch))
        start = stops[i]
    return _trimmed(out)


@kernel(lambda values, *_: 1.5 * len(values))
def sort_by_code(values: Array, codes: Array, n_groups: int, grouped: Floats) -> Ints:
    """Fill `grouped` with the values of each code in turn, and return where each code begins."""
    edges = np.zeros(n_groups + 1, np.int64)
    for code in codes:
        edges[np.uint64(code + 1)] += 1
    for group in range(n_groups):
        edges[group + 1] += edges[group]
    cursors = edges[:-1].copy()
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        grouped[np.uint64(cursors[code])] = values[i]
        cursors[code] += 1
    return edges


@kernel(lambda summaries: 40 * len(summaries.bulks))
def plain_means(summaries: Ragged) -> Floats:
    """The mean of each summary's values, with none clipped."""
    means = np.empty(len(summaries.bulks))
    for i in range(len(means)):
        extremes, bulk = summary_at(summaries, i)
        means[i] = moments(extremes, bulk).mean
    return means
