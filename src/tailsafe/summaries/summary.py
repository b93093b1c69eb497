"""The mergeable summary that every default mean is read from.

A summary keeps the `kept` smallest and `kept` largest values, and the power sums of the rest, the
bulk. It depends only on the set of values, so order, batches and threads change only rounding.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsafe.base.checks import MOST_VALUES
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels import summaries as loops
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.summaries import Ragged, Summary
from tailsafe.kernels.sums import Sums, scale_for


def values_kept(outliers: int) -> int:
    """Enough that no method clips into the bulk, down to an error rate of 1e-12."""
    return 64 + 3 * outliers


@dataclass(frozen=True, slots=True)
class Summaries:
    """Any number of summaries, which are called its rows. Kernels take its `arrays`."""

    kept: int
    arrays: Ragged

    @classmethod
    def of(cls, values: Array, kept: int, edges: Ints | None = None) -> Self:
        """Summarise `values[edges[i]:edges[i + 1]]` for each `i`, or all the values as one."""
        if edges is None:
            edges = np.array([0, len(values)])
        return cls(kept, loops.summarise(read_only(values), edges, kept))

    @classmethod
    def of_groups(cls, values: Array, codes: Array, n_groups: int, kept: int) -> Self:
        """Summarise the values that share each code from 0 to `n_groups - 1`."""
        grouped = np.empty(len(values))  # NumPy asks for huge pages, and Numba does not.
        edges = loops.sort_by_code(read_only(values), read_only(codes), n_groups, grouped)
        return cls.of(grouped, kept, edges)

    @classmethod
    def empty(cls, kept: int, rows: int = 1) -> Self:
        return cls.of(np.empty(0), kept, np.zeros(rows + 1, np.int64))

    @classmethod
    def of_two_points(cls, n: int, spread: float, kept: int) -> Self:
        """Summarise `n` values, half at `-spread` and half at `spread`, with any odd one at 0."""
        pairs = n // 2
        if pairs <= kept:
            return cls.of(np.repeat([-spread, 0.0, spread], [pairs, n % 2, pairs]), kept)
        scale = scale_for(spread, spread)
        second = 2 * (pairs - kept) * (spread / scale) ** 2
        bulk = Sums(n - 2 * kept, scale, pivot=0.0, first=0.0, second=second, third=0.0)
        arrays = loops.from_parts(
            bulks=np.array(bulk),
            missing=np.zeros(1, np.int64),
            extremes=np.repeat([-spread, spread], kept),
            held=np.array([2 * kept]),
        )
        return cls(kept, arrays)

    @classmethod
    def stack(cls, parts: list[Self]) -> Self:
        """The rows of all the parts, in order."""
        return cls(parts[0].kept, loops.concatenated([part.arrays for part in parts]))

    def __len__(self) -> int:
        return len(self.missing)

    @property
    def n(self) -> Ints:
        """How many values each row stands for."""
        return self.arrays.sizes

    @property
    def missing(self) -> Ints:
        """How many NaNs each row has skipped."""
        return self.arrays.missing

    @property
    def n_extremes(self) -> int:
        """How many values are kept as they are, over all the rows. It is 0 only with no values."""
        return len(self.arrays.extremes)

    def has_infinity(self) -> bool:
        """An infinite value always ends up among the extremes, so the data need no second look."""
        return bool(np.isinf(self.arrays.extremes).any())

    def plain_means(self) -> Floats:
        return loops.plain_means(self.arrays)

    def parts(self, row: int = 0) -> Summary:
        """One row's sorted extremes, and the sums of its bulk."""
        return loops.summary_at(self.arrays, row)

    def row(self, row: int) -> Self:
        return self.take(np.array([row]))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.kept, self.arrays.take(rows))

    def merge(self, other: Self, rows: Ints | None = None) -> Self:
        """Add row `i` of `other` to row `rows[i]`, or to row `i`. Rows past the end are new."""
        if rows is None:
            rows = np.arange(len(other))
        return type(self)(self.kept, loops.merge(self.arrays, other.arrays, rows, self.kept))

    def plus_missing(self, counts: Ints) -> Self:
        """The same rows, having each skipped this many more values."""
        return type(self)(self.kept, self.arrays._replace(missing=self.missing + counts))

    def after_each(self, values: Array, stops: Ints) -> Self:
        """This single summary as it would stand after `values[:stop]`, for each rising stop."""
        arrays = loops.prefixes(self.arrays, read_only(values), stops, self.kept)
        return type(self)(self.kept, arrays)

    def extended(self, values: Array) -> Self:
        """This single summary with more values."""
        return self.after_each(values, np.array([len(values)]))

    def to_json(self) -> Document:
        """In the file, a row of `bulks` is a `Sums` and then the count of missing values."""
        return {
            "bulks": np.column_stack([*self.arrays.bulk, self.missing]).tolist(),
            "extremes": self.arrays.extremes.tolist(),
            "held": self.arrays.held.tolist(),
        }

    @classmethod
    def from_json(cls, content: Document, kept: int, rows: int) -> Self:
        """Checked on the way in, because the kernels trust what they are given."""
        table = np.array(content["bulks"], np.float64).reshape(rows, len(Sums._fields) + 1)
        held = np.array(content["held"], np.int64).reshape(rows)
        extremes = np.array(content["extremes"], np.float64).reshape(held.sum())
        bulks = table[:, :-1]
        missing = table[:, -1]
        if not _is_consistent(Sums(*bulks.T), missing, extremes, held, kept):
            raise ValueError("its summary is inconsistent")
        return cls(kept, loops.from_parts(bulks, missing.astype(np.int64), extremes, held))


def _is_consistent(bulk: Sums, missing: Floats, extremes: Floats, held: Ints, kept: int) -> bool:
    if not (np.isfinite(bulk).all() and np.isfinite(extremes).all()):
        return False
    counts = np.array([bulk.n, missing])
    if not np.all((counts >= 0) & (counts <= MOST_VALUES) & (np.floor(counts) == counts)):
        return False
    is_full = held == 2 * kept
    is_filling = (held >= 0) & (held < 2 * kept) & (bulk.n == 0)
    if not (np.all(is_full | is_filling) and np.all(bulk.scale > 0)):
        return False
    owners = np.repeat(np.arange(len(held)), held)
    is_new_row = owners[1:] != owners[:-1]
    return bool(np.all(is_new_row | (extremes[1:] >= extremes[:-1])))
