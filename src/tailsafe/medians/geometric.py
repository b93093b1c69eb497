"""`geometric_median`: the point with the least sum of distances."""

import math
import warnings
from typing import Any

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import as_finite, as_numbers, require_values
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.weiszfeld import Solution, euclidean_median


def geometric_median(
    points: Any,
    *,
    weights: Any = None,
    norm: Any = 2,
    tol: float = 1e-8,
    max_iter: int = 1000,
) -> Floats:
    """The point that minimises the weighted sum of distances to `points`.

    It stops when the cost is proved to be within a fraction `tol` of the least, and warns if that
    takes more than `max_iter` steps. An answer that is one of the points is returned exactly.

    Args:
        points: One point in each row. Points of any other shape are treated as flat vectors.
        weights: One for each point, at least 0. Repeated points count repeatedly.
        norm: A finite `p` of at least 1 for the l_p norm, or a positive definite matrix `M` for the
            Mahalanobis norm `sqrt(v @ M @ v)`.

    Examples:
        >>> geometric_median([[0, 0], [0, 0], [0, 0], [3, 4], [6, 8]])
        array([0., 0.])
        >>> geometric_median([[0, 0], [0, 1], [1, 0], [1, 1], [1e200, 0]]).round(3)
        array([0.812, 0.5  ])
    """
    array = as_numbers(points, "points")
    require_values(array.size if array.ndim else 0, "points")
    tol, max_iter = checks.positive("tol", tol), checks.whole("max_iter", max_iter)
    rows = np.ascontiguousarray(array, np.float64).reshape(len(array), -1)
    if weights is None:
        shares = np.full(len(rows), 1 / len(rows))
    else:
        shares = _shares(weights, len(rows))
        if not shares.all():
            rows, shares = as_finite(rows, "points")[shares > 0], shares[shares > 0]
    anchor, offset, gap = _solve(rows, shares, norm, tol, max_iter)
    if math.isnan(gap):
        as_finite(array, "points")
        raise InputError("points are too far apart, or too close together, for float64 distances")
    if gap > tol:
        message = (
            f"geometric_median stopped after {max_iter} steps with a relative gap of {gap:.2g}"
        )
        warnings.warn(f"{message}; raise max_iter or tol", RuntimeWarning, stacklevel=2)
    median: Floats = offset if anchor < 0 else rows[anchor] + offset
    return median.reshape(array.shape[1:])


def _solve(rows: Floats, shares: Floats, norm: Any, tol: float, max_iter: int) -> Solution:
    """An anchor of -1 means that the offset is the answer itself."""
    if not np.isscalar(norm):
        root = norm_root(norm, rows.shape[1])
        anchor, offset, gap = _solve(as_finite(rows, "points") @ root, shares, 2, tol, max_iter)
        return Solution(anchor, np.asarray(np.linalg.solve(root.T, offset), float), gap)
    if (p := checks.real("norm", norm)) < 1:
        raise InputError(f"norm must be at least 1, or a matrix, got {norm!r}")
    if p == 2 and rows.shape[1] > 1:
        return euclidean_median(read_only(rows), shares, tol, max_iter)
    from tailsafe.medians.lp_median import coordinate_median, lp_median

    as_finite(rows, "points")
    if p == 1 or rows.shape[1] == 1:
        return Solution(-1, coordinate_median(rows, shares), 0.0)
    return lp_median(rows, shares, p, tol, max_iter)


def norm_root(matrix: Any, size: int) -> Floats:
    """An `R` with `R @ R.T` equal to the matrix, so that the norm of `v` is that of `v @ R`."""
    array = as_finite(matrix, "norm")
    if array.shape != (size, size):
        raise InputError(f"norm must be a {size} x {size} matrix, got shape {array.shape}")
    try:
        return np.asarray(np.linalg.cholesky(array / 2 + array.T / 2), np.float64)
    except np.linalg.LinAlgError as error:
        raise InputError(f"norm must be positive definite, got {array}") from error


def _shares(weights: Any, count: int) -> Floats:
    array = as_finite(weights, "weights", ndim=1)
    if len(array) != count:
        raise InputError(f"there are {count:,} points but {len(array):,} weights")
    if array.min() < 0 or array.max() == 0:
        raise InputError(f"weights must be at least 0, and not all 0, got {array.min()}")
    array = array / array.max()
    shares: Floats = array / array.sum()
    return shares
