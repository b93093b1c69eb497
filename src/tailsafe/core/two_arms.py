"""Two arms with no assumption given: one clip level for both, and a floor on the variance."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.core.absorb import BLOCK, absorb
from tailsafe.core.clipping import find_window, pulled_in, quantile_at, reach, side_moments
from tailsafe.core.jit import compiled
from tailsafe.core.search import first_crossing
from tailsafe.core.summary import Arrays, row
from tailsafe.core.sums import Moments, Sums, added, moments, scale_for
from tailsafe.core.types import Floats

Arm = tuple[Floats, Sums]

_TAIL = 32  # How many of the most extreme pooled values are traced to their arms.
_TAIL_LEVEL = 0.002  # Tuned: seldom enough that equal arms lose no power.
# Tuned, for one look and for many: the share of the allowance for skew that always applies.
LEAST_LEAN = {False: 0.25, True: 1.0}
_UNLIKE_LEAN = 1.6  # Tuned: arms whose tails differ have no shared tail to fall back on.
_LARGEST_LIFT = 1e9  # A limit beyond this is unbounded.


class Rules(NamedTuple):
    kept: int
    budget: float
    outliers: int
    least_lean: float


class Side(NamedTuple):
    """One limit of the difference: where it starts, its standard error, and its `lean`."""

    start: float
    error: float
    lean: float


@compiled
def _contrast(control: Arm, treatment: Arm, rules: Rules) -> tuple[float, float, Side, Side]:
    """The clipped difference, the clipped control mean, and the lower and upper sides."""
    (a, a_bulk), (b, b_bulk) = control, treatment
    pooled = np.empty(min(len(a) + len(b), 2 * rules.kept))
    for i in range(len(a)):
        pooled[i] = a[i]
    _, bulk, _ = absorb(pooled, len(a), a_bulk, b, np.empty(BLOCK + 1))
    window = find_window(pooled, added(bulk, b_bulk), rules.budget, rules.outliers)
    base = moments(pulled_in(a, rules.outliers), a_bulk, window.floor, window.ceiling).mean
    estimate = (
        moments(pulled_in(b, rules.outliers), b_bulk, window.floor, window.ceiling).mean - base
    )
    share = (len(b) + b_bulk.n) / (len(a) + a_bulk.n + len(b) + b_bulk.n)
    skew = 1 if moments(pooled, added(bulk, b_bulk), window.floor, window.ceiling).lean >= 0 else -1
    # The short tail is uneven after any shift, so it counts only if it points against the estimate.
    short_tail = _tail_excess(pooled, b, share, -skew)
    tails_differ = _tail_excess(pooled, b, share, skew) != 0 or skew * short_tail * estimate > 0
    sides = [
        _side(
            side_moments(a, a_bulk, window, -side, rules.outliers),
            side_moments(b, b_bulk, window, side, rules.outliers),
            estimate,
            side,
            _UNLIKE_LEAN if tails_differ else rules.least_lean,
        )
        for side in (-1, 1)
    ]
    return estimate, base, sides[0], sides[1]


@compiled
def _side(a: Moments, b: Moments, estimate: float, side: int, least_lean: float) -> Side:
    if min(a.n, b.n) < 2:
        return Side(estimate, math.inf, 0.0)
    unit = scale_for(a.std, b.std)
    var_a, var_b = (a.std / unit) ** 2, (b.std / unit) ** 2
    # A small arm that has not yet met its tail understates its variance; the pooled one cannot.
    pooled = ((a.n - 1) * var_a + (b.n - 1) * var_b) / (a.n + b.n - 2)
    variance = max(var_a / a.n + var_b / b.n, pooled * (1 / a.n + 1 / b.n))
    if variance == 0:
        return Side(estimate, 0.0, 0.0)
    lean = side * (b.lean * (var_b / b.n**2 / variance) - a.lean * (var_a / a.n**2 / variance))
    # Between like arms of like size the skews cancel, and leaning on their noise costs power.
    lean *= max(least_lean, abs(a.n**2 - b.n**2) / (a.n**2 + b.n**2))
    return Side(
        side * max(side * (b.mean - a.mean), side * estimate), math.sqrt(variance) * unit, lean
    )


@compiled
def _tail_excess(pooled: Floats, arm: Floats, share: float, side: int) -> int:
    """1 or -1 if too many or too few of the most extreme values are the arm's, ties aside, or 0."""
    depth = min(_TAIL, len(pooled) // 4)
    edge = side * (pooled[-1 - depth] if side > 0 else pooled[depth])
    total = own = 0
    for i in range(depth):
        total += side * (pooled[-1 - i] if side > 0 else pooled[i]) > edge
        own += i < len(arm) and side * (arm[-1 - i] if side > 0 else arm[i]) > edge
    chance, at_most, at_least = (1 - share) ** total, 0.0, 1.0
    for count in range(own + 1):
        at_most, at_least = at_most + chance, 1 - at_most
        chance *= (total - count) / (count + 1) * share / (1 - share)
    return int(2 * at_least < _TAIL_LEVEL) - int(2 * at_most < _TAIL_LEVEL)


@compiled
def differences(control: Arrays, treatment: Arrays, quantiles: Floats, rules: Rules) -> Floats:
    """Five rows: estimates, lower and upper limits, and the quantiles that put the limits at 0."""
    out = np.empty((5, len(quantiles)))
    for i in range(len(quantiles)):
        out[0, i], _, low, high = _contrast(row(control, i), row(treatment, i), rules)
        out[1, i] = low.start - reach(quantiles[i], low.error, low.lean)
        out[2, i] = high.start + reach(quantiles[i], high.error, high.lean)
        out[3, i] = quantile_at(low.start, low.error, low.lean)
        out[4, i] = quantile_at(-high.start, high.error, high.lean)
    return out


@compiled
def _rescaled(arm: Arm, factor: float) -> Arm:
    extremes, bulk = arm
    scaled = (extremes if factor >= 0 else extremes[::-1].copy()) * factor
    scale = scale_for(bulk.scale * factor, 0.0)
    ratio = bulk.scale * factor / scale
    first, second, third = bulk.first * ratio, bulk.second * ratio**2, bulk.third * ratio**3
    return scaled, Sums(bulk.n, scale, bulk.pivot * factor, first, second, third)


@compiled
def _clearance(lift: float, test: tuple[Arm, Arm, Rules, float, float, int]) -> float:
    """By how much the difference's limit excludes 0, once the control has been given this lift."""
    control, treatment, rules, quantile, sign, side = test
    if abs(lift) > _LARGEST_LIFT:
        return 0.0
    _, _, low, high = _contrast(_rescaled(control, 1 + sign * lift), treatment, rules)
    limit = high if side > 0 else low
    return -side * limit.start - reach(quantile, limit.error, limit.lean)


@compiled
def _lift_limit(
    test: tuple[Arm, Arm, Rules, float, float, int], start: float, step: float
) -> float:
    limit = first_crossing(_clearance, test, start, step, 1e-10)
    return limit if abs(limit) <= _LARGEST_LIFT else step * math.inf


@compiled
def lift_interval(control: Arrays, treatment: Arrays, quantile: float, rules: Rules) -> Floats:
    """The lifts, relative to the size of the control's mean, that the test does not reject."""
    a, b = row(control, 0), row(treatment, 0)
    difference, base, low, high = _contrast(a, b, rules)
    lift, sign = difference / abs(base), math.copysign(1.0, base)
    step = max(quantile * min(low.error, high.error) / abs(base), 1e-16)
    out = np.full(3, lift)
    for side in (-1, 1):
        out[1 + (side > 0)] = _lift_limit((a, b, rules, quantile, sign, side), lift, side * step)
    return out
