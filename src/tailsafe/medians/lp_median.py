"""The geometric median in an l_p norm, by preconditioned descent with exact line searches."""

import numpy as np
from scipy.optimize import brentq

from tailsafe.base.types import Floats
from tailsafe.kernels.weiszfeld import Solution

_LEAST_DISTANCE = 1e-300  # Floors that keep a curvature finite and above 0.
_LEAST_CURVATURE = 1e-100


def coordinate_median(points: Floats, weights: Floats) -> Floats:
    """The exact answer for `p = 1`."""
    median: Floats = np.quantile(points, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return median


def lp_norms(vectors: Floats, p: float) -> Floats:
    """Norms along the last axis, scaled first so that the powers cannot overflow."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    scaled = vectors / np.where(largest > 0, largest, 1)
    norms: Floats = np.linalg.norm(scaled, p, axis=-1) * largest[..., 0]
    return norms


def _dual(units: Floats, p: float) -> Floats:
    """The gradient of the norm at vectors of length 1."""
    gradient: Floats = np.sign(units) * np.abs(units) ** (p - 1)
    return gradient


def _directions(residuals: Floats, p: float) -> tuple[Floats, Floats]:
    """The residuals scaled to length 1, and their lengths."""
    distances = lp_norms(residuals, p)
    return residuals / np.where(distances > 0, distances, 1)[:, None], distances


def _line_search(residuals: Floats, weights: Floats, p: float, direction: Floats) -> Floats:
    """The best step along `direction`, where `residuals` are the points less the iterate."""

    def slope(t: float) -> float:
        units, _ = _directions(residuals - t * direction, p)
        return float(-weights @ _dual(units, p) @ direction)

    descends = slope(0) < 0
    if not descends:
        return np.zeros_like(direction)
    near, far = 0.0, 1.0
    while slope(far) < 0:
        near, far = far, 4 * far
    length = brentq(slope, near, far, xtol=1e-14, rtol=1e-6, disp=False)
    return float(length) * direction


def lp_median(points: Floats, weights: Floats, p: float, tol: float, max_iter: int) -> Solution:
    """For `1 < p < inf`. Weights are positive and sum to 1.

    An iterate is its nearest point, the anchor, plus an offset, which keeps its digits there.
    """
    start = coordinate_median(points, weights)
    anchor = int(lp_norms(points - start, p).argmin())
    offset = start - points[anchor]
    last_step = np.zeros(points.shape[1])
    tested_anchors = set()
    gap = np.inf
    for _ in range(max_iter):
        nearest = int(lp_norms((points - points[anchor]) - offset, p).argmin())
        offset = offset + (points[anchor] - points[nearest])
        anchor = nearest
        centred = points - points[anchor]

        # Descent can jam against a data point, so also try the steepest way out of it.
        is_on_anchor = not offset.any()
        if is_on_anchor or anchor not in tested_anchors:
            tested_anchors.add(anchor)
            way_out = _step_from_anchor(centred, weights, p, tol)
            if way_out is None:
                return Solution(anchor=anchor, offset=np.zeros_like(offset), gap=tol)
            if is_on_anchor or _saving(centred, weights, p, old=offset, new=way_out) > 0:
                offset = way_out

        residuals = centred - offset
        step, gap = _preconditioned_step(residuals, weights, p)
        if gap <= tol:
            break
        if p > 2:  # Below 2, this step minimises a majorant, and needs no search.
            step = _line_search(residuals, weights, p, step)
        # A search along the last two steps together cuts across a zigzag.
        step += _line_search(residuals - step, weights, p, step + last_step)
        offset = offset + step
        last_step = step
    return Solution(anchor=anchor, offset=offset, gap=gap)


def _dual_exponent(p: float) -> float:
    return p / (p - 1)


def _step_from_anchor(centred: Floats, weights: Floats, p: float, tol: float) -> Floats | None:
    """The best step in the steepest direction, or None if the anchor is itself the median."""
    q = _dual_exponent(p)
    units, distances = _directions(centred, p)
    pull = weights @ _dual(units, p)
    strength = lp_norms(pull, q)
    anchor_weight = weights[distances == 0].sum()
    if strength <= anchor_weight + tol / 2:
        return None
    steepest = _dual(pull / strength, q) * distances[distances > 0].min()
    return _line_search(centred, weights, p, steepest)


def _saving(centred: Floats, weights: Floats, p: float, *, old: Floats, new: Floats) -> float:
    """How much less the cost is at the new offset than at the old."""
    savings = lp_norms(centred - old, p) - lp_norms(centred - new, p)
    # No distance changes by more than the move, whatever rounding says for a far point.
    move = lp_norms(new - old, p)
    return float(weights @ savings.clip(-move, move))


def _preconditioned_step(residuals: Floats, weights: Floats, p: float) -> tuple[Floats, float]:
    """A step downhill, and the relative duality gap before it is taken."""
    units, distances = _directions(residuals, p)
    duals = _dual(units, p)
    least_distance = distances[distances > 0].min()

    # The diagonal of each term's Hessian, up to a common factor.
    closeness = np.minimum(least_distance / np.maximum(distances, _LEAST_DISTANCE), 1)
    least_coordinate = _LEAST_CURVATURE ** (1 / max(p - 2, 1))
    curvature = np.maximum(np.abs(units), least_coordinate) ** (p - 2) * closeness[:, None]
    correction = (weights @ duals) / (weights @ curvature)

    # These dual vectors sum to 0, so they bound the least cost from below, term by term.
    balanced = duals - curvature * correction
    longest = lp_norms(balanced, _dual_exponent(p)).max()
    proved_shares = (balanced * units).sum(axis=1) / longest
    return correction * least_distance, float(1 - proved_shares.min())
