"""The mean under a moment bound: Catoni's supermartingale, read from a summary.

Proved in docs/proofs.md. Rates are in units of `1 / spread`, where `spread**power` is the bound.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.elementwise import clip, each, total
from tailsafe.kernels.jit import compiled, kernel, vectorised
from tailsafe.kernels.limits import Limits
from tailsafe.kernels.search import first_crossing
from tailsafe.kernels.summaries import Ragged, Summary, size_of, summary_at
from tailsafe.kernels.sums import clamp, median_of_sorted, moments, transformed

KNEE = math.sqrt(2)  # The influence function psi is a cubic up to here, and flat beyond.
PSI_MAX = 2 * KNEE / 3
_SMALLEST_FLOAT = 5e-324


class Bound(NamedTuple):
    """The assumption `E|x - mean|**power <= spread**power`, and the constant that goes with it."""

    power: float
    spread: float
    curvature: float


class Mixture(NamedTuple):
    """Rates to bet at, and the logarithms of their weights."""

    rates: Floats
    log_weights: Floats


class Bets(NamedTuple):
    """A mixture, with what each value costs at each rate."""

    rates: Floats
    log_weights: Floats
    costs: Floats


class Player(NamedTuple):
    """Bets on one summary. `unit` is `1 / spread` to bet that its values lie above a mean, and the
    negative of that to bet that they lie below."""

    summary: Summary
    unit: float
    bets: Bets


@compiled
def one_look_rate(n: float, threshold: float, bound: Bound) -> float:
    """The rate that gives `n` values the narrowest interval."""
    if bound.power == 2 and n > 2 * threshold + 1:
        return float(np.sqrt(2 * threshold * (n - 2 * threshold)) / n)
    rate: float = (threshold / (n * (bound.power - 1) * bound.curvature)) ** (1 / bound.power)
    return min(rate, 1.0)


@compiled
def priced(mixture: Mixture, bound: Bound) -> Bets:
    costs = np.empty(len(mixture.rates))
    for j in range(len(costs)):
        costs[j] = np.log1p(bound.curvature * mixture.rates[j] ** bound.power)
    return Bets(mixture.rates, mixture.log_weights, costs)


@compiled
def _psi(u: Any) -> Any:
    u = clip(u, -KNEE, KNEE)
    return u - u * u * u * (1 / 6)


@vectorised
def psi_sum(summary: Summary, mean: float, rate: float) -> float:
    """A lower bound on `sum(psi(rate * (x - mean)))`, exact while the bulk is between the knees."""
    extremes = summary.extremes
    gain = 0.0
    for i in each(len(extremes)):
        gain += total(_psi(_scaled_gap(extremes[i], mean, rate)))
    if summary.bulk.n > 0:
        gain += _bulk_psi_sum(summary, mean, rate)
    return gain


@compiled
def _scaled_gap(value: Any, mean: float, rate: float) -> Any:
    """Compiled apart from `psi_sum`, so that the subtraction always comes first."""
    return rate * (value - mean)


@compiled
def _bulk_psi_sum(summary: Summary, mean: float, rate: float) -> float:
    extremes, bulk = summary
    half = len(extremes) // 2
    worst_value = extremes[half - 1] if rate > 0 else extremes[half]
    least = _scaled_gap(worst_value, mean, rate)
    all_at_worst: float = bulk.n * _psi(least)
    if least < -KNEE:
        return all_at_worst
    # Past the upper knee the cubic lies below psi, which is the safe side.
    first, _, third = transformed(bulk, rate * bulk.scale, _scaled_gap(bulk.pivot, mean, rate))
    cubic = first - third / 6
    if all_at_worst < cubic < math.inf:
        return cubic
    return all_at_worst


@compiled
def log_add(a: float, b: float) -> float:
    """`log(exp(a) + exp(b))`, with no overflow."""
    larger = max(a, b)
    gap = abs(a - b)
    if gap < 40:  # Beyond this, the smaller term is lost in rounding.
        larger += np.log1p(np.exp(-gap))
    return larger


@compiled
def _excess_wealth(mean: float, game: tuple[Player, float]) -> float:
    (summary, unit, bets), threshold = game
    n = size_of(summary)
    log_wealth = -math.inf
    for j in range(len(bets.rates)):
        gain = psi_sum(summary, mean, bets.rates[j] * unit)
        log_wealth = log_add(log_wealth, bets.log_weights[j] + gain - n * bets.costs[j])
    return log_wealth - threshold


@compiled
def nearest_rejected(player: Player, threshold: float, start: float, step: float) -> float:
    """The mean nearest `start`, on the side of `step`, whose log wealth reaches `threshold`."""
    game = (player, threshold)
    furthest = step * math.inf
    if _excess_wealth(furthest, game) < 0:
        return furthest
    return first_crossing(_excess_wealth, game, start, step, 1e-12)


@compiled
def _estimate(summary: Summary, single: Mixture, unit: float, step: float) -> float:
    """Where the sum of psi is 0. With no costs, that sum is the log wealth itself."""
    extremes, bulk = summary
    free = Bets(single.rates, single.log_weights, np.zeros(1))
    start = bulk.pivot if bulk.n else median_of_sorted(extremes)
    side = 1.0 if psi_sum(summary, start, single.rates[0] * unit) > 0 else -1.0
    root = nearest_rejected(Player(summary, -side * unit, free), 0.0, start, side * step)
    return clamp(root, extremes[0], extremes[-1])


@kernel(lambda summaries, mixture, *_: 1000 * (len(mixture.rates) + 2) * len(summaries.bulks))
def catoni_intervals(
    summaries: Ragged, mixture: Mixture, bound: Bound, threshold: float, out: Limits
) -> None:
    """Fill in `out`, whose intervals start unbounded. An empty mixture means a single look."""
    anytime_bets = priced(mixture, bound)
    unit = 1 / bound.spread
    for i in range(len(out.estimate)):
        summary = summary_at(summaries, i)
        n = size_of(summary)
        if n == 0:
            continue
        rate = one_look_rate(n, threshold, bound)
        single = Mixture(np.full(1, rate), np.zeros(1))
        bets = anytime_bets if len(mixture.rates) else priced(single, bound)
        step = max(bound.spread * (threshold / (n * rate)), _SMALLEST_FLOAT)
        estimate = _estimate(summary, single, unit, step)
        out.estimate[i] = estimate
        out.low[i] = nearest_rejected(Player(summary, unit, bets), threshold, estimate, -step)
        out.high[i] = nearest_rejected(Player(summary, -unit, bets), threshold, estimate, step)


@kernel(lambda summaries, *_: 200 * len(summaries.bulks))
def refuting_spread(summaries: Ragged, bound: Bound, outliers: int) -> float:
    """The trimmed standard deviation of the first summary too spread out for the bound, or 0.

    Under the bound this fires with probability below 2e-7, even when looking continuously.
    """
    for i in range(len(summaries.bulks)):
        summary = summary_at(summaries, i)
        extremes, bulk = summary
        for depth in (4, 8, 16, 32, 64):
            dropped = depth - 1 + outliers
            if len(extremes) < 2 * dropped + 2:
                break
            rest = moments(extremes[dropped : len(extremes) - dropped], bulk)
            cutoff = (np.exp(1 + 25 / depth) * size_of(summary) / depth) ** (1 / bound.power)
            if rest.std / bound.spread * np.sqrt((rest.n - 1) / depth) > cutoff:
                return rest.std
    return 0.0
