"""The recurrence of the sequential median of means, with Dubins-Savage radii.

Weights are in units of `1 / sigma`. Proved in docs/proofs.md.
"""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.dealing import group_at, rotation
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.limits import Limits
from tailsafe.kernels.sums import median_of_sorted

_MEANS, _LOWS, _HIGHS = range(3)  # The rows of a ranking.


class Design(NamedTuple):
    """What is fixed in advance. As published, all groups share the last full round's radius."""

    odds: float
    sigma: float
    seed: int
    published: bool


class Groups(NamedTuple):
    """Each group's weighted mean and radius, and the sums of `w` and `w**2` over full rounds."""

    means: Floats
    radii: Floats
    totals: Floats


class _Ranking(NamedTuple):
    """The groups' means, lower limits and upper limits, each kept sorted in a row of its own.

    Ranks count from 1, as `values` has a sentinel at each end. `holders` gives the group at each
    rank, and `ranks` the rank of each group.
    """

    values: Floats
    holders: Ints
    ranks: Ints


@compiled
def dubins_savage_radius(odds: float, weight_sum: float, square_sum: float) -> float:
    """One group's radius in units of `sigma`. Each side ever fails with chance `1 / (1 + odds)`."""
    return (odds + square_sum) / weight_sum


@kernel(lambda groups, design, n, values, *_: 8 * len(values) + 10 * len(groups.means))
def advance(
    groups: Groups,
    design: Design,
    n: int,
    values: Array,
    weights: Floats,
    every: int,
    out: Limits,
    look: int,
) -> None:
    """Add `values` to `groups`, which hold `n` so far. `weights[0]` is that of the current round.

    The interval goes to `out`, from position `look` on, whenever the count is a multiple of
    `every`, and after the last value if a position is left.
    """
    means, radii, totals = groups
    k = len(means)
    ranked, holders, ranks = _rank(means, radii)
    first_round, seat = divmod(n, k)
    weight_sum, square_sum = totals
    shared_radius = design.sigma * dubins_savage_radius(design.odds, weight_sum, square_sum)
    # The ranks of the two middle groups, which are one and the same if `k` is odd.
    below = (k - 1) // 2 + 1
    above = k // 2 + 1
    done = 0
    until_look = every - n % every
    for r, weight in enumerate(weights):
        next_weight_sum = weight_sum + weight
        next_square_sum = square_sum + weight**2
        share = weight / next_weight_sum
        radius = design.sigma * dubins_savage_radius(design.odds, next_weight_sum, next_square_sum)
        turn = rotation(first_round + r, k, design.seed)
        while seat < k and done < len(values):
            group = np.uint64(group_at(seat, turn, k))
            mean = means[group] + (share * values[done] - share * means[group])
            means[group] = mean
            radii[group] = radius
            for row, value in enumerate((mean, mean - radius, mean + radius)):
                rank = np.uint64(ranks[row, group])
                ranked[row, rank] = value
                # One step seldom changes an order.
                is_too_low = value < ranked[row, rank - np.uint64(1)]
                if is_too_low or value > ranked[row, rank + np.uint64(1)]:
                    _settle(ranked[row], holders[row], ranks[row], int(np.int64(rank)))
            done += 1
            seat += 1
            until_look -= 1
            if seat == k:
                weight_sum = next_weight_sum
                square_sum = next_square_sum
                shared_radius = radius
            if until_look == 0 or (done == len(values) and look < len(out.estimate)):
                estimate = ranked[_MEANS, below] / 2 + ranked[_MEANS, above] / 2
                low = ranked[_LOWS, above]
                high = ranked[_HIGHS, below]
                is_first_round = n + done < k
                if design.published or is_first_round:
                    low = estimate - shared_radius
                    high = estimate + shared_radius
                if is_first_round:
                    estimate = _median_of_started(means, radii)
                out.estimate[look] = estimate
                out.low[look] = min(low, estimate)
                out.high[look] = max(high, estimate)
                look += 1
                until_look = every
        seat = 0
    totals[0] = weight_sum
    totals[1] = square_sum


@compiled
def _rank(means: Floats, radii: Floats) -> _Ranking:
    k = len(means)
    ranked = np.full((3, k + 2), np.inf)
    ranked[:, 0] = -np.inf
    holders = np.zeros((3, k + 2), np.int64)
    ranks = np.zeros((3, k), np.int64)
    for row, values in enumerate((means, means - radii, means + radii)):
        for place, group in enumerate(np.argsort(values)):
            rank = place + 1
            ranked[row, rank] = values[group]
            holders[row, rank] = group
            ranks[row, group] = rank
    return _Ranking(ranked, holders, ranks)


@compiled
def _settle(ranked: Floats, holders: Ints, ranks: Ints, rank: int) -> None:
    """Swap the value at `rank` with its neighbours until the row is sorted again."""
    step = -1 if ranked[rank] < ranked[rank - 1] else 1
    while step * ranked[rank] > step * ranked[rank + step]:
        other = rank + step
        ranked[rank], ranked[other] = ranked[other], ranked[rank]
        holders[rank], holders[other] = holders[other], holders[rank]
        ranks[holders[rank]] = rank
        ranks[holders[other]] = other
        rank = other


@compiled
def _median_of_started(means: Floats, radii: Floats) -> float:
    started = means[radii < np.inf]
    return float(median_of_sorted(started[np.argsort(started)]))
