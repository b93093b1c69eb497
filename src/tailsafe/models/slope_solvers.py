"""Constrained and penalised slopes, from the triangular root of the centred `[X, y]`.

The root's few rows have the same sum of squared errors as all the data.
"""

import numpy as np
from scipy import optimize
from sklearn import linear_model

from tailsafe.base.types import Floats
from tailsafe.models.least_squares import diagonal_scales


def nonnegative(root: Floats, total_weight: float) -> Floats:
    features = root[:, :-1]
    scales = diagonal_scales(features.T @ features)
    slopes, _ = optimize.nnls(features / scales, root[:, -1])
    return np.asarray(slopes / scales)


def lasso(root: Floats, penalty: float, options: dict[str, float]) -> tuple[Floats, int]:
    """The slopes for a `penalty` beside half the sum of squared errors, and the steps taken."""
    _alphas, slopes, _gaps, steps = linear_model.lasso_path(
        np.asfortranarray(root[:, :-1]),
        root[:, -1].copy(),
        alphas=np.array([penalty / len(root)]),  # It divides the errors by its own number of rows.
        precompute=False,
        return_n_iter=True,
        check_input=False,
        **options,
    )
    return np.asarray(slopes[:, 0]), int(steps[0])
