"""Clip a couple of values, and allow for the skew: what every `approximate` interval is made of."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.limits import Limits
from tailsafe.kernels.summaries import Ragged, Summary, all_pooled, summary_at
from tailsafe.kernels.sums import Moments, clipped_moments, median_of_sorted, moments

_MOST_ROUNDS = 100  # Each round gains a factor of about n / budget, so this is rarely reached.
_ROUNDS_WITH_JUMPS = 12


class Window(NamedTuple):
    """Values are clipped to `[floor, ceiling]`, and `centre` is then their mean.

    `differing` counts the values that differ from the most common one.
    """

    floor: float
    centre: float
    ceiling: float
    differing: float


class SkewWeights(NamedTuple):
    """What the skew counts for in a limit that it points toward, and in one that it points from."""

    toward: float
    away: float


class Spared(NamedTuple):
    """For each summary, a range of values that its estimate does not clip. Both may be empty."""

    floors: Floats
    ceilings: Floats


@compiled
def clip_level(largest: Floats, rest: float, budget: float) -> float:
    """The `tau` that solves `sum(min(s**2, tau**2)) = budget * tau**2`.

    `largest` holds the fewer than `budget` largest sizes `s`, in falling order, and `rest` is the
    root of the sum of squares of all the others.
    """
    level: float = rest / np.sqrt(budget - len(largest))
    for n_clipped in range(len(largest) - 1, -1, -1):
        rest = np.hypot(rest, largest[n_clipped])
        level = min(level, rest / np.sqrt(budget - n_clipped))
    return level


@compiled
def pulled_in(summary: Summary, outliers: int) -> Summary:
    """The summary with the outermost `outliers` on each side moved to the next value in."""
    extremes, bulk = summary
    if outliers == 0 or len(extremes) == 0:
        return summary
    depth = min(outliers, (len(extremes) - 1) // 2)
    pulled = extremes.copy()
    pulled[:depth] = extremes[depth]
    pulled[len(pulled) - depth :] = extremes[-1 - depth]
    return Summary(pulled, bulk)


@compiled
def count_differing(summary: Summary) -> float:
    """How many values differ from the most common one; exact while that is under `kept`."""
    extremes, bulk = summary
    half = len(extremes) // 2
    if bulk.n > 0 and extremes[half - 1] != extremes[half]:
        return float(half)
    longest_run = run = 0
    for i in range(len(extremes)):
        if i > 0 and extremes[i] == extremes[i - 1]:
            run += 1
        else:
            run = 1
        # A bulk is all one value here, which is then the most common.
        if bulk.n == 0 or extremes[i] == extremes[half]:
            longest_run = max(longest_run, run)
    return float(len(extremes) - longest_run)


@compiled
def find_window(summary: Summary, budget: float, outliers: int) -> Window:
    """Alternate between the clip level about a centre and the mean of the clipped values."""
    if len(summary.extremes) == 0:
        return Window(-math.inf, math.nan, math.inf, 0.0)
    summary = pulled_in(summary, outliers)
    extremes, bulk = summary
    differing = count_differing(summary)
    if differing == 0:
        return Window(extremes[0], extremes[0], extremes[0], 0.0)
    budget = min(budget, differing / 2)
    centre = bulk.pivot if bulk.n else median_of_sorted(extremes)
    level = math.inf
    last_step = 0.0
    for round_number in range(_MOST_ROUNDS):
        level = _level_about(summary, centre, budget)
        clipped_mean = clipped_moments(extremes, bulk, centre - level, centre + level).mean
        step = clipped_mean - centre
        centre = clipped_mean
        if abs(step) <= 1e-12 * level:
            break
        if round_number % 2 == 1 and round_number < _ROUNDS_WITH_JUMPS:
            ratio = step / last_step
            if 0 < ratio < 0.9:
                centre += step * ratio / (1 - ratio)  # Aitken's jump to where the steps lead.
        last_step = step
    return Window(centre - level, centre, centre + level, differing)


@compiled
def _level_about(summary: Summary, centre: float, budget: float) -> float:
    """The clip level for the values' distances from `centre`."""
    extremes, bulk = summary
    largest = np.empty(math.ceil(budget) - 1)
    start = 0
    stop = len(extremes)
    for j in range(len(largest)):
        below = centre - extremes[start]
        above = extremes[stop - 1] - centre
        largest[j] = max(below, above)
        if below > above:
            start += 1
        else:
            stop -= 1
    rest = moments(extremes[start:stop], bulk)
    spread = rest.std * np.sqrt(rest.n - 1)
    offset = (rest.mean - centre) * np.sqrt(rest.n)
    return clip_level(largest, np.hypot(spread, offset), budget)


@compiled
def estimated_moments(summary: Summary, window: Window, spared: Spared, i: int) -> Moments:
    """The sample behind the estimate of the `i`-th summary."""
    floor = window.floor
    ceiling = window.ceiling
    if len(spared.floors):
        floor = min(floor, spared.floors[i])
        ceiling = max(ceiling, spared.ceilings[i])
    return clipped_moments(summary.extremes, summary.bulk, floor, ceiling)


@compiled
def side_moments(summary: Summary, window: Window, side: int, outliers: int) -> Moments:
    """The sample behind the upper (`side = 1`) or lower (`side = -1`) limit.

    It is altered only in ways that move the mean toward that limit, except that a budget for
    outliers also clips the limit's own side.
    """
    extremes, bulk = summary
    if outliers > 0:
        n_left = max(len(extremes) - outliers, 0)
        left = extremes[outliers:] if side > 0 else extremes[:n_left]
        return clipped_moments(left, bulk, window.floor, window.ceiling)
    if side > 0:
        return clipped_moments(extremes, bulk, window.floor, math.inf)
    return clipped_moments(extremes, bulk, -math.inf, window.ceiling)


@compiled
def weighted_skew(skew: float, weights: SkewWeights) -> float:
    """`skew` is positive toward the limit in question."""
    return skew * (weights.toward if skew > 0 else weights.away)


@compiled
def reach(quantile: float, error: float, skew: float) -> float:
    """How far a limit lies from its mean: the `d > 0` with `d**2 = q**2 * (error**2 + skew * d)`.

    `skew` is a weight times the mean's third cumulant over its variance, positive toward the limit.
    It allows for large values not yet seen, and is near 0 on symmetric data.
    """
    allowance = quantile * quantile * skew / 2
    plain = quantile * error
    root = np.hypot(allowance, plain)
    if allowance < 0:  # The same as the sum below, whose two terms would cancel.
        return float(plain * (plain / (root - allowance)))
    return float(allowance + root)


@compiled
def quantile_at(distance: float, error: float, skew: float) -> float:
    """The quantile at which `reach` equals `distance`, or infinity if it never does.

    A negative distance gives a negative one.
    """
    if distance > 0 and skew > 0:
        error = np.hypot(error, np.sqrt(distance) * np.sqrt(skew))
    if distance > 0 and skew < 0 and error > 0:
        error *= np.sqrt(max(1 + (distance / error) * (skew / error), 0.0))
    if distance == 0 or not error < math.inf:
        return 0.0
    return float(np.float64(distance) / error)


@kernel(lambda summaries, *_: 400 * len(summaries.bulks))
def windows(summaries: Ragged, budget: float, outliers: int, out: Limits) -> None:
    """Fill `out` with each summary's centre, floor and ceiling."""
    for i in range(len(out.estimate)):
        window = find_window(summary_at(summaries, i), budget, outliers)
        out.estimate[i] = window.centre
        out.low[i] = window.floor
        out.high[i] = window.ceiling


@kernel(lambda summaries, *_: 500 * len(summaries.bulks))
def clipped_shifts(summaries: Ragged, spared: Spared, budget: float, outliers: int) -> Floats:
    """How far clipping moves each mean, in standard errors of the clipped one."""
    shifts = np.zeros(len(summaries.bulks))
    for i in range(len(shifts)):
        summary = summary_at(summaries, i)
        clipped = estimated_moments(summary, find_window(summary, budget, outliers), spared, i)
        plain = moments(summary.extremes, summary.bulk)
        if clipped.n > 0 and clipped.mean != plain.mean:
            shifts[i] = abs(clipped.mean - plain.mean) * np.sqrt(clipped.n) / clipped.std
    return shifts


@kernel(lambda summaries, *_: 15_000 + len(summaries.extremes) / 10 + 20 * len(summaries.bulks))
def pooled_window(summaries: Ragged, budget: float, kept: int) -> Window:
    """The window of the values of all the summaries together."""
    return find_window(all_pooled(summaries, kept), budget, 0)


@kernel(lambda summaries, outliers: 50 * len(summaries.bulks))
def differing_counts(summaries: Ragged, outliers: int) -> Floats:
    counts = np.empty(len(summaries.bulks))
    for i in range(len(counts)):
        counts[i] = count_differing(pulled_in(summary_at(summaries, i), outliers))
    return counts
