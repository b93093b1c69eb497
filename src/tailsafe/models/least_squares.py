"""Least squares from small matrices. The last column is always the target."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.summaries.gram import TOO_LARGE, reciprocal_condition, root_of_rows

_JITTER = 1e-12  # On a unit diagonal: gives a singular group nearly its minimum-norm fit.
# Limits on the condition number of the rows.
_INVERSE_CONDITION = 1e6  # Up to this, inverting the root is as good as an SVD.
_RANK_CONDITION = 1e12  # Directions weaker than this are rounding, as in a duplicated column.
_ZERO_ENTRY = 1e-10  # A smaller entry of a unit vector is rounding.


class Solved(NamedTuple):
    """A least-squares fit.

    Attributes:
        coef: The coefficients.
        whitener: Times its own transpose, it is an inverse of the Gram matrix.
        null_space: Columns along which no prediction changes.
    """

    coef: Floats
    whitener: Floats
    null_space: Floats


def residual_contrast(coef: Floats) -> Floats:
    """The vector whose product with a row is that row's residual."""
    return np.append(-coef, 1.0)


def diagonal_scales(matrix: Floats) -> Floats:
    """What to divide rows and columns by for a unit diagonal. Empty ones get 1."""
    diagonal = matrix.diagonal()
    return np.sqrt(np.where(diagonal > 0, diagonal, 1.0))


def group_fits(moments: Floats) -> Floats:
    """Solve each group's normal equations. A group whose moments overflowed gets NaN."""
    overflowed = ~np.asarray(np.isfinite(moments).all(axis=(1, 2)))
    if overflowed.any():
        moments = np.where(overflowed[:, None, None], 0.0, moments)
    features = moments[:, :-1, :-1]
    targets = moments[:, :-1, -1]
    scales = np.sqrt(np.diagonal(features, axis1=1, axis2=2))
    scales[scales == 0] = 1.0
    scaled = features / scales[:, :, None] / scales[:, None, :]
    scaled += _JITTER * np.eye(targets.shape[1])
    solutions = np.linalg.solve(scaled, (targets / scales)[..., None])
    fits: Floats = solutions[..., 0] / scales
    fits[overflowed] = np.nan
    return fits


def solve(root: Floats, *, has_intercept: bool) -> Solved:
    """The least-squares fit whose slopes have the least norm, from the rows' triangular root."""
    features = root[:-1, :-1]
    target = root[:-1, -1]
    scales = np.abs(features).max(axis=0)
    scales[scales == 0] = 1.0
    scaled = features / scales
    reciprocal = reciprocal_condition(scaled)
    if reciprocal > 1 / _INVERSE_CONDITION:
        inverse, _ = lapack.dtrtri(scaled)
        whitener = inverse / scales[:, None]
        return Solved(whitener @ target, whitener, null_space=np.empty((len(target), 0)))

    if not np.isfinite(scaled).all():
        raise InputError(TOO_LARGE)
    left, singular_values, right = np.linalg.svd(scaled)
    rank = np.count_nonzero(singular_values * _RANK_CONDITION > singular_values[0])
    whitener = right[:rank].T / singular_values[:rank] / scales[:, None]
    coef = whitener @ (target @ left[:, :rank])
    null_space = np.where(np.abs(right[rank:]) > _ZERO_ENTRY, right[rank:], 0.0).T
    null_space /= scales[:, None]
    if rank < len(coef):
        coef = _with_least_slopes(coef, null_space, has_intercept)
    return Solved(coef, whitener, null_space)


def overlaps(chosen: Floats, *blocks: Floats) -> Floats:
    """`chosen @ inverse(M) @ chosen.T`, where `M` is the Gram matrix of the blocks' rows."""
    root = np.pad(root_of_rows(*blocks), (0, 1))  # With a target of zeros.
    whitened = chosen @ solve(root, has_intercept=False).whitener
    return np.asarray(whitened @ whitened.T)


def _with_least_slopes(coef: Floats, null_space: Floats, has_intercept: bool) -> Floats:
    """A move within the null space changes no prediction."""
    first_slope = 1 if has_intercept else 0
    move, *_ = np.linalg.lstsq(null_space[first_slope:], coef[first_slope:])
    return np.asarray(coef - null_space @ move)
