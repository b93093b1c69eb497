"""The Euclidean geometric median.

An iterate is a data point, the anchor, plus an offset. Each step is Weiszfeld's for the other
points and exact for the anchor, so it lands on a data point that is optimal and never stalls beside
one that is not. Only gradients are compared, since one wild point would swamp the cost itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.elementwise import each, total
from tailsafe.kernels.jit import compiled, kernel, vectorised
from tailsafe.kernels.search import first_crossing
from tailsafe.kernels.vectors import SMALLEST_SAFE_SQUARE, dot, norm

_FURTHEST = 1e295  # Further off, a weight over the distance would lose its digits.


class Solution(NamedTuple):
    """`points[anchor] + offset`, whose cost is proved within a fraction `gap` of the least."""

    anchor: int
    offset: Floats
    gap: float


class _Forces(NamedTuple):
    """The other points' sum of weight over distance, the anchor's weight, and the nearest point."""

    stiffness: float
    held: float
    nearest: int


class _Line(NamedTuple):
    """The offsets `start + t * direction` from an anchor."""

    points: Floats
    weights: Floats
    anchor: int
    start: Floats
    direction: Floats


@compiled
def _difference(value: Any, anchor: Any, offset: Any) -> Any:
    """Compiled apart from its callers, so that the offset's digits are never rounded away."""
    return (value - anchor) - offset


@vectorised
def _forces(points: Floats, weights: Floats, anchor: int, offset: Floats, pull: Floats) -> _Forces:
    """Fill `pull` with the weighted unit vectors toward the points that differ from the anchor."""
    origin = points[anchor]
    width = len(offset)
    anchor_distance = norm(offset)
    stiffness = held = np.float64(0.0)
    nearest = anchor
    least_distance = anchor_distance
    pull[:] = 0.0
    for i in range(len(points)):
        squares = 0.0
        for j in each(width):
            squares += total(_difference(points[i, j], origin[j], offset[j]) ** 2)
        distance = np.sqrt(squares)
        if not SMALLEST_SAFE_SQUARE < squares < math.inf:
            distance = norm((points[i] - origin) - offset)
            if distance > _FURTHEST:
                distance = math.nan
        if distance <= anchor_distance * (1 + 1e-9):
            if i == anchor or _same(points[i], origin):
                held += weights[i]
                continue
            if distance < least_distance:
                nearest = i
                least_distance = distance
            if distance == 0:
                continue
        strength = weights[i] / distance
        stiffness += strength
        for j in each(width):
            pull[j] += strength * _difference(points[i, j], origin[j], offset[j])
    return _Forces(stiffness, held, nearest)


@compiled
def _same(a: Floats, b: Floats) -> bool:
    for j in range(len(a)):
        if a[j] != b[j]:
            return False
    return True


@compiled
def _slope(t: float, line: _Line) -> float:
    """The cost's derivative along the line."""
    offset = line.start + t * line.direction
    pull = np.empty(len(offset))
    held = _forces(line.points, line.weights, line.anchor, offset, pull).held
    distance = norm(offset)
    outward = dot(offset, line.direction) / distance if distance else 1.0
    return held * outward - dot(pull, line.direction)


@compiled
def _best_ahead(
    points: Floats, weights: Floats, anchor: int, start: Floats, step: Floats
) -> Floats:
    """The offset with the least cost on the ray from `start` along `step`."""
    stride = norm(step)
    if stride == 0 or norm(start) == 0:
        return start.copy()
    direction = step / stride
    line = _Line(points, weights, anchor, start, direction)
    return start + first_crossing(_slope, line, 0.0, stride, 1e-6) * direction


@compiled
def _gap(pull: Floats, held: float, offset: Floats, spare: Floats) -> float:
    """A bound on the relative excess cost, or NaN if a distance is unusable.

    With subgradient `g` at `y` and optimum `y*`, the excess cost is at most `|g| |y - y*|`, and
    `|y - y*|` is at most the two costs added. So the relative gap is at most `2 |g|`.
    """
    distance = norm(offset)
    if distance == 0:  # The anchor can then pull in whichever direction cancels the most.
        return 2 * max(norm(pull) - held, 0.0)
    for j in each(len(pull)):
        spare[j] = pull[j] - held * (offset[j] / distance)
    return 2 * norm(spare)


@compiled
def _is_optimal(points: Floats, weights: Floats, candidate: int, spare: Floats) -> bool:
    """Whether a data point's own weight outweighs the pull of all the others."""
    held = _forces(points, weights, candidate, np.zeros(len(spare)), spare).held
    return norm(spare) <= held


@compiled
def _step(offset: Floats, pull: Floats, forces: _Forces, overshoot: float, spare: Floats) -> None:
    """Move the offset, in place: to the others' weighted mean, and then back toward the anchor."""
    if forces.stiffness == 0:
        offset[:] = 0.0
        return
    for j in each(len(offset)):
        spare[j] = offset[j] + pull[j] / forces.stiffness
    shrink = max(1 - forces.held / (forces.stiffness * norm(spare)), 0.0)
    if not shrink > 0.5:  # So near the anchor, the cost is too far from round to overshoot.
        overshoot = 0.0
    for j in each(len(offset)):
        target = shrink * spare[j]
        offset[j] = target + overshoot * (target - offset[j])


@kernel(lambda points, *_: 300 * len(points) + points.size / 10)
def euclidean_median(
    points: Floats, weights: Floats, start: Solution, tol: float, max_iter: int
) -> Solution:
    """Weights are positive and sum to 1. The gap is NaN if a distance is NaN or too large.

    The offset of the `start` is overwritten.
    """
    n, width = points.shape
    anchor = start.anchor
    offset = start.offset
    milestone = np.zeros(width)  # The offset before the last line search.
    pull = np.empty(width)
    spare = np.empty(width)
    gap = math.inf
    slow_steps = 0
    # In a round cloud of `m` dimensions, a plain step falls short by a fraction `1 / m`.
    overshoot = 1 / max(min(width, n - 1) - 1, 3)
    for iteration in range(max_iter + 1):
        forces = _forces(points, weights, anchor, offset, pull)
        distance = norm(offset)
        previous_gap = gap
        gap = _gap(pull, forces.held, offset, spare)
        if math.isnan(gap):
            break
        if gap <= tol and distance > 0:
            is_near = forces.nearest != anchor or forces.stiffness * distance <= 4 * forces.held
            if is_near and _is_optimal(points, weights, forces.nearest, spare):
                return Solution(forces.nearest, np.zeros(width), 0.0)
        if gap <= tol or iteration == max_iter:
            break
        is_converging = distance > 0 and gap < previous_gap / 2
        _step(offset, pull, forces, overshoot if is_converging else 0.0, spare)
        if forces.nearest != anchor and norm(offset) > 0:
            shift = points[anchor] - points[forces.nearest]
            anchor = forces.nearest
            offset = offset + shift
            milestone = milestone + shift
            if norm(offset) < 1e-9 * norm(shift):
                offset[:] = 0.0
        # At most one direction converges slowly, and the recent steps point along it.
        if gap > previous_gap / 2:
            slow_steps += 1
        if slow_steps == 2:
            ahead = _best_ahead(points, weights, anchor, offset, offset - milestone)
            milestone = offset
            offset = ahead
            slow_steps = 0
    return Solution(anchor, offset, gap)
