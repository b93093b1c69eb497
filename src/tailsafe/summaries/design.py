"""Passes over a design matrix: rough centres, Gram matrices, the largest rows, and a QR root."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import as_numbers, for_kernel, require_finite
from tailsafe.data.blocks import BLOCK_CELLS, spans
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.vectors import length
from tailsafe.summaries import gram
from tailsafe.summaries.gram import root_of_rows
from tailsafe.summaries.sources import Local, Source

NO_ROWS = np.empty(0, np.int64)
TOO_LARGE = "the data are too large to square in float64; rescale them"
_NOTHING = np.empty(0)
_CHUNK_CELLS = 2**16  # Copied at a time, so that the copy never leaves the cache.
_SAMPLE = 63  # Rows enough for a rough median.


@dataclass(frozen=True)
class Rows:
    """Features, dense or sparse, with a target and weights that are empty if there are none."""

    X: Any
    y: Array
    weights: Array

    @classmethod
    def of(cls, X: Any, y: Any = None, weights: Any = None) -> "Rows":
        X = X if hasattr(X, "tocsr") else as_numbers(X, "X")
        columns = {"y": y, "sample_weight": weights}
        for name, column in columns.items():
            if column is not None and np.shape(column) != (X.shape[0],):
                raise InputError(
                    f"X has {X.shape[0]:,} rows, but {name} has shape {np.shape(column)}"
                )
        return cls(
            X, *(_NOTHING if c is None else as_numbers(c, name) for name, c in columns.items())
        )

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, rows: slice | Array) -> "Rows":
        return Rows(self.X[rows], *(c[rows] if len(c) else c for c in (self.y, self.weights)))

    @property
    def width(self) -> int:
        return int(self.X.shape[1]) + 2

    def dense(self) -> tuple[Array, Floats, Floats]:
        X = self.X.toarray() if hasattr(self.X, "toarray") else self.X
        y, weights = (
            read_only(np.ascontiguousarray(c, np.float64)) for c in (self.y, self.weights)
        )
        return read_only(for_kernel(X)), y, weights

    def chunks(self, fewest_rows: int = 256) -> Iterator[tuple[int, "Rows"]]:
        size = max(_CHUNK_CELLS // self.width, fewest_rows)
        if 0 < len(self) <= size:
            return iter([(0, self)])
        return ((start, self[start : start + size]) for start in range(0, len(self), size))

    def without(self, excluded: Ints, start: int | None) -> "Rows":
        """With no weight on the `excluded` positions, where this block begins at `start`."""
        local = excluded - (start or 0)
        if len(local := local[(local >= 0) & (local < len(self))]) == 0:
            return self
        weights = self.weights.astype(float) if len(self.weights) else np.ones(len(self))
        weights[local] = 0.0
        return replace(self, weights=weights)


def in_memory(rows: Rows) -> Source[Rows]:
    # A block must be much larger than its summary, which is some 15 square matrices.
    cuts = spans(len(rows), rows.width, max(BLOCK_CELLS, 100 * rows.width**2))
    blocks = [(rows[span], span.start) for span in cuts] if len(cuts) > 1 else [(rows, 0)]
    return Local(lambda: blocks)


class Survey(NamedTuple):
    """The rows that have weight, and an even sample of `[X, y]` from them."""

    n: int
    sample: Floats

    @property
    def centre(self) -> Floats:
        """Rough medians, each a value from the data, so that ties stay exact."""
        centre: Floats = np.sort(self.sample, axis=0)[(len(self.sample) - 1) // 2]
        return centre

    def shrink(self) -> Floats:
        """One over each column's typical distance from its centre, among values that differ."""
        distances = np.sort(np.abs(self.sample - self.centre), axis=0)
        differing = np.count_nonzero(distances, axis=0)
        spread = distances[-1 - differing // 2, np.arange(len(differing))]
        return np.asarray(np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0))


def survey(source: Source[Rows]) -> Survey:
    def summarise(rows: Rows, _: int | None) -> Survey:
        weighted = np.flatnonzero(rows.weights) if len(rows.weights) else range(len(rows))
        X, y, _weights = rows[np.array(weighted[:: len(weighted) // _SAMPLE + 1], np.int64)].dense()
        return Survey(len(weighted), np.column_stack([X, y]) if len(y) else X.astype(np.float64))

    def merge(a: Survey, b: Survey) -> Survey:
        if not (a.n and b.n):
            return a if a.n else b
        step = (a.n + b.n) / (4 * _SAMPLE)  # Rows that one sampled row stands for.
        parts = [s.sample[:: max(round(step * len(s.sample) / s.n), 1)] for s in (a, b)]
        return Survey(a.n + b.n, np.concatenate(parts))

    found = source.reduce(summarise, merge)
    if found.n == 0:
        raise InputError("X has no rows with a weight above zero")
    return found


def count_differing(source: Source[Rows], centre: Floats, enough: int) -> int:
    """How many rows have a `y`, or with no `y` an `X`, off the centre. Exact up to `enough`."""

    def summarise(rows: Rows, _: int | None) -> int:
        count = 0
        for _, chunk in rows.chunks():
            differs = (
                chunk.y != centre[-1] if len(chunk.y) else (chunk.dense()[0] != centre).any(axis=1)
            )
            count += int(
                np.count_nonzero(differs & (chunk.weights > 0) if len(chunk.weights) else differs)
            )
            if count >= enough:
                break
        return count

    return min(source.reduce(summarise, operator.add), enough)


def group_grams(
    source: Source[Rows], shift: Floats, n_groups: int, seed: int, excluded: Ints = NO_ROWS
) -> Floats:
    """Each group's Gram matrix of `[1, X, y]`. This pass also finds NaN and infinity."""
    size = len(shift) + 1

    def summarise(rows: Rows, start: int | None) -> Floats:
        total = np.zeros((n_groups, size, size))
        for offset, chunk in rows.without(excluded, start).chunks(n_groups * max(size, 128)):
            part = gram.group_grams(*chunk.dense(), shift, (start or 0) + offset, n_groups, seed)
            total = _add(total, part)
        if not np.isfinite(total).all():
            for offset, chunk in rows.chunks():
                for name, array in zip(("X", "y", "sample_weight"), chunk.dense(), strict=True):
                    require_finite(array, name, (start or 0) + offset)
        if len(rows.weights) and rows.weights.min() < 0:
            raise InputError(f"sample_weight must be at least 0, got {rows.weights.min()}")
        return total

    return source.reduce(summarise, _add)


def _add(a: Floats, b: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return a + b


class Largest(NamedTuple):
    """Some augmented rows, with their positions and sizes, and the norm of the others' sizes."""

    positions: Ints
    rows: Floats
    sizes: Floats
    rest: float

    def merge(self, other: "Largest", count: int) -> "Largest":
        positions, rows, sizes = (
            np.concatenate(pair) for pair in zip(self[:3], other[:3], strict=True)
        )
        kept, rest = _top(sizes, count)
        return Largest(
            positions[kept], rows[kept], sizes[kept], math.hypot(self.rest, other.rest, rest)
        )


def largest_rows(
    source: Source[Rows],
    shift: Floats,
    size_of: Callable[[Floats], Floats],
    count: int,
    excluded: Ints = NO_ROWS,
) -> Largest:
    """The `count` rows, or fewer, with the largest positive `size_of` their augmented form."""

    def summarise(rows: Rows, start: int | None) -> Largest:
        if len(rows) == 0:
            return Largest(NO_ROWS, np.empty((0, len(shift) + 1)), _NOTHING, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            chunks = rows.without(excluded, start).chunks()
            sizes = np.concatenate([size_of(gram.augmented(*c.dense(), shift)) for _, c in chunks])
        sizes = np.fmin(
            sizes, np.finfo(float).max, out=sizes
        )  # Also replaces the NaN of an overflow.
        kept, rest = _top(sizes, count)
        found = gram.augmented(*rows[kept].dense(), shift)
        return Largest(kept + (start or 0), found, sizes[kept], rest)

    return source.reduce(summarise, lambda a, b: a.merge(b, count))


def _top(sizes: Floats, count: int) -> tuple[Ints, float]:
    """The places of the largest sizes, in order, and the root sum of squares of the others."""
    # A sample's `count`-th largest is a cheap floor for the true one.
    sample = sizes[:: max(math.isqrt(len(sizes) // count), 1)]
    floor = np.partition(sample, -count)[-count] if len(sample) > count else 0.0
    places = np.flatnonzero(sizes >= floor if floor else sizes)
    places = np.sort(places[np.argsort(sizes[places], kind="stable")[-count:]])
    others = sizes.copy()
    others[places] = 0.0
    return places, length(others)


def gram_without(
    source: Source[Rows], shift: Floats, grams: Floats, rows: Floats, excluded: Ints
) -> Floats:
    """The Gram matrix of all but the `excluded` positions.

    That is the sum of `grams` less that of `rows`, unless too many digits would cancel.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        total = grams.sum(axis=0)
        others = total - rows.T @ rows
        if np.isfinite(others).all() and (total.diagonal() <= 1e3 * others.diagonal()).all():
            return np.asarray(others)
    rebuilt: Floats = group_grams(source, shift, 1, 0, excluded)[0]
    if not np.isfinite(rebuilt).all():
        raise InputError(TOO_LARGE)
    return rebuilt


def accurate_root(source: Source[Rows], shift: Floats, first: int, excluded: Ints) -> Floats:
    """The triangular root of the augmented rows' Gram matrix, from column `first` on, by QR."""
    size = len(shift) + 1 - first

    def summarise(rows: Rows, start: int | None) -> Floats:
        root = np.zeros((size, size))
        for _, chunk in rows.without(excluded, start).chunks(8 * size):
            root = root_of_rows(root, gram.augmented(*chunk.dense(), shift)[:, first:])
        return root

    return source.reduce(summarise, root_of_rows)
