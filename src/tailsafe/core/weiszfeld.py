"""The Euclidean geometric median.

An iterate is a data point, the anchor, plus an offset. Each step is Weiszfeld's for the other
points and exact for the anchor, so it lands on a data point that is optimal and never stalls beside
one that is not. Only gradients are compared, since one wild point would swamp the cost itself.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.core.jit import compiled, vectorised
from tailsafe.core.search import first_crossing
from tailsafe.core.types import Floats


class Solution(NamedTuple):
    """`points[anchor] + offset`, whose cost is proved within a fraction `gap` of the least."""

    anchor: int
    offset: Floats
    gap: float


@compiled
def _difference(value: float, anchor: float, offset: float) -> float:
    """Compiled apart from its callers, so that the offset's digits are never rounded away."""
    return (value - anchor) - offset


@compiled
def length(vector: Floats) -> float:
    total = _dot(vector, vector)
    if 1e-280 < total < math.inf or math.isnan(total):
        return math.sqrt(total)
    largest = np.abs(vector).max() if len(vector) else 0.0
    return largest * math.sqrt(_dot(vector / largest, vector / largest)) if largest else 0.0


@vectorised
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@vectorised
def _forces(
    points: Floats, weights: Floats, anchor: int, offset: Floats, pull: Floats
) -> tuple[float, float, int]:
    """Fill `pull` with the weighted unit vectors toward the points that differ from the anchor.

    Returns their sum of weight over distance, the weight at the anchor, and the nearest point.
    """
    origin, width = points[anchor], len(offset)
    reach = length(offset)
    stiffness, held, nearest, least = 0.0, 0.0, anchor, reach
    pull[:] = 0.0
    for i in range(len(points)):
        squares = 0.0
        for j in range(width):
            squares += _difference(points[i, j], origin[j], offset[j]) ** 2
        distance = math.sqrt(squares)
        if not 1e-280 < squares < math.inf:
            distance = length((points[i] - origin) - offset)
        if distance <= reach * (1 + 1e-9):
            if i == anchor or _same(points[i], origin):
                held += weights[i]
                continue
            if distance < least:
                nearest, least = i, distance
            if distance == 0:
                continue
        strength = weights[i] / distance
        stiffness += strength
        for j in range(width):
            pull[j] += strength * _difference(points[i, j], origin[j], offset[j])
    return stiffness, held, nearest


@compiled
def _same(a: Floats, b: Floats) -> bool:
    for j in range(len(a)):
        if a[j] != b[j]:
            return False
    return True


@compiled
def _slope(t: float, line: tuple[Floats, Floats, int, Floats, Floats]) -> float:
    points, weights, anchor, start, direction = line
    offset, pull = start + t * direction, np.empty(len(start))
    _, held, _ = _forces(points, weights, anchor, offset, pull)
    reach = length(offset)
    return held * (_dot(offset, direction) / reach if reach else 1.0) - _dot(pull, direction)


@compiled
def _best_ahead(
    points: Floats, weights: Floats, anchor: int, start: Floats, step: Floats
) -> Floats:
    stride = length(step)
    if stride == 0 or length(start) == 0:
        return start.copy()
    direction = step / stride
    line = (points, weights, anchor, start, direction)
    return start + first_crossing(_slope, line, 0.0, stride, 1e-6) * direction


@compiled
def euclidean_median(points: Floats, weights: Floats, tol: float, max_iter: int) -> Solution:
    """Weights are positive and sum to 1. The gap is NaN if a distance is not finite.

    With subgradient `g` at `y` and optimum `y*`, the excess cost is at most `|g| |y - y*|`, and
    `|y - y*|` is at most the two costs added. So the relative gap is at most `2 |g|`.
    """
    anchor, width = int(np.argmax(weights)), points.shape[1]
    offset, pull, spare = np.zeros(width), np.empty(width), np.empty(width)
    milestone, gap, slow_steps = np.zeros(width), math.inf, 0
    # In a round cloud of `m` dimensions, a plain step falls short by a fraction `1 / m`.
    overshoot = 1 / max(min(width, len(points) - 1) - 1, 3)
    for iteration in range(max_iter + 1):
        stiffness, held, nearest = _forces(points, weights, anchor, offset, pull)
        reach, previous = length(offset), gap
        for j in range(width):
            spare[j] = pull[j] - (held * (offset[j] / reach) if reach else 0.0)
        gap = 2 * (length(spare) if reach else max(length(pull) - held, 0.0))
        if math.isnan(length(spare)):
            return Solution(anchor, offset, math.nan)
        if gap <= tol and reach > 0 and (nearest != anchor or stiffness * reach <= 4 * held):
            # A data point this near may be the exact answer.
            _, held, _ = _forces(points, weights, nearest, np.zeros(width), spare)
            if length(spare) <= held:
                return Solution(nearest, np.zeros(width), 0.0)
        if gap <= tol or iteration == max_iter:
            break
        for j in range(width):
            spare[j] = offset[j] + pull[j] / stiffness if stiffness else 0.0
        shrink = max(1 - held / (stiffness * length(spare)), 0.0) if stiffness else 0.0
        stretch = overshoot if reach > 0 and shrink > 0.5 and gap < previous / 2 else 0.0
        for j in range(width):
            offset[j] = shrink * spare[j] + stretch * (shrink * spare[j] - offset[j])
        if nearest != anchor and length(offset) > 0:
            shift = points[anchor] - points[nearest]
            anchor, offset, milestone = nearest, offset + shift, milestone + shift
            if length(offset) < 1e-9 * length(shift):
                offset[:] = 0.0
        # At most one direction converges slowly, and the recent steps point along it.
        slow_steps += gap > previous / 2
        if slow_steps == 2:
            ahead = _best_ahead(points, weights, anchor, offset, offset - milestone)
            offset, milestone, slow_steps = ahead, offset, 0
    return Solution(anchor, offset, gap)
