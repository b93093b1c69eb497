"""The largest rows of a design matrix, by any measure of size."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.vectors import length
from tailsafe.summaries.design import Rows
from tailsafe.summaries.sources import Source


class Largest(NamedTuple):
    """Some rows' positions and sizes, and the sum and the norm of the others' sizes."""

    positions: Ints
    sizes: Floats
    rest_sum: float
    rest_norm: float

    @classmethod
    def of(cls, positions: Ints, sizes: Floats, count: int) -> "Largest":
        kept, rest_norm = split_largest(sizes, count)
        with np.errstate(over="ignore"):
            rest_sum = float(np.delete(sizes, kept).sum())
        return cls(positions[kept], sizes[kept], rest_sum, rest_norm)

    def merge(self, other: "Largest", count: int) -> "Largest":
        positions = np.concatenate([self.positions, other.positions])
        both = Largest.of(positions, np.concatenate([self.sizes, other.sizes]), count)
        return both._replace(
            rest_sum=self.rest_sum + other.rest_sum + both.rest_sum,
            rest_norm=math.hypot(self.rest_norm, other.rest_norm, both.rest_norm),
        )


def largest_rows(source: Source[Rows], size_of: Callable[[Rows], Floats], count: int) -> Largest:
    """The `count` rows, or fewer, with the largest positive sizes."""

    def summarise(rows: Rows, start: int | None) -> Largest:
        start = start or 0
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = size_of(rows)
            if not np.isfinite(sizes.sum()):
                rows.require_finite(start)
                sizes = np.fmin(sizes, np.finfo(float).max)
        return Largest.of(np.arange(start, start + len(rows)), sizes, count)

    return source.reduce(summarise, lambda first, second: first.merge(second, count))


def split_largest(sizes: Floats, count: int) -> tuple[Ints, float]:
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
