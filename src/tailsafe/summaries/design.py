"""The rows of a design matrix, with their target and weights, as a source of blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import as_numbers, for_kernel, require_finite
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
    """Features, dense or sparse, with a target, weights and offsets that may be empty."""

    X: Matrix
    y: Array
    weights: Array
    offsets: Array = field(default_factory=lambda: _ABSENT)

    @classmethod
    def of(cls, X: Any, y: Any = None, weights: Any = None, offsets: Any = None) -> "Rows":
        """Rows from a user's data, checked for their types and shapes."""
        if not hasattr(X, "tocsr"):
            X = as_numbers(X, "X")
        n = X.shape[0]
        return cls(
            X,
            y=_as_column(y, "y", n),
            weights=_as_column(weights, "sample_weight", n),
            offsets=_as_column(offsets, "offset", n),
        )

    @classmethod
    def stacked(cls, parts: Sequence["Rows"]) -> "Rows":
        if parts[0].is_sparse:
            X = sparse.vstack([part.X for part in parts], format="csr")
        else:
            X = np.concatenate([part.X for part in parts])
        return cls(
            X,
            y=np.concatenate([part.y for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            offsets=np.concatenate([part.offsets for part in parts]),
        )

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, chosen: slice | Array) -> "Rows":
        y = self.y[chosen] if self.has_target else self.y
        weights = self.weights[chosen] if self.has_weights else self.weights
        offsets = self.offsets[chosen] if self.has_offsets else self.offsets
        return Rows(self.X[chosen], y, weights, offsets)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def has_target(self) -> bool:
        return len(self.y) > 0

    @property
    def has_weights(self) -> bool:
        return len(self.weights) > 0

    @property
    def has_offsets(self) -> bool:
        return len(self.offsets) > 0

    @property
    def width(self) -> int:
        """The number of columns in `[1, X, y]`."""
        return int(self.X.shape[1]) + 2

    def weights_or_ones(self) -> Array:
        return self.weights if self.has_weights else np.ones(len(self))

    def offsets_or_zero(self) -> Array | float:
        return self.offsets if self.has_offsets else 0.0

    def require_finite(self, start: int) -> None:
        """Name the first value that is not, where this block begins at the position `start`."""
        for offset, chunk in self.chunks():
            dense = chunk.dense()
            require_finite(dense.X, "X", start + offset)
            require_finite(dense.y, "y", start + offset)
            require_finite(dense.weights, "sample_weight", start + offset)
            require_finite(chunk.offsets, "offset", start + offset)

    def dense(self) -> DenseRows:
        X = self.X.toarray() if self.is_sparse else self.X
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


class Discounted(NamedTuple):
    """The rows that were given less than full weight, lightest first."""

    rows: Ints = NO_ROWS
    weights: Floats = np.empty(0)

    @classmethod
    def of(cls, positions: Ints, weights: Floats) -> "Discounted":
        lighter = np.flatnonzero(weights < 1)
        order = lighter[np.argsort(weights[lighter], kind="stable")]
        return cls(positions[order], weights[order])

    def spread_over(self, n: int) -> Floats:
        """A weight for each of `n` rows."""
        weights = np.ones(n)
        weights[self.rows] = self.weights
        return weights

    def applied_to(self, block: Rows, start: int) -> Rows:
        """The block, which begins at the position `start`, with these weights on its own."""
        places = self.rows - start
        is_inside = (places >= 0) & (places < len(block))
        if not is_inside.any():
            return block
        weights = block.weights_or_ones().astype(np.float64)
        weights[places[is_inside]] *= self.weights[is_inside]
        return replace(block, weights=weights)


def in_memory(rows: Rows) -> Source[Rows]:
    cells = max(BLOCK_CELLS, _BLOCK_MATRICES * rows.width**2)
    cuts = spans(len(rows), rows.width, cells)
    if len(cuts) > 1:
        blocks = [(rows[span], span.start) for span in cuts]
    else:
        blocks = [(rows, 0)]
    return Local(lambda: blocks)


def shifted_sparse(X: Matrix, shift: Floats) -> Matrix:
    """`X - shift`, which stays sparse if only the columns that are mostly full are shifted."""
    X = sparse.csr_array(X, dtype=np.float64)
    if not shift.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(shift[None])


@np.errstate(over="ignore")
def squared_cells(X: Matrix) -> Matrix:
    """Dense, or CSR like `X`. A square too large for a float becomes the largest one."""
    cells = X.data if sparse.issparse(X) else X
    squares = np.minimum(np.square(cells, dtype=np.float64), np.finfo(float).max)
    if sparse.issparse(X):
        return sparse.csr_array((squares, X.indices, X.indptr), X.shape)
    return squares


def _as_column(column: Any, name: str, n: int) -> Array:
    if column is None:
        return _ABSENT
    values = as_numbers(column, name)
    if values.shape != (n,):
        raise InputError(f"X has {n:,} rows, but {name} has shape {values.shape}")
    return values
