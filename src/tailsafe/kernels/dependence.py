"""Judge from a summary's blocks how many independent rows it is worth, by batch means.

Blocks of independent rows vary by a known amount. If they vary more, then either neighbouring rows
are alike, or the table is sorted by something. A sort moves the blocks' means along a trend or in
steps, and likeness also makes them zigzag.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import Window
from tailsafe.kernels.elementwise import count, each, total
from tailsafe.kernels.jit import compiled, vectorised
from tailsafe.kernels.order import MOST_BLOCKS, SUM_UNIT, Blocks
from tailsafe.kernels.summaries import Summary
from tailsafe.kernels.sums import SMALLEST_SCALE, Moments, clamp

# What the order of the rows shows.
NOTHING = 0
ALIKE = 1
TREND = 2

_ROUNDING = 1e-12  # A difference of two sums that is this much smaller than they are is noise.


class OrderRules(NamedTuple):
    """The tuned constants, each described in `intervals.tuned`, and what the caller knows.

    A trend is taken for a sort only if the rows `may_be_sorted`, and there are `fewest_for_trend`.
    """

    surprise: float
    batches: int
    few_batches: int
    short_range: float
    fine_zigzag: float
    coarse_zigzag: float
    coarse_pooling: int
    least_noise: float
    fewest_sorted_blocks: int
    may_be_sorted: bool
    fewest_for_trend: int


class Dependence(NamedTuple):
    """A verdict and, unless that is `NOTHING`, what the rows would be worth if they were alike.

    The mean's variance is then `inflation` times as large, on `df` degrees of freedom. The batches'
    means run from `lowest` to `highest`.
    """

    verdict: int
    inflation: float
    df: float
    lowest: float
    highest: float


class Batches(NamedTuple):
    """The size of each run of rows, and the sum of its values in standard units."""

    counts: Floats
    sums: Floats


@compiled
def new_batches() -> Batches:
    """Working room for `dependence`, which one thread can use for any number of calls."""
    return Batches(np.empty(MOST_BLOCKS), np.empty(MOST_BLOCKS))


@compiled
def no_dependence() -> Dependence:
    return Dependence(NOTHING, 1.0, math.inf, -math.inf, math.inf)


@compiled
def dependence(
    blocks: Blocks,
    summary: Summary,
    window: tuple[float, float],
    clipped: Moments,
    rules: OrderRules,
    room: Batches,
) -> Dependence:
    """`clipped` are the moments of the summary's values, once they are clipped to the `window`."""
    fine = standard_batches(blocks, summary, window, clipped, room)
    if not vary_too_much(fine, rules) or is_sorted_by_value(blocks, clipped, rules):
        return no_dependence()
    verdict, inflation, df = likeness(fine, clipped.n, rules)
    batches = _pooled_into(fine, rules.batches)
    means = batches.sums / batches.counts * clipped.std + clipped.mean
    return Dependence(verdict, inflation, df, means.min(), means.max())


@compiled
def order_window(summary: Summary, window: Window, outliers: int) -> tuple[float, float]:
    """Garbage that was only clipped would still be large enough to drown the order."""
    floor = max(window.floor, summary.extremes[outliers])
    ceiling = min(window.ceiling, summary.extremes[-1 - outliers])
    return floor, ceiling


@compiled
def standard_batches(
    blocks: Blocks, summary: Summary, window: tuple[float, float], clipped: Moments, room: Batches
) -> Batches:
    """The blocks of the clipped values, about their mean. There are none if nothing can be read."""
    # A spread in the last digits of the values is lost in the rounding of the blocks' sums.
    rounding = max(1e-15 * abs(clipped.mean) * np.sqrt(clipped.n), SMALLEST_SCALE)
    if not rounding < clipped.std < math.inf:
        return Batches(room.counts[:0], room.sums[:0])
    fine = _standardised(blocks, clipped, room)
    if len(fine.counts) >= 2:
        _take_off_clipped(fine, summary.extremes, window, clipped.std)
        recentre(fine)
    return fine


@compiled
def vary_too_much(fine: Batches, rules: OrderRules) -> bool:
    """For independent rows, as the batches are or pooled into fewer."""
    if len(fine.counts) < 2:
        return False
    batches = _pooled_into(fine, rules.batches)
    return (
        _fails_chi_squared(fine, rules)
        or _fails_chi_squared(batches, rules)
        or _fails_chi_squared(_pooled_into(batches, rules.few_batches), rules)
    )


@compiled
def is_sorted_by_value(blocks: Blocks, clipped: Moments, rules: OrderRules) -> bool:
    if not rules.may_be_sorted:
        return False
    as_they_came = _standardised(blocks, clipped, new_batches())
    return len(as_they_came.counts) >= rules.fewest_sorted_blocks and _is_monotone(as_they_came)


@compiled
def likeness(fine: Batches, n: float, rules: OrderRules) -> tuple[int, float, float]:
    """For batches that vary too much: the verdict, the inflation, and its degrees of freedom."""
    batches = _pooled_into(fine, rules.batches)
    verdict = ALIKE
    can_be_trend = rules.may_be_sorted and n >= rules.fewest_for_trend
    if can_be_trend and not _zigzags(fine, batches, rules):
        verdict = TREND
    inflation, df = _long_run_variance(batches)
    return verdict, clamp(inflation, 1.0, n), df


@compiled
def _standardised(blocks: Blocks, clipped: Moments, room: Batches) -> Batches:
    """The blocks that are not empty, as sums of `(x - mean) / std`."""
    centre = clipped.mean / SUM_UNIT
    shrink = 1 / clipped.std
    k = 0
    for j in range(len(blocks.counts)):
        if blocks.counts[j] > 0:
            room.counts[k] = blocks.counts[j]
            room.sums[k] = (blocks.sums[j] - blocks.counts[j] * centre) * shrink * SUM_UNIT
            k += 1
    return Batches(room.counts[:k], room.sums[:k])


@vectorised
def _is_monotone(batches: Batches) -> bool:
    """Whether the means never fall or never rise, as in a column that is sorted by value."""
    counts, sums = batches
    later_counts = counts[1:]
    later_sums = sums[1:]
    rises = falls = 0
    for j in each(len(later_sums)):
        # The difference of two means, times both counts.
        change = later_sums[j] * counts[j] - sums[j] * later_counts[j]
        noise = 1e-6 * counts[j] * later_counts[j]
        rises += count(change > noise)
        falls += count(change < -noise)
    return min(rises, falls) == 0


@compiled
def _take_off_clipped(
    batches: Batches, extremes: Floats, window: tuple[float, float], std: float
) -> None:
    """Take what the window cuts from each value off the block that most likely holds it."""
    floor, ceiling = window
    for rank in range(len(extremes)):
        too_high = extremes[-1 - rank] - ceiling
        too_low = floor - extremes[rank]
        if too_high <= 0 and too_low <= 0:
            break
        if too_high > 0:
            j = np.argmax(batches.sums)
            batches.sums[j] = _reduced(batches.sums[j], too_high / std)
        if too_low > 0:
            j = np.argmin(batches.sums)
            batches.sums[j] = -_reduced(-batches.sums[j], too_low / std)


@compiled
def _reduced(block_sum: float, excess: float) -> float:
    """What is left of a sum, down to 0. A huge value may have rounded all the others away."""
    left = block_sum - excess
    if _ROUNDING * excess < left < math.inf:
        return left
    return min(block_sum, 0.0)


@vectorised
def recentre(batches: Batches) -> None:
    counts, sums = batches
    n = overall = 0.0
    for j in each(len(counts)):
        n += total(counts[j])
        overall += total(sums[j])
    for j in each(len(counts)):
        sums[j] -= counts[j] * (overall / n)


@compiled
def _pooled_into(batches: Batches, most: int) -> Batches:
    """Neighbours pooled in twos, fours and so on, until there are no more than `most`."""
    size = 1
    while size * most < len(batches.counts):
        size *= 2
    if size == 1:
        return batches
    return pooled_batches(batches, size)


@compiled
def pooled_batches(batches: Batches, size: int) -> Batches:
    k = (len(batches.counts) + size - 1) // size
    out = Batches(np.empty(k), np.empty(k))
    for pool in range(k):
        n = added = 0.0
        for j in range(pool * size, min((pool + 1) * size, len(batches.counts))):
            n += batches.counts[np.uint64(j)]
            added += batches.sums[np.uint64(j)]
        out.counts[pool] = n
        out.sums[pool] = added
    return out


@vectorised
def _variance_ratio(batches: Batches) -> tuple[float, float]:
    """The batches' variance over that of independent rows, and how many equal ones they equal."""
    counts, sums = batches
    n = count_squares = squares = 0.0
    for j in each(len(counts)):
        n += total(counts[j])
        count_squares += total(counts[j] * counts[j])
        squares += total(sums[j] * sums[j])
    k = n * n / count_squares
    return squares / (n * (1 - 1 / k)), k


@compiled
def _fails_chi_squared(batches: Batches, rules: OrderRules) -> bool:
    """A chi-squared test, by Wilson and Hilferty's cube root."""
    ratio, k = _variance_ratio(batches)
    if k < 2:
        return False
    variance = 2 / (9 * (k - 1))
    return bool(ratio > (1 - variance + rules.surprise * np.sqrt(variance)) ** 3)


@compiled
def _long_run_variance(batches: Batches) -> tuple[float, float]:
    """The variance ratio, raised for correlation between batches, and its degrees of freedom."""
    ratio, k = _variance_ratio(batches)
    products = squares = 0.0
    for j in range(len(batches.sums)):
        squares += batches.sums[j] ** 2
        if j > 0:
            products += batches.sums[j] * batches.sums[j - 1]
    correlation = products / squares if squares > 0 else 0.0
    unbiased = clamp(correlation + (1 + 3 * correlation) / k, 0.0, 1 - 1 / k)
    carry_over = (1 + unbiased) / (1 - unbiased)
    return carry_over * ratio, max((k - 1) / carry_over, 2.0)


@compiled
def _zigzags(fine: Batches, batches: Batches, rules: OrderRules) -> bool:
    """Whether the means turn back more sharply than the noise within the blocks explains."""
    n = fine.counts.sum()
    between = (fine.sums**2 / fine.counts).sum()
    noise = max((n - between) / max(n - len(fine.counts), 1.0), rules.least_noise)
    turns = _squared_turns(fine)
    if len(turns) == 0:
        return True
    # Likeness that fades within a block adds the same variance however the blocks are pooled.
    is_short_range = _variance_ratio(batches)[0] < rules.short_range * _variance_ratio(fine)[0]
    if is_short_range and turns.mean() > rules.fine_zigzag * noise:
        return True
    # Likeness that lasts shows between longer blocks. So does a small category of a sorted table,
    # so the largest tenth of the turns are left out.
    turns = _squared_turns(pooled_batches(fine, rules.coarse_pooling))
    for _ in range((len(turns) + 9) // 10):
        turns[np.argmax(turns)] = 0.0
    return bool(len(turns) > 0 and turns.mean() > rules.coarse_zigzag * noise)


@compiled
def _squared_turns(batches: Batches) -> Floats:
    """How far each mean lies outside its two neighbours', in standard errors, squared.

    That is 0 along any trend, and at any step.
    """
    means = batches.sums / batches.counts
    turns = np.empty(max(len(means) - 2, 0))
    for j in range(len(turns)):
        before, mean, after = means[j], means[j + 1], means[j + 2]
        between = clamp(mean, min(before, after), max(before, after))
        turns[j] = (mean - between) ** 2 * batches.counts[j + 1]
    return turns
