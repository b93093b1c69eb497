"""The geometric median in an l_p norm, by preconditioned descent with exact line searches."""

import numpy as np
from scipy.optimize import brentq

from tailsafe.base.types import Floats
from tailsafe.kernels.weiszfeld import Solution


def coordinate_median(points: Floats, weights: Floats) -> Floats:
    """The exact answer for `p = 1`."""
    median: Floats = np.quantile(points, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return median


def lp_norms(vectors: Floats, p: float) -> Floats:
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    scaled = vectors / np.where(largest > 0, largest, 1)
    norms: Floats = np.linalg.norm(scaled, p, axis=-1) * largest[..., 0]
    return norms


def _dual(units: Floats, p: float) -> Floats:
    """The gradient of the norm at vectors of length 1."""
    gradient: Floats = np.sign(units) * np.abs(units) ** (p - 1)
    return gradient


def _directions(residuals: Floats, p: float) -> tuple[Floats, Floats]:
    distances = lp_norms(residuals, p)
    return residuals / np.where(distances > 0, distances, 1)[:, None], distances


def _line_search(residuals: Floats, weights: Floats, p: float, direction: Floats) -> Floats:
    """The best step along `direction`, where `residuals` are the points less the iterate."""

    def slope(t: float) -> float:
        units, _ = _directions(residuals - t * direction, p)
        return float(-weights @ _dual(units, p) @ direction)

    if not slope(0) < 0:
        return 0 * direction
    near, far = 0.0, 1.0
    while slope(far) < 0:
        near, far = far, 4 * far
    return float(brentq(slope, near, far, xtol=1e-14, rtol=1e-6, disp=False)) * direction


def lp_median(points: Floats, weights: Floats, p: float, tol: float, max_iter: int) -> Solution:
    """For `1 < p < inf`. Weights are positive and sum to 1."""
    q = p / (p - 1)
    gap, tested = np.inf, set()
    start = coordinate_median(points, weights)
    anchor = int(lp_norms(points - start, p).argmin())
    offset, last_step = start - points[anchor], np.zeros(points.shape[1])
    for _ in range(max_iter):
        nearest = int(lp_norms((points - points[anchor]) - offset, p).argmin())
        anchor, offset = nearest, offset + (points[anchor] - points[nearest])
        centred = points - points[anchor]
        if anchor not in tested or not offset.any():
            tested.add(anchor)
            units, distances = _directions(centred, p)
            pull = weights @ _dual(units, p)
            if (strength := lp_norms(pull, q)) <= weights[distances == 0].sum() + tol / 2:
                return Solution(anchor, 0 * offset, tol)
            # Descent can jam against a data point, so also try the steepest way out of it.
            steepest = _dual(pull / strength, q) * distances[distances > 0].min()
            exit_ = _line_search(centred, weights, p, steepest)
            apart = lp_norms(exit_ - offset, p)
            gains = lp_norms(centred - offset, p) - lp_norms(centred - exit_, p)
            if not offset.any() or weights @ gains.clip(-apart, apart) > 0:
                offset = exit_
        units, distances = _directions(centred - offset, p)
        duals = _dual(units, p)
        # The diagonal of each term's Hessian, up to a common factor.
        closeness = distances[distances > 0].min() / np.maximum(distances, 1e-300)
        curvature = np.maximum(np.abs(units), 1e-100 ** (1 / max(p - 2, 1))) ** (p - 2)
        curvature = curvature * np.minimum(closeness, 1)[:, None]
        correction = (weights @ duals) / (weights @ curvature)
        # These dual vectors sum to 0, so they bound the least cost from below, term by term.
        balanced = duals - curvature * correction
        gap = 1 - ((balanced * units).sum(axis=1) / lp_norms(balanced, q).max()).min()
        if gap <= tol:
            break
        step = correction * distances[distances > 0].min()
        if p > 2:  # Below 2, this step minimises a majorant, and needs no search.
            step = _line_search(centred - offset, weights, p, step)
        step += _line_search(centred - offset - step, weights, p, step + last_step)
        offset, last_step = offset + step, step
    return Solution(anchor, offset, gap)
