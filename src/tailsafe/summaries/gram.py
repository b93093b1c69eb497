"""Rows of `[1, X, y]`, shifted and weighted: their Gram matrices by group, and their root."""

import numpy as np
from scipy.linalg import lapack

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.dealing import ROUND_ROBIN
from tailsafe.kernels.gram import dealt_rows


def augmented(X: Array, y: Floats, weights: Floats, shift: Floats) -> Floats:
    """The rows `sqrt(weight) * [1, X - shift, y - shift]`. `y` and `weights` may be empty."""
    rows: Floats = dealt_rows(X, y, weights, shift, 0, 1, ROUND_ROBIN)[0]
    return rows


def group_grams(
    X: Array, y: Floats, weights: Floats, shift: Floats, start: int, n_groups: int, seed: int
) -> Floats:
    """Each group's `A.T @ A` for the augmented rows `A`, which begin at position `start`."""
    rows = dealt_rows(X, y, weights, shift, start, n_groups, seed)
    with np.errstate(over="ignore", invalid="ignore"):  # A wild row spoils only its own group.
        grams: Floats = rows.transpose(0, 2, 1) @ rows
    return grams


def root_of_rows(*blocks: Floats) -> Floats:
    """An upper triangular root of the rows' Gram matrix, by QR, which keeps all their digits."""
    width = blocks[0].shape[1]
    n_rows = sum(map(len, blocks))
    padding = np.zeros((max(width - n_rows, 0), width))
    factored, *_ = lapack.dgeqrt(min(32, width), np.concatenate([*blocks, padding]))
    return np.asarray(np.triu(factored[:width]))
