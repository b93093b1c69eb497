"""Two arms with no assumption given: one clip level for both, and the wider of two limits."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import (
    Window,
    count_differing,
    find_window,
    pulled_in,
    quantile_at,
    reach,
    side_moments,
)
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.limits import Limits
from tailsafe.kernels.summaries import Ragged, Summary, pooled, size_of, summary_at
from tailsafe.kernels.sums import Moments, clipped_moments, scale_for

_TAIL = 32  # How many of the most extreme pooled values are traced to their arms.


class ArmWeights(NamedTuple):
    """The tuned part of the test.

    Attributes:
        skew: What the arms' own skew counts for in a limit that it points toward.
        balanced_skew: The same for arms of one size, whose skews cancel if they are alike.
        unlike_skew: The same for arms whose tails differ.
        unseen: The skew allowed to an arm that has shown no tail, in pooled skews over its size.
        tail_level: The chance of finding that like tails differ.
    """

    skew: float
    balanced_skew: float
    unlike_skew: float
    unseen: float
    tail_level: float


class ArmRules(NamedTuple):
    """An arm has shown a tail once `fewest_differing` values differ from its most common one."""

    kept: int
    budget: float
    outliers: int
    fewest_differing: int
    weights: ArmWeights


class Spread(NamedTuple):
    """A standard error, and a skew as `reach` takes it."""

    error: float
    skew: float


class Side(NamedTuple):
    """One limit of the difference. It lies as far from `start` as either spread says.

    `own` is from each arm's own moments. `pooled` is what dealing the values out again would give,
    and protects a small arm that has not yet met its tail.
    """

    start: float
    own: Spread
    pooled: Spread


class _Allowances(NamedTuple):
    """The weight of the arms' own skew, what each arm's unseen values count for, and how many
    rows are worth one independent one."""

    skew: float
    unseen_in_a: float
    unseen_in_b: float
    inflation: float


class Contrast(NamedTuple):
    """The clipped difference, the clipped mean of the control, and both sides."""

    difference: float
    control_mean: float
    low: Side
    high: Side


class Evidence(NamedTuple):
    """For each pair of arms, the quantiles that put the lower and the upper limit at 0."""

    higher: Floats
    lower: Floats


@compiled
def contrast_of(
    control: Summary, treatment: Summary, rules: ArmRules, inflation: float
) -> Contrast:
    both = pooled(control, treatment, rules.kept)
    window = find_window(both, rules.budget, rules.outliers)
    control_mean = _clipped(pulled_in(control, rules.outliers), window).mean
    treatment_mean = _clipped(pulled_in(treatment, rules.outliers), window).mean
    difference = treatment_mean - control_mean
    allowances = _Allowances(
        _skew_weight(both, treatment, window, difference, rules.weights),
        _unseen_weight(control, rules),
        _unseen_weight(treatment, rules),
        inflation,
    )
    low = _side(
        side_moments(control, window, 1, rules.outliers),
        side_moments(treatment, window, -1, rules.outliers),
        difference,
        -1,
        allowances,
    )
    high = _side(
        side_moments(control, window, -1, rules.outliers),
        side_moments(treatment, window, 1, rules.outliers),
        difference,
        1,
        allowances,
    )
    return Contrast(difference, control_mean, low, high)


@compiled
def _clipped(summary: Summary, window: Window) -> Moments:
    return clipped_moments(summary.extremes, summary.bulk, window.floor, window.ceiling)


@compiled
def _side(a: Moments, b: Moments, difference: float, side: int, allowances: _Allowances) -> Side:
    """The upper (`side = 1`) or lower (`side = -1`) limit of the mean of `b` less that of `a`."""
    if min(a.n, b.n) < 2:
        return Side(difference, Spread(math.inf, 0.0), Spread(math.inf, 0.0))
    start = side * max(side * (b.mean - a.mean), side * difference)
    unit = scale_for(a.std, b.std)
    variance_a = (a.std / unit) ** 2
    variance_b = (b.std / unit) ** 2
    variance = variance_a / a.n + variance_b / b.n
    if variance == 0:  # Each arm is one value, and might yet show the other's.
        unseen = abs(difference) * max(allowances.unseen_in_a / a.n, allowances.unseen_in_b / b.n)
        return Side(start, Spread(0.0, unseen), Spread(0.0, 0.0))

    squares_a = (a.n - 1) * variance_a
    squares_b = (b.n - 1) * variance_b
    squares = squares_a + squares_b
    pooled_variance = squares / (a.n + b.n - 2) * (1 / a.n + 1 / b.n)
    pooled_skew = side * (a.skew * (squares_a / squares) + b.skew * (squares_b / squares))
    pooled = Spread(np.sqrt(pooled_variance) * unit, pooled_skew * (1 / a.n - 1 / b.n) / 3)

    skew_a = a.skew * (variance_a / a.n**2 / variance)
    skew_b = b.skew * (variance_b / b.n**2 / variance)
    skew = side * (skew_b - skew_a)
    if skew > 0:
        skew *= allowances.skew
    # Unseen values lie the way that the seen ones lean.
    if pooled_skew > 0 and allowances.unseen_in_b > 0:
        skew = max(skew, pooled_skew * (allowances.unseen_in_b / b.n))
    if pooled_skew < 0 and allowances.unseen_in_a > 0:
        skew = max(skew, -pooled_skew * (allowances.unseen_in_a / a.n))
    own = Spread(np.sqrt(variance) * unit, skew)
    return Side(
        start, _inflated(own, allowances.inflation), _inflated(pooled, allowances.inflation)
    )


@compiled
def _inflated(spread: Spread, inflation: float) -> Spread:
    return Spread(spread.error * np.sqrt(inflation), spread.skew * inflation)


@compiled
def reach_of(quantile: float, limit: Side) -> float:
    own = reach(quantile, limit.own.error, limit.own.skew)
    return max(own, reach(quantile, limit.pooled.error, limit.pooled.skew))


@compiled
def quantile_of(distance: float, limit: Side) -> float:
    """The quantile at which `reach_of` equals the distance."""
    own = quantile_at(distance, limit.own.error, limit.own.skew)
    pooled = quantile_at(distance, limit.pooled.error, limit.pooled.skew)
    return own if abs(own) < abs(pooled) else pooled


@compiled
def _unseen_weight(arm: Summary, rules: ArmRules) -> float:
    has_tail = count_differing(pulled_in(arm, rules.outliers)) >= rules.fewest_differing
    return 0.0 if has_tail else rules.weights.unseen


@compiled
def _skew_weight(
    both: Summary, treatment: Summary, window: Window, difference: float, weights: ArmWeights
) -> float:
    share = size_of(treatment) / size_of(both)
    long_side = 1 if _clipped(both, window).skew >= 0 else -1
    level = weights.tail_level
    long_excess = _tail_excess(both.extremes, treatment.extremes, share, long_side, level)
    short_excess = _tail_excess(both.extremes, treatment.extremes, share, -long_side, level)
    # The short tail is uneven after any shift, so it counts only if it points against the estimate.
    if long_excess != 0 or long_side * short_excess * difference > 0:
        return weights.unlike_skew
    imbalance = abs(1 - 2 * share) / (share**2 + (1 - share) ** 2)
    return max(weights.balanced_skew, weights.skew * imbalance)


@compiled
def _tail_excess(both: Floats, arm: Floats, share: float, side: int, level: float) -> int:
    """1 or -1 if too many or too few of the most extreme values are the arm's, ties aside, or 0."""
    depth = min(_TAIL, len(both) // 4)
    edge = _outward(both, depth, side)
    in_tail = own = 0
    for rank in range(depth):
        if _outward(both, rank, side) > edge:
            in_tail += 1
        if rank < len(arm) and _outward(arm, rank, side) > edge:
            own += 1
    # Both tails of the binomial distribution, at `own`.
    chance = (1 - share) ** in_tail
    at_most = 0.0
    at_least = 1.0
    for successes in range(own + 1):
        at_least = 1 - at_most
        at_most += chance
        chance *= (in_tail - successes) / (successes + 1) * share / (1 - share)
    if 2 * at_least < level:
        return 1
    if 2 * at_most < level:
        return -1
    return 0


@compiled
def _outward(extremes: Floats, rank: int, side: int) -> float:
    """The value `rank` places in from one end, signed so that further out is larger."""
    value: float = extremes[-1 - rank] if side > 0 else -extremes[rank]
    return value


@kernel(lambda control, *_: 4000 * len(control.bulks))
def differences(
    control: Ragged,
    treatment: Ragged,
    quantiles: Floats,
    inflations: Floats,
    rules: ArmRules,
    out: Limits,
    evidence: Evidence,
) -> None:
    """Fill in `out` and `evidence` for each pair of summaries with its quantile and inflation."""
    for i in range(len(quantiles)):
        difference, _, low, high = contrast_of(
            summary_at(control, i), summary_at(treatment, i), rules, inflations[i]
        )
        out.estimate[i] = difference
        out.low[i] = low.start - reach_of(quantiles[i], low)
        out.high[i] = high.start + reach_of(quantiles[i], high)
        evidence.higher[i] = quantile_of(low.start, low)
        evidence.lower[i] = quantile_of(-high.start, high)


@kernel(lambda summaries: 20 * len(summaries.bulks))
def medians(summaries: Ragged) -> Floats:
    """The middle of each summary's extremes: its most common value, if few differ from that."""
    middles = np.full(len(summaries.bulks), math.nan)
    for i in range(len(middles)):
        extremes = summary_at(summaries, i).extremes
        if len(extremes):
            middles[i] = extremes[len(extremes) // 2]
    return middles
