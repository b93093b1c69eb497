"""The mergeable summary that every default mean is read from.

A summary keeps the `kept` smallest and `kept` largest values, and the power sums of the rest, the
bulk. It depends only on the set of values, so order, batches and threads change only rounding.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsafe.core.absorb import BLOCK, absorb
from tailsafe.core.jit import compiled
from tailsafe.core.sums import Sums, added, moments, no_sums
from tailsafe.core.types import Array, Floats, Ints

_MISSING = len(Sums._fields)  # A row of `bulks` is the bulk's sums, then the count of NaNs.
_WIDTH = _MISSING + 1


def values_kept(outliers: int) -> int:
    """Enough that no method clips into the bulk, down to an error rate of 1e-12."""
    return 64 + 3 * outliers


@dataclass(frozen=True, slots=True)
class Summaries:
    """Any number of summaries, stored ragged. Row `i` owns `extremes[starts[i]:starts[i + 1]]`."""

    kept: int
    bulks: Floats
    extremes: Floats
    starts: Ints

    @classmethod
    def of(cls, values: Array, kept: int, edges: Ints | None = None) -> Self:
        """Summarise `values[edges[i]:edges[i + 1]]` for each `i`, or all the values as one."""
        if edges is None:
            edges = np.array([0, len(values)])
        return cls(kept, *_summarise(read_only(values), edges, kept))

    @classmethod
    def of_groups(cls, values: Array, codes: Array, n_groups: int, kept: int) -> Self:
        """Summarise the values that share each code from 0 to `n_groups - 1`."""
        grouped = np.empty(len(values))  # NumPy asks for huge pages, and Numba does not.
        edges = _sort_by_code(read_only(values), read_only(codes), n_groups, grouped)
        return cls.of(grouped, kept, edges)

    @classmethod
    def empty(cls, kept: int, rows: int = 1) -> Self:
        return cls.of(np.empty(0), kept, np.zeros(rows + 1, np.int64))

    def __len__(self) -> int:
        return len(self.bulks)

    @property
    def arrays(self) -> tuple[Floats, Floats, Ints]:
        return self.bulks, self.extremes, self.starts

    @property
    def n(self) -> Ints:
        return self.bulks[:, 0].astype(np.int64) + (self.starts[1:] - self.starts[:-1])

    @property
    def missing(self) -> Ints:
        return self.bulks[:, _MISSING].astype(np.int64)

    def moments(self) -> tuple[Floats, Floats]:
        """Each row's plain mean and standard deviation."""
        return _plain_moments(self.arrays)

    def merge(self, other: Self, rows: Ints | None = None) -> Self:
        """Add row `i` of `other` to row `rows[i]`, or to row `i`. Rows past the end are new."""
        if rows is None:
            rows = np.arange(len(other))
        return type(self)(self.kept, *_merge(self.arrays, other.arrays, rows, self.kept))

    def take(self, rows: Ints) -> Self:
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate(([0], np.cumsum(lengths)))
        sources = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return type(self)(self.kept, self.bulks[rows], self.extremes[sources], starts)

    @classmethod
    def stack(cls, parts: list[Self]) -> Self:
        """The rows of all the parts, in order."""
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        bulks = np.concatenate([part.bulks for part in parts])
        extremes = np.concatenate([part.extremes for part in parts])
        return cls(parts[0].kept, bulks, extremes, np.cumsum(lengths))

    def after_each(self, values: Array, stops: Ints) -> Self:
        """This single summary as it would stand after `values[:stop]`, for each rising stop."""
        return type(self)(self.kept, *_prefixes(self.arrays, read_only(values), stops, self.kept))


def read_only(values: Array) -> Array:
    """Numba compiles once for writable arrays and again for others, so kernels get one kind."""
    view = values.view()
    view.flags.writeable = False
    return view


Arrays = tuple[Floats, Floats, Ints]


@compiled
def row(summaries: Arrays, i: int) -> tuple[Floats, Sums]:
    """One summary's sorted extremes and its bulk."""
    bulks, extremes, starts = summaries
    cells = bulks[i]
    bulk = Sums(cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])
    return extremes[starts[i] : starts[i + 1]], bulk


@compiled
def _allocate(rows: int, room: int) -> Arrays:
    return np.empty((rows, _WIDTH)), np.empty(room), np.zeros(rows + 1, np.int64)


@compiled
def _free_slots(summaries: Arrays, i: int, kept: int, inherited: Floats) -> Floats:
    _, extremes, starts = summaries
    slots = extremes[starts[i] : starts[i] + 2 * kept]
    for j in range(len(inherited)):
        slots[j] = inherited[j]
    return slots


@compiled
def _close_row(summaries: Arrays, i: int, held: int, bulk: Sums, missing: float) -> None:
    bulks, _, starts = summaries
    for j in range(_MISSING):
        bulks[i, j] = bulk[j]
    bulks[i, _MISSING] = missing
    starts[i + 1] = starts[i] + held


@compiled
def _trimmed(summaries: Arrays) -> Arrays:
    bulks, extremes, starts = summaries
    return bulks, extremes[: starts[-1]], starts


@compiled
def _summarise(values: Array, edges: Ints, kept: int) -> Arrays:
    rows = len(edges) - 1
    out = _allocate(rows, min(len(values), 2 * kept * rows))
    scratch, nothing = np.empty(BLOCK + 1), np.empty(0)
    for i in range(rows):
        slots = _free_slots(out, i, kept, nothing)
        group = values[edges[i] : edges[i + 1]]
        held, bulk, missing = absorb(slots, len(nothing), no_sums(), group, scratch)
        _close_row(out, i, held, bulk, float(missing))
    return _trimmed(out)


@compiled
def _merge(a: Arrays, b: Arrays, rows: Ints, kept: int) -> Arrays:
    n_rows = len(a[0])
    for target in rows:
        n_rows = max(n_rows, target + 1)
    partner = np.full(n_rows, -1)
    for j in range(len(rows)):
        partner[rows[j]] = j
    out = _allocate(n_rows, min(len(a[1]) + len(b[1]), 2 * kept * n_rows))
    scratch = np.empty(BLOCK + 1)
    for i in range(n_rows):
        extremes, bulk = row(a, i) if i < len(a[0]) else (scratch[:0], no_sums())
        missing = a[0][i, _MISSING] if i < len(a[0]) else 0.0
        slots, held = _free_slots(out, i, kept, extremes), len(extremes)
        if partner[i] >= 0:
            other_extremes, other_bulk = row(b, partner[i])
            held, bulk, _ = absorb(slots, held, bulk, other_extremes, scratch)
            bulk = added(bulk, other_bulk)
            missing += b[0][partner[i], _MISSING]
        _close_row(out, i, held, bulk, missing)
    return _trimmed(out)


@compiled
def _prefixes(initial: Arrays, values: Array, stops: Ints, kept: int) -> Arrays:
    extremes, bulk = row(initial, 0)
    missing = initial[0][0, _MISSING]
    out = _allocate(len(stops), 2 * kept * len(stops))
    scratch = np.empty(BLOCK + 1)
    for i in range(len(stops)):
        slots = _free_slots(out, i, kept, extremes)
        arrivals = values[stops[i - 1] if i else 0 : stops[i]]
        held, bulk, skipped = absorb(slots, len(extremes), bulk, arrivals, scratch)
        extremes, missing = slots[:held], missing + skipped
        _close_row(out, i, held, bulk, missing)
    return _trimmed(out)


@compiled
def _sort_by_code(values: Array, codes: Array, n_groups: int, grouped: Floats) -> Ints:
    edges = np.zeros(n_groups + 1, np.int64)
    for i in range(len(codes)):
        edges[np.uint64(codes[i] + 1)] += 1
    for group in range(n_groups):
        edges[group + 1] += edges[group]
    cursors = edges[:-1].copy()
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        grouped[np.uint64(cursors[code])] = values[i]
        cursors[code] += 1
    return edges


@compiled
def _plain_moments(summaries: Arrays) -> tuple[Floats, Floats]:
    means, stds = np.empty(len(summaries[0])), np.empty(len(summaries[0]))
    for i in range(len(means)):
        extremes, bulk = row(summaries, i)
        _, means[i], stds[i], _ = moments(extremes, bulk, -np.inf, np.inf)
    return means, stds
