"""The default mean under a moment bound: Catoni's supermartingale, read from a summary.

Proved in docs/proofs.md. Rates are in units of `1 / spread`, where `spread**power` is the bound.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from tailsafe.core.jit import compiled, vectorised
from tailsafe.core.search import first_crossing
from tailsafe.core.summary import Arrays, row
from tailsafe.core.sums import Sums, middle_of, moments, transformed
from tailsafe.core.types import Floats

_KNEE = math.sqrt(2)
PSI_MAX = 2 * _KNEE / 3
_N_RATES = 48  # Each rate suits twice the sample size of the one before, up to about 1e15.


class Bound(NamedTuple):
    """The assumption `E|x - mean|**power <= spread**power`, and the constant that goes with it."""

    power: float
    spread: float
    curvature: float


class Bets(NamedTuple):
    """A mixture: each rate, its log weight, and what each value costs it."""

    rates: Floats
    log_weights: Floats
    costs: Floats


@functools.cache
def curvature(power: float) -> float:
    """An upper bound on the least `C` with `exp(psi(u)) <= 1 + u + C * |u|**power` for all `u`."""
    if power == 2:
        return 0.5
    # Between the knees: the excess over u**2 has slope below 1, so a cell's width covers its gap.
    edges, width = np.linspace(-_KNEE, _KNEE, 40_001, retstep=True)
    u = (edges[1:] + edges[:-1]) / 2
    excess = (np.expm1(u - u**3 / 6) - u) / u**2 + width
    between = np.max(excess * (np.abs(u) + width / 2) ** (2 - power))
    # Above the upper knee the ratio is smaller. Below the lower one it has this single peak.
    gap = -math.expm1(-PSI_MAX)
    peak = max(_KNEE, power * gap / (power - 1))
    return max(float(between), (peak - gap) / peak**power * (1 + 1e-12))


def threshold(side_delta: float, outliers: int) -> float:
    """The log wealth that rejects a mean. A corrupt value adds at most `2 * PSI_MAX` to it."""
    return -math.log(side_delta) + 2 * PSI_MAX * outliers


@compiled
def one_look_rate(n: float, level: float, bound: Bound) -> float:
    if bound.power == 2 and n > 2 * level + 1:
        return math.sqrt(2 * level * (n - 2 * level)) / n
    rate: float = (level / (n * (bound.power - 1) * bound.curvature)) ** (1 / bound.power)
    return min(rate, 1.0)


@compiled
def priced(rates: Floats, log_weights: Floats, bound: Bound) -> Bets:
    costs = np.empty(len(rates))
    for j in range(len(rates)):
        costs[j] = math.log1p(bound.curvature * rates[j] ** bound.power)
    return Bets(rates, log_weights, costs)


def anytime_mixture(level: float, bound: Bound, horizon: int | None) -> tuple[Floats, Floats]:
    """Rates and log weights, fixed before any data. Tuned for 1e3 to 1e6 values, or a horizon."""
    steps = np.arange(_N_RATES)
    if horizon is None:
        weights = 1 / (np.abs(steps - 8) + 6) ** 2
    else:
        best = bound.power * math.log2(_KNEE / one_look_rate(float(horizon), level, bound))
        weights = 1 / (np.abs(steps - best) + 2) ** 2
    return _KNEE * 2.0 ** (-steps / bound.power), np.log(weights / weights.sum())


@compiled
def _psi(u: float) -> float:
    u = min(max(u, -_KNEE), _KNEE)
    return u - u * u * u * (1 / 6)


@vectorised
def psi_sum(extremes: Floats, bulk: Sums, mean: float, rate: float) -> float:
    """A lower bound on `sum(psi(rate * (x - mean)))`, exact while the bulk is between the knees."""
    total = 0.0
    for i in range(len(extremes)):
        total += _psi(_scaled_gap(extremes[i], mean, rate))
    return total + _bulk_psi_sum(extremes, bulk, mean, rate) if bulk.n else total


@compiled
def _scaled_gap(value: float, mean: float, rate: float) -> float:
    """Compiled apart from `psi_sum`, so that the subtraction always comes first."""
    return rate * (value - mean)


@compiled
def _bulk_psi_sum(extremes: Floats, bulk: Sums, mean: float, rate: float) -> float:
    half = len(extremes) // 2
    least = _scaled_gap(extremes[half - 1] if rate > 0 else extremes[half], mean, rate)
    monotone = bulk.n * _psi(least)
    if least < -_KNEE:
        return monotone
    # Past the upper knee the cubic lies below psi, which is the safe side.
    first, _, third = transformed(bulk, rate * bulk.scale, _scaled_gap(bulk.pivot, mean, rate))
    cubic = first - third / 6
    return cubic if monotone < cubic < math.inf else monotone


@compiled
def log_add(a: float, b: float) -> float:
    larger, gap = max(a, b), abs(a - b)
    return larger + math.log1p(math.exp(-gap)) if gap < 40 else larger


@compiled
def _excess_wealth(mean: float, game: tuple[Floats, Sums, float, Bets, float]) -> float:
    extremes, bulk, unit, bets, level = game
    n, total = len(extremes) + bulk.n, -math.inf
    for j in range(len(bets.rates)):
        gain = psi_sum(extremes, bulk, mean, bets.rates[j] * unit)
        total = log_add(total, bets.log_weights[j] + gain - n * bets.costs[j])
    return total - level


@compiled
def nearest_rejected(
    extremes: Floats, bulk: Sums, start: float, step: float, unit: float, bets: Bets, level: float
) -> float:
    """The mean nearest `start`, on the side of `step`, whose wealth was seen to reach `level`.

    `unit` is `1 / spread` to bet that the values lie above the mean, and its negative for below.
    """
    game = (extremes, bulk, unit, bets, level)
    if _excess_wealth(step * math.inf, game) < 0:
        return step * math.inf
    return first_crossing(_excess_wealth, game, start, step, 1e-12)


@compiled
def catoni_intervals(
    summaries: Arrays, bound: Bound, level: float, rates: Floats, log_weights: Floats
) -> Floats:
    """Rows of estimates, lower limits and upper limits. With no `rates`, for a single look."""
    out = np.empty((3, len(summaries[0])))
    mixture = priced(rates, log_weights, bound)
    for i in range(out.shape[1]):
        extremes, bulk = row(summaries, i)
        n = len(extremes) + bulk.n
        out[0, i], out[1, i], out[2, i] = math.nan, -math.inf, math.inf
        if n == 0:
            continue
        rate, zero = np.full(1, one_look_rate(n, level, bound)), np.zeros(1)
        step, unit = max(bound.spread * (level / (n * rate[0])), 5e-324), 1 / bound.spread
        # With no cost, log wealth is the psi sum itself, and the estimate is where it reaches 0.
        start = bulk.pivot if bulk.n else middle_of(extremes)
        side = 1.0 if psi_sum(extremes, bulk, start, rate[0] * unit) > 0 else -1.0
        free = Bets(rate, zero, zero)
        root = nearest_rejected(extremes, bulk, start, side * step, -side * unit, free, 0.0)
        estimate = min(max(root, extremes[0]), extremes[-1])
        bets = mixture if len(rates) else priced(rate, zero, bound)
        out[0, i] = estimate
        out[1, i] = nearest_rejected(extremes, bulk, estimate, -step, unit, bets, level)
        out[2, i] = nearest_rejected(extremes, bulk, estimate, step, -unit, bets, level)
    return out


@compiled
def first_refutation(summaries: Arrays, bound: Bound, outliers: int) -> tuple[int, float]:
    """The first summary too spread out for the bound, or -1, and its trimmed standard deviation.

    Under the bound this fires with probability below 2e-7, even when looking continuously.
    """
    for i in range(len(summaries[0])):
        extremes, bulk = row(summaries, i)
        n = len(extremes) + bulk.n
        for j in (4, 8, 16, 32, 64):
            drop = j - 1 + outliers
            if len(extremes) < 2 * drop + 2:
                break
            rest = moments(extremes[drop : len(extremes) - drop], bulk, -math.inf, math.inf)
            cutoff = (math.exp(1 + 25 / j) * n / j) ** (1 / bound.power)
            if rest.std / bound.spread * math.sqrt((rest.n - 1) / j) > cutoff:
                return i, rest.std
    return -1, 0.0
