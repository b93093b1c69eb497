"""The recurrence of the sequential median of means, with Dubins-Savage radii.

Weights are in units of `1 / sigma`. Proved in docs/proofs.md.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.core.dealing import rotation
from tailsafe.core.jit import compiled
from tailsafe.core.sums import middle_of
from tailsafe.core.types import Array, Floats, Ints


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


def fresh_groups(n_groups: int) -> Groups:
    return Groups(np.zeros(n_groups), np.full(n_groups, np.inf), np.zeros(2))


def published_weights(i: Array) -> Floats:
    weights: Floats = 1 / np.sqrt(i * np.log(i + 1.0))
    return weights


def default_weights(i: Array, odds: float) -> Floats:
    """Tuned for 1e3 to 1e6 values: the offset saves the variance budget that early values waste."""
    return 1.8 * math.sqrt(odds) * published_weights(i + 100.0)


def dubins_savage_radius(odds: float, weight_sum: float, square_sum: float) -> float:
    """One group's radius in units of `sigma`. Each side ever fails with chance `1 / (1 + odds)`."""
    return (odds + square_sum) / weight_sum


_radius = compiled(dubins_savage_radius)


@compiled
def advance(
    groups: Groups,
    design: Design,
    n: int,
    values: Array,
    weights: Floats,
    every: int,
    out: Floats,
    column: int,
) -> None:
    """Add `values` to `groups`, which hold `n` so far. `weights[0]` is that of the current round.

    The estimate and limits go to `out`, from `column` on, whenever the count is a multiple of
    `every`, and after the last value if a column is left.
    """
    means, radii, totals = groups
    k = len(means)
    # Means, lower limits and upper limits, each kept sorted. One step seldom changes an order.
    ranked, holders, ranks = _rank(means, radii)
    first_round, seat = divmod(n, k)
    weight_sum, square_sum = totals[0], totals[1]
    shared = design.sigma * _radius(design.odds, weight_sum, square_sum)
    below, above = (k - 1) // 2, k // 2
    i, countdown = 0, every - n % every
    for r in range(len(weights)):
        weight = weights[r]
        share = weight / (weight_sum + weight)
        radius = design.sigma * _radius(design.odds, weight_sum + weight, square_sum + weight**2)
        turn = rotation(first_round + r, k, design.seed)
        while seat < k and i < len(values):
            group = np.uint64(seat + turn - (k if seat + turn >= k else 0))
            mean = means[group] + (share * values[i] - share * means[group])
            means[group], radii[group] = mean, radius
            for kind, value in enumerate((mean, mean - radius, mean + radius)):
                rank = np.uint64(ranks[kind, group])
                ranked[kind, rank] = value
                if (
                    value < ranked[kind, rank - np.uint64(1)]
                    or value > ranked[kind, rank + np.uint64(1)]
                ):
                    _settle(ranked[kind], holders[kind], ranks[kind], int(np.int64(rank)))
            i, seat, countdown = i + 1, seat + 1, countdown - 1
            if seat == k:
                weight_sum, square_sum, shared = weight_sum + weight, square_sum + weight**2, radius
            if countdown == 0 or (i == len(values) and column < out.shape[1]):
                estimate = ranked[0, below + 1] / 2 + ranked[0, above + 1] / 2
                low, high = ranked[1, above + 1], ranked[2, below + 1]
                if design.published or n + i < k:
                    low, high = estimate - shared, estimate + shared
                if n + i < k:
                    estimate = _median_of_started(means, radii)
                out[0, column] = estimate
                out[1, column], out[2, column] = min(low, estimate), max(high, estimate)
                column, countdown = column + 1, every
        seat = 0
    totals[0], totals[1] = weight_sum, square_sum


@compiled
def _rank(means: Floats, radii: Floats) -> tuple[Floats, Ints, Ints]:
    """Sorted values between two sentinels, the group at each rank, and the rank of each group."""
    k = len(means)
    ranked = np.full((3, k + 2), np.inf)
    ranked[:, 0] = -np.inf
    holders, ranks = np.zeros((3, k + 2), np.int64), np.zeros((3, k), np.int64)
    for kind, values in enumerate((means, means - radii, means + radii)):
        for rank, group in enumerate(np.argsort(values)):
            ranked[kind, rank + 1] = values[group]
            holders[kind, rank + 1], ranks[kind, group] = group, rank + 1
    return ranked, holders, ranks


@compiled
def _settle(ranked: Floats, holders: Ints, ranks: Ints, rank: int) -> None:
    step = -1 if ranked[rank] < ranked[rank - 1] else 1
    while step * ranked[rank] > step * ranked[rank + step]:
        other = rank + step
        ranked[rank], ranked[other] = ranked[other], ranked[rank]
        holders[rank], holders[other] = holders[other], holders[rank]
        ranks[holders[rank]], ranks[holders[other]] = rank, other
        rank = other


@compiled
def _median_of_started(means: Floats, radii: Floats) -> float:
    started = means[radii < np.inf]
    return float(middle_of(started[np.argsort(started)]))
