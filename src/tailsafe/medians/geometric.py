"""`geometric_median`: the point with the least sum of distances."""

import math
import sys
import warnings
from typing import Any

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import as_finite, as_numbers, require_finite, require_values
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.weiszfeld import Solution, euclidean_median
from tailsafe.medians.alignment import require_aligned

_NO_ANCHOR = -1  # In a `Solution` whose offset is the answer itself.
_COLUMNS_PER_PAIR = 16  # Of rows. With this many, their inner products save several passes.
_LARGER_UNIT = 2.0**64  # In this unit, no distance between finite points overflows.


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
        tol: How far the cost may exceed the least, as a fraction of it.
        max_iter: The most steps to take.

    Returns:
        An array with the shape of one point.

    Raises:
        ValueError: If there are no points or one is not finite, if the weights do not suit them,
            or if an option is out of range.
        TypeError: If `points` holds anything but numbers, or an option has the wrong type.

    Examples:
        >>> geometric_median([[0, 0], [0, 0], [0, 0], [3, 4], [6, 8]])
        array([0., 0.])
        >>> geometric_median([[0, 0], [0, 1], [1, 0], [1, 1], [1e200, 0]]).round(3)
        array([0.812, 0.5  ])
    """
    require_aligned(points, "points")
    array = as_numbers(points, "points")
    require_values(array.size if array.ndim else 0, "points")
    tol = checks.positive("tol", tol)
    max_iter = checks.whole("max_iter", max_iter)
    rows = np.ascontiguousarray(array, np.float64).reshape(len(array), -1)
    if weights is None:
        shares = np.full(len(rows), 1 / len(rows))
    else:
        shares = _shares(weights, len(rows))
        has_weight = shares > 0
        if not has_weight.all():
            require_finite(rows, "points")
            rows = rows[has_weight]
            shares = shares[has_weight]

    with np.errstate(over="ignore", invalid="ignore"):
        solution = _solve(rows, shares, norm, tol, max_iter)
    if math.isnan(solution.gap):
        require_finite(array, "points")  # Checked only now, to save a pass over good points.
        solution = _solve(rows / _LARGER_UNIT, shares, norm, tol, max_iter)
        solution = solution._replace(offset=solution.offset * _LARGER_UNIT)
    if math.isnan(solution.gap):
        raise InputError("points are too far apart, or too close together, for float64 distances")
    if solution.gap > tol:
        message = (
            f"geometric_median stopped after {max_iter} steps with a relative gap of "
            f"{solution.gap:.2g}; raise max_iter or tol"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    median = solution.offset
    if solution.anchor != _NO_ANCHOR:
        median = rows[solution.anchor] + solution.offset
    return median.reshape(array.shape[1:])


def _solve(rows: Floats, shares: Floats, norm: Any, tol: float, max_iter: int) -> Solution:
    """The gap is NaN if the points are too far apart, or are not finite."""
    if not np.isscalar(norm):
        return _mahalanobis_median(rows, shares, norm, tol, max_iter)
    p = checks.real("norm", norm)
    if p < 1:
        raise InputError(f"norm must be at least 1, or a matrix, got {norm!r}")
    if p == 2 and rows.shape[1] > 1:
        start = _start(rows, shares, tol, max_iter)
        return euclidean_median(read_only(rows), shares, start, tol, max_iter)
    from tailsafe.medians.lp_median import coordinate_median, lp_median  # It loads SciPy.

    require_finite(rows, "points")
    if p > 1 and np.abs(rows).max() > sys.float_info.max / _LARGER_UNIT:
        return Solution(anchor=_NO_ANCHOR, offset=rows[0], gap=math.nan)
    if p == 1 or rows.shape[1] == 1:
        return Solution(anchor=_NO_ANCHOR, offset=coordinate_median(rows, shares), gap=0.0)
    return lp_median(rows, shares, p, tol, max_iter)


@np.errstate(over="ignore", invalid="ignore")
def _start(rows: Floats, shares: Floats, tol: float, max_iter: int) -> Solution:
    """The heaviest point or, for a few long rows, the median within the space that they span.

    Inner products lose digits beside a wild point, so that median is only a start.
    """
    n, width = rows.shape
    heaviest = Solution(int(np.argmax(shares)), np.zeros(width), math.inf)
    if width < _COLUMNS_PER_PAIR * n * n:
        return heaviest
    products = rows @ rows.T
    if not np.isfinite(products).all():
        return heaviest
    squares, axes = np.linalg.eigh(products)
    coordinates = read_only(np.ascontiguousarray(axes * np.sqrt(squares.clip(0))))
    start = heaviest._replace(offset=np.zeros(n))
    anchor, offset, _ = euclidean_median(coordinates, shares, start, tol / 2, max_iter)
    distances = np.linalg.norm(coordinates - coordinates[anchor] - offset, axis=1)
    if not distances.min() > 0:
        return heaviest._replace(anchor=anchor)
    # A median is the mean of the points, weighted by their shares over their distances.
    multiples = shares * (distances.min() / distances)
    multiples /= multiples.sum()
    multiples[anchor] -= 1
    return Solution(anchor, multiples @ rows, math.inf)


def _mahalanobis_median(
    rows: Floats, shares: Floats, matrix: Any, tol: float, max_iter: int
) -> Solution:
    """Solve in the basis where the norm is Euclidean, and change back."""
    root = norm_root(matrix, rows.shape[1])
    require_finite(rows, "points")
    transformed = rows @ root
    if not np.isfinite(transformed).all():
        return Solution(anchor=_NO_ANCHOR, offset=rows[0], gap=math.nan)
    solution = _solve(transformed, shares, norm=2, tol=tol, max_iter=max_iter)
    offset = np.linalg.solve(root.T, solution.offset)
    return solution._replace(offset=np.asarray(offset, np.float64))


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
    array = array / array.max()  # So that their sum cannot overflow.
    shares: Floats = array / array.sum()
    return shares
