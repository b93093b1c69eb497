"""Two arms under a moment bound or a range: one supermartingale over both.

The wealth at a pair of means is a weighted sum of products of each arm's wealth. It rises with the
control's mean and falls with the treatment's, so one evaluation rejects a whole quadrant of pairs.
Proved in docs/proofs.md.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.betting import Worst, log_mixture, log_wealths, worst_case
from tailsafe.kernels.catoni import Bound, Mixture, Player, priced, psi_sum
from tailsafe.kernels.elementwise import clip, each, some, total
from tailsafe.kernels.jit import compiled, kernel, vectorised
from tailsafe.kernels.search import first_crossing
from tailsafe.kernels.summaries import Ragged, size_of, summary_at
from tailsafe.kernels.sums import clamp

_STEPS = 400  # Of the walk along the frontier; it widens the interval by under 1%.
_CELLS_PER_RUN = 20  # It divides `_STEPS`.
_LARGEST_LOG_WEALTH = 300.0  # Of one arm, so that the product of two cannot overflow.

# Gives the log wealth of a player at a mean, for each of its rates.
LogWealths: TypeAlias = Callable[[Any, float], Floats]


class JointBets(NamedTuple):
    """Each arm's rates, ending in 0, and a weight for each pair of them."""

    control: Floats
    treatment: Floats
    weights: Floats


class ProvedArm(NamedTuple):
    """One summary, the estimate of its mean, and a bound on its standard deviation or the like."""

    summary: Ragged
    estimate: float
    spread: float


class Range(NamedTuple):
    """Limits that no value passes, and the largest share of the wealth that one value may cost."""

    minimum: float
    maximum: float
    largest_share: float
    outliers: int


class ProvedSide(NamedTuple):
    """What betting on one sign of the difference shows.

    For a high difference, that is its lower limit, the upper limit of the control's mean, and the
    least log wealth over all pairs of equal means. For a low one, it is the mirror image.
    """

    difference_limit: float
    control_limit: float
    log_wealth_at_zero: float


class _Game(NamedTuple):
    """Both arms' players, who bet that the difference is high (`up = 1`) or low (`up = -1`)."""

    control: Any
    treatment: Any
    weights: Floats
    log_weights: Floats
    threshold: float
    up: float


class _Wealths(NamedTuple):
    """One arm's wealth for each rate: as logarithms, and as numbers that are safe to multiply."""

    logs: Floats
    capped: Floats
    is_capped: bool


class _RangePlayer(NamedTuple):
    """Bets that the values, times `sign`, lie above a mean. Heights are measured from `end`."""

    sample: Worst
    end: float
    sign: float
    width: float
    stakes: Floats
    largest_share: float


@compiled
def _catoni_player(arm: ProvedArm, bound: Bound, sign: float, rates: Floats) -> Player:
    bets = priced(Mixture(rates, np.zeros(len(rates))), bound)
    return Player(summary_at(arm.summary, 0), sign / bound.spread, bets)


@compiled
def _catoni_log_wealths(player: Player, mean: float) -> Floats:
    summary, unit, bets = player
    logs = np.zeros(len(bets.rates))
    for j in range(len(logs) - 1):  # The last rate is 0.
        logs[j] = psi_sum(summary, mean, bets.rates[j] * unit) - size_of(summary) * bets.costs[j]
    return logs


@compiled
def _range_player(arm: ProvedArm, limits: Range, sign: float, rates: Floats) -> _RangePlayer:
    end = limits.minimum if sign > 0 else limits.maximum
    sample = worst_case(summary_at(arm.summary, 0), sign * end, sign, limits.outliers)
    width = limits.maximum - limits.minimum
    return _RangePlayer(sample, end, sign, width, rates / width, limits.largest_share)


@compiled
def _range_log_wealths(player: _RangePlayer, mean: float) -> Floats:
    height = player.sign * (mean - player.end)
    if height < 0:  # No such mean is possible, so every bet has won.
        return np.full(len(player.stakes), _LARGEST_LOG_WEALTH)
    height = clamp(abs(height), 0.0, player.width)  # A stake over -0.0 would be negative.
    stakes = np.minimum(player.stakes, player.largest_share / np.float64(height))
    return log_wealths(player.sample, height, stakes)


@compiled
def _wealths(play: LogWealths, player: Any, mean: float) -> _Wealths:
    logs = play(player, mean)
    capped = np.empty(len(logs))
    is_capped = False
    for j in each(len(logs)):
        capped[j] = np.exp(clip(logs[j], -math.inf, _LARGEST_LOG_WEALTH))
        is_capped |= some(logs[j] > _LARGEST_LOG_WEALTH)
    return _Wealths(logs, capped, is_capped)


@vectorised
def _weighted_products(control: Floats, weights: Floats, treatment: Floats) -> float:
    wealth = 0.0
    for j in range(len(control)):
        for k in each(len(treatment)):
            wealth += total(control[j] * weights[j, k] * treatment[k])
    return wealth


@compiled
def _joint_log_wealth(control: _Wealths, game: _Game, treatment: _Wealths) -> float:
    """Past the cap, the largest term alone may be the better lower bound."""
    log_wealth: float = np.log(_weighted_products(control.capped, game.weights, treatment.capped))
    if control.is_capped or treatment.is_capped:
        for j in range(len(control.logs)):
            largest = control.logs[j] + np.max(game.log_weights[j] + treatment.logs)
            if largest > log_wealth:
                log_wealth = largest
    return log_wealth


@compiled
def _excess_alone(mean: float, game: tuple[LogWealths, Any, Floats, float]) -> float:
    play, player, weights, threshold = game
    # Bets with no weight are left out, lest one of them set the scale of the sum.
    logs = play(player, mean)[weights > 0]
    return log_mixture(logs, weights[weights > 0]) - threshold


@compiled
def _confine(
    play: LogWealths, player: Any, weights: Floats, arm: ProvedArm, side: float, threshold: float
) -> float:
    """The upper (`side = 1`) or lower limit on one arm's mean, from the bets on that arm alone."""
    game = (play, player, weights, threshold)
    if _excess_alone(side * math.inf, game) < 0:
        return side * math.inf
    step = side * arm.spread / np.sqrt(size_of(summary_at(arm.summary, 0)))
    return first_crossing(_excess_alone, game, arm.estimate, step, 1e-12)


@compiled
def _walk_frontier(
    play: LogWealths,
    game: _Game,
    estimates: tuple[float, float],
    limits: tuple[float, float],
    step: float,
) -> float:
    """The least difference among the pairs of means that the wealth does not reject.

    Means are multiplied by `up` here, which makes either side the lower one. Throughout, every pair
    with a control mean from `p` up and a treatment mean up to `q` is rejected. Each step raises `q`
    if that stays true, and otherwise raises `p`.
    """
    control_estimate, treatment_estimate = estimates
    control_limit, q = limits
    p = control_estimate - (treatment_estimate - q)
    least = treatment_estimate - control_estimate
    control_wealths = _wealths(play, game.control, game.up * p)
    treatment_wealths = _wealths(play, game.treatment, game.up * (q + step))
    for _ in range(2 * _STEPS + 2):
        if p >= control_limit or q - control_limit >= least:
            break
        if _joint_log_wealth(control_wealths, game, treatment_wealths) >= game.threshold:
            q += step
            treatment_wealths = _wealths(play, game.treatment, game.up * (q + step))
        else:
            p += step
            least = min(least, q - min(p, control_limit))
            control_wealths = _wealths(play, game.control, game.up * p)
    if p < control_limit:
        least = min(least, q - control_limit)
    return least


@compiled
def _least_at_equal_means(play: LogWealths, game: _Game, lowest: float, highest: float) -> float:
    """A lower bound on the log wealth, from the worst corners of a grid over the whole line.

    A run of cells is looked into only if its own worst corner is below the least so far.
    """
    edges = np.linspace(lowest, highest, 3 * _STEPS + 1)
    edges[0] = -math.inf
    edges[-1] = math.inf
    runs = _at_worst_corners(play, game, edges[::_CELLS_PER_RUN].copy())
    least = math.inf
    while runs.min() < least:
        run = np.argmin(runs)
        runs[run] = math.inf
        first = run * _CELLS_PER_RUN
        cells = _at_worst_corners(play, game, edges[first : first + _CELLS_PER_RUN + 1])
        least = min(least, cells.min())
    return least


@compiled
def _at_worst_corners(play: LogWealths, game: _Game, edges: Floats) -> Floats:
    """The log wealth for each pair of neighbouring edges. NaN counts as no evidence."""
    found = np.empty(len(edges) - 1)
    for i in range(len(found)):
        control_wealths = _wealths(play, game.control, game.up * edges[i])
        treatment_wealths = _wealths(play, game.treatment, game.up * edges[i + 1])
        log_wealth = _joint_log_wealth(control_wealths, game, treatment_wealths)
        found[i] = -math.inf if math.isnan(log_wealth) else log_wealth
    return found


@compiled
def _proved_side(
    play: LogWealths, game: _Game, control: ProvedArm, treatment: ProvedArm
) -> ProvedSide:
    up = game.up
    control_alone = game.weights[:, -1].copy()
    treatment_alone = game.weights[-1].copy()
    control_limit = _confine(play, game.control, control_alone, control, up, game.threshold)
    treatment_limit = _confine(
        play, game.treatment, treatment_alone, treatment, -up, game.threshold
    )
    span = up * (control_limit - control.estimate) + up * (treatment.estimate - treatment_limit)
    if not span < math.inf:
        return ProvedSide(-up * math.inf, control_limit, -math.inf)
    estimates = (up * control.estimate, up * treatment.estimate)
    limits = (up * control_limit, up * treatment_limit)
    least = _walk_frontier(play, game, estimates, limits, span / _STEPS)
    at_zero = _least_at_equal_means(play, game, min(estimates) - span, max(estimates) + span)
    return ProvedSide(up * least, control_limit, at_zero)


@kernel(lambda control, treatment, bets, *_: 200 * _STEPS * len(bets.control))
def side_under_moment_bounds(
    control: ProvedArm,
    treatment: ProvedArm,
    bets: JointBets,
    bounds: tuple[Bound, Bound],
    threshold: float,
    up: float,
) -> ProvedSide:
    """Bet that the difference is high (`up = 1`) or low (`up = -1`). Rates are Catoni's."""
    control_player = _catoni_player(control, bounds[0], -up, bets.control)
    treatment_player = _catoni_player(treatment, bounds[1], up, bets.treatment)
    game = _Game(
        control_player, treatment_player, bets.weights, np.log(bets.weights), threshold, up
    )
    return _proved_side(_catoni_log_wealths, game, control, treatment)


@kernel(lambda control, *_: 50 * _STEPS * len(control.summary.extremes))
def side_within_range(
    control: ProvedArm,
    treatment: ProvedArm,
    bets: JointBets,
    limits: Range,
    threshold: float,
    up: float,
) -> ProvedSide:
    """The same, where rates are stakes in units of one over the range's width."""
    control_player = _range_player(control, limits, -up, bets.control)
    treatment_player = _range_player(treatment, limits, up, bets.treatment)
    game = _Game(
        control_player, treatment_player, bets.weights, np.log(bets.weights), threshold, up
    )
    return _proved_side(_range_log_wealths, game, control, treatment)
