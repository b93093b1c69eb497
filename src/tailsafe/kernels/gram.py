"""Rows of a design matrix: dealt into groups as `[1, X, y]`, or measured against a fit."""

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.dealing import group_at, rotation
from tailsafe.kernels.elementwise import each, total
from tailsafe.kernels.jit import kernel, vectorised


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


@kernel(lambda X, *_: 8 * len(X))
def predictions_and_distances(
    X: Array, centre: Floats, slopes: Floats, inverse_spreads: Floats
) -> tuple[Floats, Floats]:
    """Each row's `(x - centre) @ slopes`, and its squared distance from the centre in spreads."""
    predictions = np.empty(len(X))
    squares = np.empty(len(X))
    for i in range(len(X)):
        predictions[i], squares[i] = _prediction_and_square(X[i], centre, slopes, inverse_spreads)
    return predictions, squares


@vectorised
def _prediction_and_square(
    row: Array, centre: Floats, slopes: Floats, inverse_spreads: Floats
) -> tuple[float, float]:
    prediction = 0.0
    square = 0.0
    for j in each(len(row)):
        centred = row[j] - centre[j]
        prediction += total(centred * slopes[j])
        square += total((centred * inverse_spreads[j]) ** 2)
    return prediction, square
