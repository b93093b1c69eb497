"""Rows of `[1, X, y]`, shifted and weighted, and their Gram matrices by group."""

import numpy as np

from tailsafe.core.dealing import ROUND_ROBIN, rotation
from tailsafe.core.jit import compiled
from tailsafe.core.types import Array, Floats


def augmented(X: Array, y: Floats, weights: Floats, shift: Floats) -> Floats:
    """The rows `sqrt(weight) * [1, X - shift, y - shift]`. `y` and `weights` may be empty."""
    return _dealt_rows(X, y, weights, shift, 0, 1, ROUND_ROBIN)[0, :]


def group_grams(
    X: Array, y: Floats, weights: Floats, shift: Floats, start: int, n_groups: int, seed: int
) -> Floats:
    """Each group's `A.T @ A` for the augmented rows `A`, which begin at position `start`."""
    rows = _dealt_rows(X, y, weights, shift, start, n_groups, seed)
    with np.errstate(over="ignore", invalid="ignore"):  # A wild row spoils only its own group.
        grams: Floats = rows.transpose(0, 2, 1) @ rows
    return grams


@compiled
def _dealt_rows(
    X: Array, y: Floats, weights: Floats, shift: Floats, start: int, n_groups: int, seed: int
) -> Floats:
    n, width = X.shape
    first_round, seat = divmod(start, n_groups)
    rounds = (seat + n + n_groups - 1) // n_groups
    out = np.empty((n_groups, rounds, len(shift) + 1))
    out[:, :1], out[:, -1:] = 0.0, 0.0  # The first and last rounds may have empty seats.
    i = 0
    for r in range(rounds):
        turn = rotation(first_round + r, n_groups, seed)
        while seat < n_groups and i < n:
            group = np.uint64(seat + turn - (n_groups if seat + turn >= n_groups else 0))
            root = np.sqrt(weights[i]) if len(weights) else 1.0
            out[group, r, 0] = root
            for j in range(width):
                out[group, r, j + 1] = root * (X[i, j] - shift[j])
            if len(y):
                out[group, r, width + 1] = root * (y[i] - shift[width])
            i, seat = i + 1, seat + 1
        seat = 0
    return out
