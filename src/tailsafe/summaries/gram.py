"""Gram matrices of a design matrix's augmented rows, and their triangular roots.

An augmented row is `sqrt(weight) * [1, X - shift, y - shift]`, without `y` if there is no target.
"""

import numpy as np
from scipy.linalg import lapack

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Ints
from tailsafe.data.arrays import require_finite
from tailsafe.kernels.dealing import ROUND_ROBIN
from tailsafe.kernels.gram import dealt_rows
from tailsafe.summaries.design import NO_ROWS, Rows
from tailsafe.summaries.sources import Source

TOO_LARGE = "the data are too large to square in float64; rescale them"
_FEWEST_PER_GROUP = 128  # Rows in a chunk: a product of fewer is mostly overhead.
_MOST_CANCELLED = 1e3  # A subtraction may lose three digits.
_QR_HEIGHT = 8  # Rows for each column in a chunk, so that the root so far adds little work.
_QR_BLOCK = 32  # LAPACK's block size.


def augmented(rows: Rows, shift: Floats) -> Floats:
    X, y, weights = rows.dense()
    one_group: Floats = dealt_rows(X, y, weights, shift, 0, 1, ROUND_ROBIN)[0]
    return one_group


def group_grams(
    source: Source[Rows], shift: Floats, *, n_groups: int, seed: int, excluded: Ints = NO_ROWS
) -> Floats:
    """Each group's Gram matrix. This pass also finds NaN, infinity and negative weights."""
    width = len(shift) + 1
    fewest_rows = n_groups * max(width, _FEWEST_PER_GROUP)

    def summarise(rows: Rows, start: int | None) -> Floats:
        start = start or 0
        total = np.zeros((n_groups, width, width))
        for offset, chunk in rows.without(excluded, start).chunks(fewest_rows):
            total = _add(total, _chunk_grams(chunk, shift, start + offset, n_groups, seed))
        if not np.isfinite(total).all():
            _require_finite_rows(rows, start)
        if rows.has_weights and rows.weights.min() < 0:
            raise InputError(f"sample_weight must be at least 0, got {rows.weights.min()}")
        return total

    return source.reduce(summarise, _add)


def _chunk_grams(rows: Rows, shift: Floats, start: int, n_groups: int, seed: int) -> Floats:
    """At the top level, because a closure that names a kernel cannot be sent to a Dask worker."""
    X, y, weights = rows.dense()
    groups = dealt_rows(X, y, weights, shift, start, n_groups, seed)
    with np.errstate(over="ignore", invalid="ignore"):  # A wild row spoils only its own group.
        grams: Floats = groups.transpose(0, 2, 1) @ groups
    return grams


def _require_finite_rows(rows: Rows, start: int) -> None:
    for offset, chunk in rows.chunks():
        dense = chunk.dense()
        require_finite(dense.X, "X", start + offset)
        require_finite(dense.y, "y", start + offset)
        require_finite(dense.weights, "sample_weight", start + offset)


def _add(first: Floats, second: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return first + second


def gram_without(
    source: Source[Rows], shift: Floats, *, grams: Floats, rows: Floats, excluded: Ints
) -> Floats:
    """The Gram matrix of all but the `excluded` positions.

    That is the sum of `grams` less that of `rows`, unless too many digits would cancel.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        total = grams.sum(axis=0)
        others = total - rows.T @ rows
        keeps_digits = (total.diagonal() <= _MOST_CANCELLED * others.diagonal()).all()
    if keeps_digits and np.isfinite(others).all():
        return np.asarray(others)
    rebuilt: Floats = group_grams(source, shift, n_groups=1, seed=0, excluded=excluded)[0]
    if not np.isfinite(rebuilt).all():
        raise InputError(TOO_LARGE)
    return rebuilt


def accurate_root(
    source: Source[Rows], shift: Floats, *, first_column: int = 0, excluded: Ints = NO_ROWS
) -> Floats:
    """The triangular root of the Gram matrix from `first_column` on, by a pass of QR."""
    width = len(shift) + 1 - first_column

    def summarise(rows: Rows, start: int | None) -> Floats:
        root = np.zeros((width, width))
        for _, chunk in rows.without(excluded, start).chunks(_QR_HEIGHT * width):
            root = root_of_rows(root, augmented(chunk, shift)[:, first_column:])
        return root

    return source.reduce(summarise, root_of_rows)


def root_of_rows(*blocks: Floats) -> Floats:
    """An upper triangular root of the rows' Gram matrix, by QR, which keeps all their digits."""
    width = blocks[0].shape[1]
    n_rows = sum(len(block) for block in blocks)
    padding = np.zeros((max(width - n_rows, 0), width))
    factored, *_ = lapack.dgeqrt(min(_QR_BLOCK, width), np.concatenate([*blocks, padding]))
    return np.asarray(np.triu(factored[:width]))
