"""Exact binomial arithmetic for a median of groups: how many to use, and how good each must be."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from tailsafe.base.errors import InputError


class Tolerance(NamedTuple):
    """The error rate in all and on each side, and the values that may be corrupt."""

    delta: float
    side_delta: float
    outliers: int


def largest_odd(most: int) -> int:
    """An odd number of groups always has a majority."""
    return most if most % 2 == 1 else most - 1


def tail(n_groups: int, count: int, chance: float) -> float:
    """`P(Bin(n_groups, chance) >= count)`."""
    from scipy import special  # Slow to load, and a default monitor has no use for it.

    return float(special.bdtrc(count - 1, n_groups, chance))


def tolerable_chance(n_groups: int, count: Any, delta: float) -> Any:
    """The chance of failure per group at which `count` or more fail with probability `delta`."""
    from scipy import special

    return special.betaincinv(count, n_groups - count + 1, delta)


def failures_needed(n_groups: int, outliers: int) -> int:
    """How many groups must fail by chance to move the median, once outliers have spoilt theirs."""
    count = (n_groups + 1) // 2 - outliers
    if count < 1:
        raise InputError(
            f"n_groups is {n_groups}, but outliers={outliers} needs at least {2 * outliers + 1}"
        )
    return count


def cantelli_odds(n_groups: int, side_delta: float, outliers: int) -> float:
    """The `a` for which each group may overshoot on one side with probability `1 / (1 + a)`."""
    chance = tolerable_chance(n_groups, failures_needed(n_groups, outliers), side_delta)
    return float(1 / chance - 1)


def best_odd_count(cost: Callable[[int], float], outliers: int) -> int:
    """The odd number of groups, from `max(3, 2 * outliers + 1)`, where `cost` stops falling."""

    def stops_falling(half: int) -> bool:
        count = 2 * half + 1
        return cost(count + 2) >= cost(count)

    return 2 * first_true(stops_falling, max(1, outliers)) + 1


def first_true(holds: Callable[[int], bool], least: int) -> int:
    """The first whole number from `least` that passes a test which, once true, stays true."""
    failed = least - 1
    passed = least
    while not holds(passed):
        failed = passed
        passed = 2 * passed + 1
    while passed - failed > 1:
        middle = (failed + passed) // 2
        if holds(middle):
            passed = middle
        else:
            failed = middle
    return passed


def radius_factor(n_groups: int, tolerance: Tolerance, power: float) -> float:
    """The median of means' radius for groups of one value, in units of the spread."""
    count = failures_needed(n_groups, tolerance.outliers)
    markov = 2 ** (2 - power) / tolerable_chance(n_groups, count, tolerance.delta)
    if power < 2:
        return float(markov ** (1 / power))
    cantelli = cantelli_odds(n_groups, tolerance.side_delta, tolerance.outliers)
    return float(min(markov, cantelli) ** 0.5)


@functools.lru_cache(maxsize=256)
def tightest_count(tolerance: Tolerance, power: float) -> int:
    """The number of groups that gives the median of means its smallest radius."""

    def radius(n_groups: int) -> float:
        return float(radius_factor(n_groups, tolerance, power) * n_groups ** (1 - 1 / power))

    return best_odd_count(radius, tolerance.outliers)


def sign_test_rank(n_groups: int, tolerance: Tolerance) -> int:
    """The deepest rank whose group means bracket their median at this level, or 0 if none does."""

    def is_too_deep(rank: int) -> bool:
        return rank > n_groups or tail(n_groups, n_groups - rank + 1, 0.5) > tolerance.side_delta

    deepest = first_true(is_too_deep, 1) - 1
    return max(deepest - tolerance.outliers, 0)


@functools.lru_cache(maxsize=256)
def sign_test_count(tolerance: Tolerance) -> int:
    """The fewest groups, an odd number, whose means can bracket their median."""
    half = first_true(lambda half: sign_test_rank(2 * half + 1, tolerance) > 0, 1)
    return 2 * half + 1
