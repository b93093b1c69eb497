"""The largest augmented rows of a design matrix, by any measure of size."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.vectors import length
from tailsafe.summaries.design import NO_ROWS, Rows
from tailsafe.summaries.gram import augmented
from tailsafe.summaries.sources import Source

SizeOf: TypeAlias = Callable[[Floats], Floats]  # From augmented rows to a size for each.


class Largest(NamedTuple):
    """Some augmented rows, with their positions and sizes, and the norm of the others' sizes."""

    positions: Ints
    rows: Floats
    sizes: Floats
    rest: float

    def merge(self, other: "Largest", count: int) -> "Largest":
        sizes = np.concatenate([self.sizes, other.sizes])
        kept, dropped_norm = _split_largest(sizes, count)
        return Largest(
            positions=np.concatenate([self.positions, other.positions])[kept],
            rows=np.concatenate([self.rows, other.rows])[kept],
            sizes=sizes[kept],
            rest=math.hypot(self.rest, other.rest, dropped_norm),
        )


def largest_rows(
    source: Source[Rows], shift: Floats, size_of: SizeOf, count: int, excluded: Ints = NO_ROWS
) -> Largest:
    """The `count` rows, or fewer, with the largest positive sizes."""

    def summarise(rows: Rows, start: int | None) -> Largest:
        if len(rows) == 0:
            no_rows = np.empty((0, len(shift) + 1))
            return Largest(positions=NO_ROWS, rows=no_rows, sizes=np.empty(0), rest=0.0)
        sizes = _finite_sizes(rows.without(excluded, start), shift, size_of)
        kept, rest = _split_largest(sizes, count)
        return Largest(
            positions=kept + (start or 0),
            rows=augmented(rows[kept], shift),
            sizes=sizes[kept],
            rest=rest,
        )

    return source.reduce(summarise, lambda first, second: first.merge(second, count))


def _finite_sizes(rows: Rows, shift: Floats, size_of: SizeOf) -> Floats:
    """An overflow, to infinity or to NaN, becomes the largest float."""
    with np.errstate(over="ignore", invalid="ignore"):
        sizes = np.concatenate([size_of(augmented(chunk, shift)) for _, chunk in rows.chunks()])
    np.fmin(sizes, np.finfo(float).max, out=sizes)
    return sizes


def _split_largest(sizes: Floats, count: int) -> tuple[Ints, float]:
    """The indices of the largest positive sizes, in row order, and the norm of the others."""
    # A sample's `count`-th largest is a cheap floor for the true one.
    step = max(math.isqrt(len(sizes) // count), 1)
    sample = sizes[::step]
    floor = 0.0
    if len(sample) > count:
        floor = np.partition(sample, -count)[-count]
    if floor > 0:
        candidates = np.flatnonzero(sizes >= floor)
    else:
        candidates = np.flatnonzero(sizes)
    rising = candidates[np.argsort(sizes[candidates], kind="stable")]
    kept = np.sort(rising[-count:])
    others = sizes.copy()
    others[kept] = 0.0
    return kept, length(others)
