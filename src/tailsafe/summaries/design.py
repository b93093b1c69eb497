"""The rows of a design matrix, with their target and weights, as a source of blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import as_numbers, for_kernel
from tailsafe.data.blocks import BLOCK_CELLS, spans
from tailsafe.kernels.jit import read_only
from tailsafe.summaries.sources import Local, Source

Matrix: TypeAlias = Any  # A NumPy array or a SciPy sparse matrix, which has no type stubs.

NO_ROWS = np.empty(0, np.int64)
_ABSENT = np.empty(0)
_CHUNK_CELLS = 2**16  # Copied at a time, so that the copy never leaves the cache.
_BLOCK_MATRICES = 100  # A block must be much larger than its summary, some 15 square matrices.


class DenseRows(NamedTuple):
    """`Rows` in the layout that kernels take."""

    X: Array
    y: Floats
    weights: Floats


@dataclass(frozen=True)
class Rows:
    """Features, dense or sparse, with a target and weights that are empty if there are none."""

    X: Matrix
    y: Array
    weights: Array

    @classmethod
    def of(cls, X: Any, y: Any = None, weights: Any = None) -> "Rows":
        """Rows from a user's data, checked for their types and shapes."""
        if not hasattr(X, "tocsr"):
            X = as_numbers(X, "X")
        _require_one_per_row(y, "y", X.shape[0])
        _require_one_per_row(weights, "sample_weight", X.shape[0])
        return cls(X, _as_column(y, "y"), _as_column(weights, "sample_weight"))

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, chosen: slice | Array) -> "Rows":
        y = self.y[chosen] if self.has_target else self.y
        weights = self.weights[chosen] if self.has_weights else self.weights
        return Rows(self.X[chosen], y, weights)

    @property
    def has_target(self) -> bool:
        return len(self.y) > 0

    @property
    def has_weights(self) -> bool:
        return len(self.weights) > 0

    @property
    def width(self) -> int:
        """The number of columns in `[1, X, y]`."""
        return int(self.X.shape[1]) + 2

    def weights_or_ones(self) -> Array:
        return self.weights if self.has_weights else np.ones(len(self))

    def dense(self) -> DenseRows:
        X = self.X.toarray() if hasattr(self.X, "toarray") else self.X
        return DenseRows(
            X=read_only(for_kernel(X)),
            y=read_only(np.ascontiguousarray(self.y, np.float64)),
            weights=read_only(np.ascontiguousarray(self.weights, np.float64)),
        )

    def chunks(self, fewest_rows: int = 256) -> Iterator[tuple[int, "Rows"]]:
        """Runs of rows that fit in the cache, each with the offset of its first row."""
        size = max(_CHUNK_CELLS // self.width, fewest_rows)
        if 0 < len(self) <= size:  # Slicing would copy a sparse matrix.
            yield 0, self
            return
        for offset in range(0, len(self), size):
            yield offset, self[offset : offset + size]

    def without(self, excluded: Ints, start: int | None) -> "Rows":
        """With no weight on the `excluded` positions, where this block begins at `start`."""
        offsets = excluded - (start or 0)
        offsets = offsets[(offsets >= 0) & (offsets < len(self))]
        if len(offsets) == 0:
            return self
        weights = self.weights_or_ones().astype(float)
        weights[offsets] = 0.0
        return replace(self, weights=weights)


def in_memory(rows: Rows) -> Source[Rows]:
    cells = max(BLOCK_CELLS, _BLOCK_MATRICES * rows.width**2)
    cuts = spans(len(rows), rows.width, cells)
    if len(cuts) > 1:
        blocks = [(rows[span], span.start) for span in cuts]
    else:
        blocks = [(rows, 0)]
    return Local(lambda: blocks)


def _require_one_per_row(column: Any, name: str, n: int) -> None:
    if column is not None and np.shape(column) != (n,):
        raise InputError(f"X has {n:,} rows, but {name} has shape {np.shape(column)}")


def _as_column(column: Any, name: str) -> Array:
    return _ABSENT if column is None else as_numbers(column, name)
