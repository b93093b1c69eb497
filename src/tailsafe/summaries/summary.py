"""The mergeable summary that every default mean is read from.

A summary keeps the `kept` smallest and `kept` largest values, and the power sums of the rest, the
bulk. Those depend only on the set of values, so order, batches and threads change only rounding.
Beside them it keeps the sums of blocks of consecutive rows, to show whether neighbours are alike.
"""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import for_kernel, is_boolean
from tailsafe.kernels import summaries as loops
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.order import SUM_UNIT, Order, length_bits
from tailsafe.kernels.summaries import Ragged, Summary
from tailsafe.kernels.sums import LARGEST_SCALE, SMALLEST_SCALE, Sums, scale_for
from tailsafe.summaries.sorting import Sorting


def values_kept(outliers: int) -> int:
    """Enough that no method clips into the bulk, down to an error rate of 1e-12."""
    return 64 + 3 * outliers


@dataclass(frozen=True)
class Summaries:
    """Any number of summaries, which are called its rows. Kernels take its `arrays`.

    `is_boolean` says that every value so far came as true or false.
    """

    kept: int
    arrays: Ragged
    is_boolean: bool = False

    @classmethod
    @functools.cache
    def none(cls, kept: int) -> Self:
        """No summaries at all."""
        return cls(kept, _no_rows(), is_boolean=True)

    @classmethod
    def empty(cls, kept: int, rows: int = 1) -> Self:
        """Summaries that have no values yet."""
        return cls.none(kept).extended(np.empty(0), np.zeros(rows + 1, np.int64))

    @classmethod
    def of(cls, values: Array, kept: int, edges: Ints | None = None, first_row: int = 0) -> Self:
        """Summarise `values[edges[i]:edges[i + 1]]` for each `i`, or all the values as one.

        A part of a longer column should give its `first_row` there, so that it merges exactly.
        """
        return cls.none(kept).extended(values, edges, first_row=first_row)

    @classmethod
    def of_counts(cls, values: Floats, counts: Ints, kept: int) -> Self:
        """Row `i` has `counts[i, j]` of each of the rising `values[j]`, in no order."""
        ranks = np.cumsum(counts, axis=1)
        n = ranks[:, -1:]
        n_smallest = (kept - (ranks - counts)).clip(0, counts)
        n_largest = (ranks - np.maximum(n - kept, kept)).clip(0, counts)
        held = n_smallest + n_largest
        in_bulk = (counts - held).astype(float)
        n_bulk = in_bulk.sum(axis=1)
        pivots = (in_bulk / np.maximum(n_bulk, 1)[:, None]) @ values
        scale = scale_for(values[0], values[-1])
        distances = values / scale - pivots[:, None] / scale
        first = in_bulk * distances
        second = first * distances
        third = second * distances
        sums: Any = [n_bulk, np.full(len(counts), scale), pivots]
        sums += [terms.sum(axis=1) for terms in (first, second, third)]
        arrays = loops.from_parts(
            bulk=Sums(*sums),
            missing=np.zeros(len(counts), np.int64),
            extremes=np.repeat(np.tile(values, len(counts)), held.ravel()),
            held=held.sum(axis=1),
            order=no_order(len(counts)),
        )
        return cls(kept, arrays)

    @classmethod
    def stack(cls, parts: list[Self]) -> Self:
        """The rows of all the parts, in order."""
        arrays = loops.concatenated([part.arrays for part in parts])
        return cls(parts[0].kept, arrays, all(part.is_boolean for part in parts))

    def __len__(self) -> int:
        return len(self.missing)

    @functools.cached_property
    def n(self) -> Ints:
        """How many values each row stands for."""
        return self.arrays.sizes

    @property
    def missing(self) -> Ints:
        """How many NaNs each row has skipped."""
        return self.arrays.missing

    @property
    def rows_seen(self) -> int:
        """Where the next value of this single summary will fall, among the rows of its blocks."""
        return int(self.arrays.order.stop_rows[0])

    @property
    def all_extremes(self) -> Floats:
        """The values that the rows keep as they are, which include the least and the greatest."""
        return self.arrays.extremes

    def has_infinity(self) -> bool:
        return bool(np.count_nonzero(np.isinf(self.all_extremes)))

    def plain_means(self) -> Floats:
        means, _ = self.means_and_stds(-np.inf, np.inf)
        return means

    def means_and_stds(self, floor: float, ceiling: float) -> tuple[Floats, Floats]:
        """Of each row's values, with its extremes clipped."""
        means, stds = loops.means_and_stds(self.arrays, float(floor), float(ceiling))
        return means, stds

    @np.errstate(invalid="ignore")
    def block_means(self) -> tuple[Floats, Floats]:
        """The middle row and the mean of each of this single summary's blocks."""
        order = self.arrays.order
        edges = np.arange(len(order.counts) + 1) << length_bits(self.rows_seen)
        edges = edges.clip(max=self.rows_seen)
        return (edges[:-1] + edges[1:]) / 2, order.sums / order.counts * SUM_UNIT

    def parts(self, row: int = 0) -> Summary:
        """One row's sorted extremes, and the sums of its bulk."""
        return loops.summary_at(self.arrays, row)

    def row(self, row: int) -> Self:
        return self.take(np.array([row]))

    def take(self, rows: Ints) -> Self:
        return self._with(loops.taken(self.arrays, rows))

    def extended(
        self,
        values: Array,
        edges: Ints | None = None,
        *,
        in_order: Array | None = None,
        first_row: int = 0,
    ) -> Self:
        """With `values[edges[i]:edges[i + 1]]` added to row `i`, or all of them to the only row.

        Rows past the end are new. If the values have been rearranged within their edges, `in_order`
        has them as they came.
        """
        if edges is None:
            edges = np.array([0, len(values)])
        numbers = read_only(for_kernel(values))
        rows = numbers if in_order is None else read_only(for_kernel(in_order))
        arrays = loops.extend(self.arrays, numbers, rows, edges, first_row, self.kept)
        return self._including(arrays, is_boolean(values))

    def extended_by_code(self, values: Array, codes: Array, n_rows: int) -> Self:
        """With each value added to the row that its code names, from 0 to `n_rows - 1`."""
        if n_rows == 1:
            return self.extended(values)
        return self.extended_in_order(values, Sorting(codes, n_rows))

    def extended_in_order(self, values: Array, sorting: Sorting) -> Self:
        """As `extended_by_code`, with the codes already sorted."""
        extended = self
        for grouped, edges in sorting.grouped(values):
            extended = extended.extended(grouped, edges)
        return self._including(extended.arrays, is_boolean(values))

    def after_each(self, values: Array, stops: Ints) -> Self:
        """This single summary as it would stand after `values[:stop]`, for each rising stop."""
        arrays = loops.prefixes(self.arrays, read_only(for_kernel(values)), stops, self.kept)
        return self._including(arrays, is_boolean(values))

    def merge(self, other: Self, rows: Ints | None = None) -> Self:
        """Append row `i` of `other` to row `rows[i]`, or to row `i`. Rows past the end are new."""
        if rows is None:
            rows = np.arange(len(other))
        arrays = loops.merge(self.arrays, other.arrays, rows, self.kept)
        return self._including(arrays, other.is_boolean)

    def joined(self, edges: Ints) -> Self:
        """For each `i`, rows `edges[i]` up to `edges[i + 1]` merged in order."""
        return self._with(loops.joined(self.arrays, edges, self.kept))

    def plus_missing(self, counts: Ints) -> Self:
        """The same rows, having each skipped this many more values."""
        return self._with(self.arrays._replace(missing=self.missing + counts))

    @np.errstate(over="ignore", invalid="ignore")
    def mapped(self, factors: Floats, shifts: Floats) -> Self:
        """The summaries of `factor * x + shift`, with a factor above 0 and a shift for each row."""
        held = self.arrays.held
        extremes = self.all_extremes * np.repeat(factors, held) + np.repeat(shifts, held)
        bulk: Any = self.arrays.bulk
        bulk = bulk._replace(
            scale=np.clip(bulk.scale * factors, SMALLEST_SCALE, LARGEST_SCALE),
            pivot=bulk.pivot * factors + shifts,
        )
        order = self.arrays.order
        lengths = np.diff(order.starts)
        block_shifts = order.counts * np.repeat(shifts / SUM_UNIT, lengths)
        order = order._replace(sums=order.sums * np.repeat(factors, lengths) + block_shifts)
        return type(self)(self.kept, loops.from_parts(bulk, self.missing, extremes, held, order))

    def _with(self, arrays: Ragged) -> Self:
        return type(self)(self.kept, arrays, self.is_boolean)

    def _including(self, arrays: Ragged, arrivals_are_boolean: bool) -> Self:
        """The same rows, which the arrays hold with some more values."""
        if not self.is_boolean or arrivals_are_boolean:
            return self._with(arrays)
        were_all_missing = len(arrays.extremes) == len(self.all_extremes) and (
            arrays.sizes.sum() == self.n.sum()
        )
        return type(self)(self.kept, arrays, is_boolean=bool(were_all_missing))


def no_order(rows: int) -> Order:
    """For summaries that know nothing of the order of their values."""
    zeros = np.zeros(rows, np.int64)
    return Order(np.empty(0), np.empty(0), np.zeros(rows + 1, np.int64), zeros, zeros)


def _no_rows() -> Ragged:
    nothing = np.empty(0)
    no_counts = np.empty(0, np.int64)
    bulk = Sums._make([nothing] * len(Sums._fields))
    return loops.from_parts(bulk, no_counts, nothing, no_counts, no_order(0))
