"""Two arms under a moment bound: one supermartingale over both. Proved in docs/proofs.md.

The wealth at a pair of means is a weighted sum of products of each arm's wealth. It rises with the
control's mean and falls with the treatment's, so one evaluation rejects a whole quadrant of pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.core import catoni
from tailsafe.core.catoni import Bets, Bound
from tailsafe.core.jit import compiled, vectorised
from tailsafe.core.summary import Arrays, row
from tailsafe.core.sums import Sums
from tailsafe.core.types import Floats

_ALONE = 0.03  # The weight on betting on one arm alone, which confines each arm's mean.
_STEPS = 400  # Of the walk along the frontier; it widens the interval by under 1%.


class JointBets(NamedTuple):
    """Each arm's rates, ending in 0, and a weight for each pair."""

    control: Floats
    treatment: Floats
    weights: Floats


def one_look_bets(sizes: tuple[int, int], bounds: tuple[Bound, Bound], level: float) -> JointBets:
    """Rates in inverse proportion to the sizes, so that only the difference of means matters."""
    power, largest = bounds[0].power, max(bound.spread for bound in bounds)
    shares = [bound.spread / largest / n for n, bound in zip(sizes, bounds, strict=True)]
    joint_size = sum(n * share**power for n, share in zip(sizes, shares, strict=True)) ** (
        1 / (1 - power)
    )
    joint_size = min(max(joint_size, 1.0), 1e300)
    stake = catoni.one_look_rate(joint_size, level, bounds[0]) * joint_size
    rates = [
        np.array(
            [stake * share, catoni.one_look_rate(float(n), level - math.log(_ALONE), bound), 0]
        )
        for n, share, bound in zip(sizes, shares, bounds, strict=True)
    ]
    return JointBets(
        rates[0], rates[1], np.array([[1 - 2 * _ALONE, 0, 0], [0, 0, _ALONE], [0, _ALONE, 0]])
    )


def anytime_bets(bounds: tuple[Bound, Bound], level: float, horizon: int | None) -> JointBets:
    """Every pair of rates, with most weight on the pairs that suit arms of equal size."""
    rates, log_weights = catoni.anytime_mixture(level, bounds[0], horizon and 2 * horizon)
    single, steps = np.exp(log_weights), np.arange(len(rates))
    offset = bounds[0].power * (math.log2(bounds[1].spread) - math.log2(bounds[0].spread))
    pairs = (
        single[np.minimum(steps[:, None], steps)]
        / (np.abs(steps[:, None] - steps - offset) + 1) ** 2
    )
    weights = np.zeros((len(rates) + 1, len(rates) + 1))
    weights[:-1, :-1] = (1 - 2 * _ALONE) * pairs / pairs.sum()
    weights[:-1, -1] = weights[-1, :-1] = _ALONE * single
    return JointBets(np.append(rates, 0), np.append(rates, 0), weights)


class _Player(NamedTuple):
    """One arm's bets that its values lie above a mean (`unit > 0`) or below it."""

    extremes: Floats
    bulk: Sums
    unit: float
    alone: Bets


@compiled
def _player(arm: Arrays, bound: Bound, direction: float, rates: Floats, alone: Floats) -> _Player:
    extremes, bulk = row(arm, 0)
    return _Player(
        extremes, bulk, direction / bound.spread, catoni.priced(rates, np.log(alone), bound)
    )


@compiled
def _wealths(player: _Player, mean: float) -> Floats:
    extremes, bulk, unit, bets = player
    wealths = np.ones(len(bets.rates))
    for j in range(len(wealths) - 1):
        gain = catoni.psi_sum(extremes, bulk, mean, bets.rates[j] * unit)
        wealths[j] = math.exp(min(gain - (len(extremes) + bulk.n) * bets.costs[j], 300.0))
    return wealths


@vectorised
def _joint_wealth(control: Floats, weights: Floats, treatment: Floats) -> float:
    total = 0.0
    for j in range(len(control)):
        for k in range(len(treatment)):
            total += control[j] * weights[j, k] * treatment[k]
    return total


@compiled
def _confine(player: _Player, centre: float, level: float) -> float:
    extremes, bulk, unit, bets = player
    step = -1 / (unit * math.sqrt(len(extremes) + bulk.n))
    return catoni.nearest_rejected(extremes, bulk, centre, step, unit, bets, level)


@compiled
def bound_side(
    control: Arrays,
    treatment: Arrays,
    bounds: tuple[Bound, Bound],
    centres: tuple[float, float],
    bets: JointBets,
    level: float,
    up: float,
) -> tuple[float, float, float]:
    """Bet that the difference is high (`up = 1`) or low (`up = -1`).

    Returns the difference's lower (or upper) limit, the control mean's upper (or lower) limit, and
    the least wealth over all pairs of equal means.
    """
    a = _player(control, bounds[0], -up, bets.control, bets.weights[:, -1].copy())
    b = _player(treatment, bounds[1], up, bets.treatment, bets.weights[-1].copy())
    a_limit, b_limit = _confine(a, centres[0], level), _confine(b, centres[1], level)
    # From here on, means are multiplied by `up`, which makes both sides the lower one.
    a_centre, b_centre, a_end, q = up * centres[0], up * centres[1], up * a_limit, up * b_limit
    span = (a_end - a_centre) + (b_centre - q)
    if not span < math.inf:
        return -up * math.inf, a_limit, 0.0
    step, needed = span / _STEPS, math.exp(min(level, 700.0))
    # Throughout, every pair with a control mean from p up and a treatment mean up to q is rejected.
    p, least = a_centre - (b_centre - q), b_centre - a_centre
    a_wealths, b_wealths = _wealths(a, up * p), _wealths(b, up * (q + step))
    for _ in range(2 * _STEPS + 2):
        if p >= a_end or q - a_end >= least:
            break
        if _joint_wealth(a_wealths, bets.weights, b_wealths) >= needed:
            q += step
            b_wealths = _wealths(b, up * (q + step))
        else:
            p += step
            least, a_wealths = min(least, q - min(p, a_end)), _wealths(a, up * p)
    if p < a_end:
        least = min(least, q - a_end)
    edges = np.linspace(min(a_centre, b_centre) - span, max(a_centre, b_centre) + span, 3 * _STEPS)
    edges[0], edges[-1] = -math.inf, math.inf
    wealth = math.inf
    for i in range(len(edges) - 1):
        cell = _joint_wealth(
            _wealths(a, up * edges[i]), bets.weights, _wealths(b, up * edges[i + 1])
        )
        wealth = min(wealth, cell)
    return up * least, a_limit, wealth
