"""Two arms under a moment bound: one supermartingale over both. Proved in docs/proofs.md.

The wealth at a pair of means is a weighted sum of products of each arm's wealth. It rises with the
control's mean and falls with the treatment's, so one evaluation rejects a whole quadrant of pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.catoni import Bound, Mixture, Player, nearest_rejected, priced, psi_sum
from tailsafe.kernels.elementwise import each, total
from tailsafe.kernels.jit import compiled, kernel, vectorised
from tailsafe.kernels.summaries import Ragged, size_of, summary_at

_STEPS = 400  # Of the walk along the frontier; it widens the interval by under 1%.
_LARGEST_LOG_WEALTH = 300.0  # Of one arm, so that the product of two cannot overflow.


class JointBets(NamedTuple):
    """Each arm's rates, ending in 0, and a weight for each pair of them."""

    control: Floats
    treatment: Floats
    weights: Floats


class BoundedArm(NamedTuple):
    """One summary, the bound on its values, and the estimate of their mean."""

    summary: Ragged
    bound: Bound
    estimate: float


class ProvedSide(NamedTuple):
    """What betting on one sign of the difference shows.

    For a high difference, that is its lower limit, the upper limit of the control's mean, and the
    least wealth over all pairs of equal means. For a low one, it is the mirror image.
    """

    difference_limit: float
    control_limit: float
    wealth_at_zero: float


class _Game(NamedTuple):
    """Both arms' bets. Its means are multiplied by `up`, which makes either side the lower one."""

    control: Player
    treatment: Player
    weights: Floats
    up: float


@compiled
def _player(arm: BoundedArm, direction: float, rates: Floats, weights_alone: Floats) -> Player:
    bets = priced(Mixture(rates, np.log(weights_alone)), arm.bound)
    return Player(summary_at(arm.summary, 0), direction / arm.bound.spread, bets)


@compiled
def _wealths(player: Player, mean: float) -> Floats:
    """The wealth at each rate. At the last, which is 0, it is 1."""
    summary, unit, bets = player
    wealths = np.ones(len(bets.rates))
    for j in range(len(wealths) - 1):
        gain = psi_sum(summary, mean, bets.rates[j] * unit)
        log_wealth = gain - size_of(summary) * bets.costs[j]
        wealths[j] = np.exp(min(log_wealth, _LARGEST_LOG_WEALTH))
    return wealths


@vectorised
def _joint_wealth(control: Floats, weights: Floats, treatment: Floats) -> float:
    wealth = 0.0
    for j in range(len(control)):
        for k in each(len(treatment)):
            wealth += total(control[j] * weights[j, k] * treatment[k])
    return wealth


@compiled
def _confine(player: Player, estimate: float, threshold: float) -> float:
    """The limit on one arm's mean that the bets on that arm alone give."""
    step = -1 / (player.unit * np.sqrt(size_of(player.summary)))
    return nearest_rejected(player, threshold, estimate, step)


@compiled
def _walk_frontier(
    game: _Game,
    estimates: tuple[float, float],
    limits: tuple[float, float],
    step: float,
    threshold: float,
) -> float:
    """The least difference among the pairs of means that the wealth does not reject.

    Throughout, every pair with a control mean from `p` up and a treatment mean up to `q` is
    rejected. Each step raises `q` if that stays true, and otherwise raises `p`.
    """
    control_estimate, treatment_estimate = estimates
    control_limit, q = limits
    p = control_estimate - (treatment_estimate - q)
    least = treatment_estimate - control_estimate
    needed = np.exp(min(threshold, 700.0))
    control_wealths = _wealths(game.control, game.up * p)
    treatment_wealths = _wealths(game.treatment, game.up * (q + step))
    for _ in range(2 * _STEPS + 2):
        if p >= control_limit or q - control_limit >= least:
            break
        if _joint_wealth(control_wealths, game.weights, treatment_wealths) >= needed:
            q += step
            treatment_wealths = _wealths(game.treatment, game.up * (q + step))
        else:
            p += step
            least = min(least, q - min(p, control_limit))
            control_wealths = _wealths(game.control, game.up * p)
    if p < control_limit:
        least = min(least, q - control_limit)
    return least


@compiled
def _least_wealth_at_equal_means(game: _Game, lowest: float, highest: float) -> float:
    """A lower bound, from the worst corner of each cell of a grid that covers the whole line."""
    edges = np.linspace(lowest, highest, 3 * _STEPS)
    edges[0] = -math.inf
    edges[-1] = math.inf
    least = math.inf
    for i in range(len(edges) - 1):
        control_wealths = _wealths(game.control, game.up * edges[i])
        treatment_wealths = _wealths(game.treatment, game.up * edges[i + 1])
        least = min(least, _joint_wealth(control_wealths, game.weights, treatment_wealths))
    return least


@kernel(lambda control, treatment, bets, *_: 200 * _STEPS * len(bets.control))
def proved_side(
    control: BoundedArm, treatment: BoundedArm, bets: JointBets, threshold: float, up: float
) -> ProvedSide:
    """Bet that the difference is high (`up = 1`) or low (`up = -1`)."""
    game = _Game(
        _player(control, -up, bets.control, bets.weights[:, -1].copy()),
        _player(treatment, up, bets.treatment, bets.weights[-1].copy()),
        bets.weights,
        up,
    )
    control_limit = _confine(game.control, control.estimate, threshold)
    treatment_limit = _confine(game.treatment, treatment.estimate, threshold)
    span = up * (control_limit - control.estimate) + up * (treatment.estimate - treatment_limit)
    if not span < math.inf:
        return ProvedSide(-up * math.inf, control_limit, 0.0)
    estimates = (up * control.estimate, up * treatment.estimate)
    limits = (up * control_limit, up * treatment_limit)
    least = _walk_frontier(game, estimates, limits, span / _STEPS, threshold)
    wealth = _least_wealth_at_equal_means(game, min(estimates) - span, max(estimates) + span)
    return ProvedSide(up * least, control_limit, wealth)
