"""The rules that stop a few rows from carrying a fit, with all their tuned constants.

Garbage, which lies far beyond the trend of the tail, is dropped. A real tail is clipped, as gently
as a mean's is. A fit's budget is the most rows that it may clip. The name in brackets is the
section of `make study` that checks a constant, and `make tuning` shows what each buys.
"""

import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.intervals import tuned
from tailsafe.kernels.discount import level_of_sizes
from tailsafe.kernels.vectors import length

LARGEST_SIZE = 1e300  # Stands in for a size that overflowed.
ROUNDING = 1e-7  # Residuals this small, against the target's spread, are rounding.

# The budget is the number of unknowns plus this, which suits the error's 99% quantile. (regression)
SURPRISE = math.log(100)
# The few rows of a mostly tied target carry all that it says. (totals)
DIFFERING_PER_CLIPPED = 4
# The total is clipped like a mean at 95%, and less if few rows make it up. (totals)
TOTAL_BUDGET = tuned.clip_budget(0.05)
_DIFFERING_PER_CLIPPED_IN_TOTAL = 100
# In root mean squares. Normal data stay within this, however few they are. (regression)
ORDINARY = 5.0
# A row may hold this share of the variance of any contrast. (categories)
LARGEST_SHARE = 0.4

# The tail's trend is read from four times as many rows as may be garbage, and at least 32. It is
# followed out to the size that a real tail passes in one sample of 100. (real_regression)
_TREND_ROWS_PER_GARBAGE = 4
_FEWEST_TREND_ROWS = 32
_SAMPLES_PER_FALSE_GARBAGE = 100
# The tail counts as no thinner than a Pareto one with 1 over this as its index, and no value is
# real beyond e to this power times the trend's start. (wild_rows)
_THINNEST_TAIL = 0.3
_FURTHEST_LOG_RATIO = 9.0
# Where most of those rows share one target, as with price tiers, they show no trend. (totals)
_THINNEST_TIED_TAIL = 0.5
# Past the cut a weight falls with this power of the size, and is 0 from twice the cut. (wild_rows)
_GARBAGE_POWER = 4
_NEGLIGIBLE = 0.06
# Garbage is judged at the start, and after the first solve. Any later, and a row that is partly
# kept would bend the fit and look real. But a heavy tail can draw that solve away from the usual
# rows. Their residuals are then all of one size, and the tail would look thin. So the start's
# judgement stands if the suspects' median size has grown by more than this factor. (small_samples)
DRAWN_AWAY = 1.25

_MOST_SHARE_ROUNDS = 30
_SETTLED = 0.02  # The relative change in every weight at which an iteration stops.


def budget_for(unknowns: float, n_differing: int) -> float:
    """Just above 1 at the least, where it clips only a row that outweighs all the others."""
    return max(1.01, min(unknowns + SURPRISE, n_differing / DIFFERING_PER_CLIPPED))


def total_budget_for(n_differing: int) -> float:
    return min(TOTAL_BUDGET, 1 + n_differing / _DIFFERING_PER_CLIPPED_IN_TOTAL)


def enough_differing(unknowns: float) -> int:
    """More rows that are not tied would change nothing."""
    return max(trend_rows(unknowns + SURPRISE), _DIFFERING_PER_CLIPPED_IN_TOTAL)


def trend_rows(budget: float) -> int:
    """How many of the largest rows the rules look at."""
    return max(_TREND_ROWS_PER_GARBAGE * math.ceil(budget), _FEWEST_TREND_ROWS)


def are_settled(weights: Floats, previous: Floats) -> bool:
    return bool((np.abs(weights - previous) <= _SETTLED * weights).all())


def outlier_weights(sizes: Floats, *, rest: float, n: int, outliers: int) -> Floats:
    """0 for those of the `outliers` largest that are far from ordinary, and 1 for the others."""
    weights = np.ones(len(sizes))
    if outliers == 0:
        return weights
    falling = np.argsort(-sizes, kind="stable")
    others = math.hypot(rest, length(sizes[falling[outliers:]]))
    largest = falling[:outliers]
    weights[largest] = sizes[largest] <= ORDINARY * others / math.sqrt(max(n - outliers, 1))
    return weights


def garbage_weights(
    sizes: Floats, *, budget: float, n_differing: int, rounding: float, targets: Floats | None
) -> Floats | None:
    """1 within the tail's trend, and falling fast beyond it. None if there is no trend to read."""
    most_garbage = math.ceil(budget)
    count = min(trend_rows(budget), n_differing, len(sizes) - 1)
    if count <= most_garbage:
        return None
    largest = np.argpartition(-sizes, count)[: count + 1]
    largest = largest[np.argsort(-sizes[largest], kind="stable")]
    falling = sizes[largest]
    if falling[count] <= rounding:
        return None

    # Hill's estimate of 1 over the tail index, with the rows that may be garbage moved in.
    log_excesses = np.log(np.minimum(falling[:count], falling[most_garbage]) / falling[count])
    heaviness = log_excesses.sum() / (count - most_garbage)
    is_tied = targets is not None and _is_mostly_one_value(targets[largest[most_garbage:]])
    heaviness = max(heaviness, _THINNEST_TIED_TAIL if is_tied else _THINNEST_TAIL)
    log_ratio = heaviness * math.log(_SAMPLES_PER_FALSE_GARBAGE * most_garbage)
    cut = float(falling[most_garbage]) * math.exp(min(log_ratio, _FURTHEST_LOG_RATIO))
    weights = clip_weights(sizes, cut) ** _GARBAGE_POWER
    weights[weights < _NEGLIGIBLE] = 0.0
    return weights


def _is_mostly_one_value(values: Floats) -> bool:
    middle = np.sort(values)[len(values) // 2]
    return 2 * int(np.count_nonzero(values == middle)) > len(values)


def clip_level(sizes: Floats, *, rest: float, n: int, budget: float) -> float:
    """The size to clip to, where `rest` is the norm of the sizes of any other rows."""
    level = level_of_sizes(np.sort(sizes), rest, budget)
    # The level is the clipped sizes' root mean square times `sqrt(n / budget)`.
    return level * max(1.0, ORDINARY * math.sqrt(budget / n))


def clip_weights(sizes: Floats, level: float) -> Floats:
    """The weights that bring the sizes down to the level."""
    weights = np.ones(len(sizes))
    is_over = sizes > level
    weights[is_over] = level / sizes[is_over]
    return weights


def share_weights(overlaps: Floats, least_weights: Floats) -> Floats:
    """The weights, from the least up to 1, at which no row holds too much of a contrast's variance.

    This is Krasker and Welsch's bound. `overlaps[i, j]` is `s_i' M^-1 s_j`, where `s_i` is the
    score vector of row `i` at its least weight, and `M` is the sum of `s s'` over all other rows.
    """
    identity = np.eye(len(overlaps))
    weights = least_weights
    for _ in range(_MOST_SHARE_ROUNDS):
        gains = weights / least_weights
        others_shares = np.linalg.inv(identity + overlaps * gains * gains[:, None]).diagonal()
        shares = np.maximum(1 - others_shares, np.finfo(float).eps)
        previous = weights
        weights = np.clip(weights * np.sqrt(LARGEST_SHARE / shares), least_weights, 1.0)
        if are_settled(weights, previous):
            break
    return weights
