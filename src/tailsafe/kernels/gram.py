"""Rows of `[1, X, y]`, shifted, weighted and dealt into groups."""

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.dealing import group_at, rotation
from tailsafe.kernels.jit import kernel


@kernel(lambda X, *_: 2 * len(X) + X.size / 2)
def dealt_rows(
    X: Array, y: Floats, weights: Floats, shift: Floats, start: int, n_groups: int, seed: int
) -> Floats:
    """Each group's rows `sqrt(weight) * [1, X - shift, y - shift]`, from position `start` on.

    `y` and `weights` may be empty. A group that misses the first or last round has zeros there.
    """
    n, width = X.shape
    first_round, seat = divmod(start, n_groups)
    rounds = (seat + n + n_groups - 1) // n_groups
    out = np.empty((n_groups, rounds, len(shift) + 1))
    out[:, :1] = 0.0
    out[:, -1:] = 0.0
    i = 0
    for r in range(rounds):
        turn = rotation(first_round + r, n_groups, seed)
        while seat < n_groups and i < n:
            group = np.uint64(group_at(seat, turn, n_groups))
            root = np.sqrt(weights[i]) if len(weights) else 1.0
            out[group, r, 0] = root
            for j in range(width):
                out[group, r, j + 1] = root * (X[i, j] - shift[j])
            if len(y):
                out[group, r, width + 1] = root * (y[i] - shift[width])
            i += 1
            seat += 1
        seat = 0
    return out
