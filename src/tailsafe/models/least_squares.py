"""Least squares from small matrices. The last column is always the target."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tailsafe.base.types import Floats
from tailsafe.medians.rules import majority_radii

_JITTER = 1e-12  # On a unit diagonal: gives a singular group nearly its minimum-norm fit.
_GRAM_CONDITION = (
    1e4  # Of the rows. Its square is the error in a root found from their Gram matrix.
)
_RANK_CONDITION = 1e12  # Directions weaker than this are rounding, as in a duplicated column.


def group_fits(moments: Floats) -> Floats:
    """Solve each group's normal equations. A group whose moments overflowed gets NaN."""
    S, b = moments[:, :-1, :-1], moments[:, :-1, -1]
    overflowed = ~np.asarray(np.isfinite(moments).all(axis=(1, 2)))
    if overflowed.any():
        S, b = np.where(overflowed[:, None, None], 0.0, S), np.where(overflowed[:, None], 0.0, b)
    scale = np.sqrt(np.diagonal(S, axis1=1, axis2=2))
    scale[scale == 0] = 1.0
    unit = S / scale[:, :, None] / scale[:, None, :] + _JITTER * np.eye(b.shape[1])
    fits: Floats = np.linalg.solve(unit, (b / scale)[..., None])[..., 0] / scale
    fits[overflowed] = np.nan
    return fits


def fit_distances(points: Floats, fits: Floats, matrices: Floats) -> Floats:
    """Row `i`, column `j`: the distance from point `i` to fit `j`, in the norm of matrix `j`."""
    gaps = points[None] - fits[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        distances: Floats = np.sqrt(np.abs(((gaps @ matrices) * gaps).sum(axis=2))).T
    distances[np.isnan(distances)] = np.inf
    return distances


def fit_radius(point: Floats, fits: Floats, matrices: Floats) -> float:
    return float(majority_radii(fit_distances(point[None], fits, matrices))[0])


def root_of_gram(gram: Floats) -> Floats | None:
    """An upper triangular `R` with `R.T @ R == gram`, or None if it would not be accurate."""
    scale = np.sqrt(np.abs(gram.diagonal()))
    used = scale > 0  # A constant column is all zeros, exactly.
    block = gram if used.all() else gram[np.ix_(used, used)]
    if not used.any():
        return np.zeros_like(gram)
    root, failed = lapack.dpotrf(block / scale[used] / scale[used, None], clean=True)
    if failed or not lapack.dtrcon(root)[0] * _GRAM_CONDITION > 1:
        return None
    if used.all():
        return np.asarray(root * scale)
    full = np.zeros_like(gram)
    full[np.ix_(used, used)] = root * scale[used]
    return full


class Solved(NamedTuple):
    """Coefficients; a `whitener` whose square is the inverse Gram matrix; the rows' condition."""

    coef: Floats
    whitener: Floats
    condition: float


def solve(root: Floats, has_intercept: bool) -> Solved:
    """The least-squares fit whose slopes have the least norm."""
    features, target = root[:-1, :-1], root[:-1, -1]
    scale = np.abs(features).max(axis=0)
    scale[scale == 0] = 1.0
    unit = features / scale
    if (reciprocal := lapack.dtrcon(unit)[0]) > 1e-6:
        whitener = lapack.dtrtri(unit)[0] / scale[:, None]
        return Solved(whitener @ target, whitener, 1 / reciprocal)
    left, strengths, right = np.linalg.svd(unit)
    rank = np.count_nonzero(strengths * _RANK_CONDITION > strengths[0])
    whitener = right[:rank].T / strengths[:rank] / scale[:, None]
    coef = whitener @ (target @ left[:, :rank])
    if rank < len(coef):
        null = np.where(np.abs(right[rank:]) > 1e-10, right[rank:], 0.0).T / scale[:, None]
        slopes = slice(int(has_intercept), None)
        coef -= null @ np.linalg.lstsq(null[slopes], coef[slopes])[0]
    return Solved(coef, whitener, strengths[0] / strengths[rank - 1] if rank else 1.0)
