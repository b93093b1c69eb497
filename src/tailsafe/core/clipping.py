"""The default mean with no assumption given: clip a couple of values, and lean toward the tail."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.core.jit import compiled
from tailsafe.core.summary import Arrays, row
from tailsafe.core.sums import Moments, Sums, middle_of, moments
from tailsafe.core.types import Floats

FEWEST_DIFFERING = 5  # With fewer values off the most common one, no spread can be read.
_LEAN_WEIGHT = 3.0  # Tuned: reaches 95% on lognormal(0, 2) at about twice the t-interval's width.
_MOST_ROUNDS = 100  # Each round gains a factor of about n / budget, so this is rarely reached.


class Window(NamedTuple):
    """Values are clipped to `[floor, ceiling]`; `centre` is then their mean."""

    floor: float
    centre: float
    ceiling: float
    differing: float


def clip_budget(delta: float) -> float:
    """The most values that get clipped. Tuned: above 1, so that one wild value always is."""
    return max(math.log(2 / delta) / 2, 1.5)


@compiled
def clip_level(largest: Floats, rest: float, budget: float) -> float:
    """The `tau` that solves `sum(min(s**2, tau**2)) = budget * tau**2`.

    `largest` holds the fewer than `budget` largest sizes `s`, in falling order, and `rest` is the
    root of the sum of squares of all the others.
    """
    level = rest / math.sqrt(budget - len(largest))
    for j in range(len(largest) - 1, -1, -1):
        rest = math.hypot(rest, largest[j])
        level = min(level, rest / math.sqrt(budget - j))
    return level


@compiled
def pulled_in(extremes: Floats, outliers: int) -> Floats:
    """The extremes with the outermost `outliers` on each side moved to the next value in."""
    if outliers == 0 or len(extremes) == 0:
        return extremes
    depth = min(outliers, (len(extremes) - 1) // 2)
    pulled = extremes.copy()
    pulled[:depth] = extremes[depth]
    pulled[len(pulled) - depth :] = extremes[-1 - depth]
    return pulled


@compiled
def count_differing(extremes: Floats, bulk: Sums) -> float:
    """How many values differ from the most common one; exact while that is under `kept`."""
    half = len(extremes) // 2
    if bulk.n > 0 and extremes[half - 1] != extremes[half]:
        return float(half)
    longest = run = 0
    for i in range(len(extremes)):
        run = run + 1 if i > 0 and extremes[i] == extremes[i - 1] else 1
        if bulk.n == 0 or extremes[i] == extremes[half]:
            longest = max(longest, run)
    return float(len(extremes) - longest)


@compiled
def find_window(extremes: Floats, bulk: Sums, budget: float, outliers: int) -> Window:
    """Alternate between the clip level about a centre and the mean of the clipped values."""
    if len(extremes) == 0:
        return Window(-math.inf, math.nan, math.inf, 0.0)
    extremes = pulled_in(extremes, outliers)
    differing = count_differing(extremes, bulk)
    if differing == 0:
        return Window(extremes[0], extremes[0], extremes[0], 0.0)
    budget = min(budget, differing / 2)
    centre, level = bulk.pivot if bulk.n else middle_of(extremes), math.inf
    largest = np.empty(math.ceil(budget) - 1)
    step = 0.0
    for round_number in range(_MOST_ROUNDS):
        start, stop = 0, len(extremes)
        for j in range(len(largest)):
            below, above = centre - extremes[start], extremes[stop - 1] - centre
            largest[j] = max(below, above)
            start, stop = (start + 1, stop) if below > above else (start, stop - 1)
        rest = moments(extremes[start:stop], bulk, -math.inf, math.inf)
        size = math.hypot(
            rest.std * math.sqrt(rest.n - 1), (rest.mean - centre) * math.sqrt(rest.n)
        )
        level = clip_level(largest, size, budget)
        previous, centre = centre, moments(extremes, bulk, centre - level, centre + level).mean
        step, ratio = centre - previous, (centre - previous) / step
        if abs(step) <= 1e-12 * level:
            break
        if round_number % 2 and round_number < 12 and 0 < ratio < 0.9:
            centre += step * ratio / (1 - ratio)  # Aitken's jump to where the steps are heading.
    return Window(centre - level, centre, centre + level, differing)


@compiled
def side_moments(extremes: Floats, bulk: Sums, window: Window, side: int, outliers: int) -> Moments:
    """The sample behind the upper (`side = 1`) or lower (`side = -1`) limit.

    It is altered only in ways that move the mean toward that limit, except that a budget for
    outliers also clips the limit's own side.
    """
    if outliers > 0:
        rest = extremes[outliers:] if side > 0 else extremes[: max(len(extremes) - outliers, 0)]
        return moments(rest, bulk, window.floor, window.ceiling)
    if side > 0:
        return moments(extremes, bulk, window.floor, math.inf)
    return moments(extremes, bulk, -math.inf, window.ceiling)


@compiled
def reach(quantile: float, error: float, lean: float) -> float:
    """How far a limit lies from its mean, given the standard error.

    `lean` is the mean's third cumulant over its variance, positive toward the limit. It allows for
    large values not yet seen, and is near 0 on symmetric data.
    """
    allowance = quantile * quantile * _LEAN_WEIGHT * lean / 2 if lean > 0 else 0.0
    return allowance + math.hypot(allowance, quantile * error)


@compiled
def quantile_at(distance: float, error: float, lean: float) -> float:
    """The quantile at which `reach` equals `distance`. A negative distance gives a negative one."""
    if distance > 0 and lean > 0:
        error = math.hypot(error, math.sqrt(distance) * math.sqrt(_LEAN_WEIGHT * lean))
    return distance / error if distance and error < math.inf else 0.0


@compiled
def windows(summaries: Arrays, budget: float, outliers: int) -> Floats:
    """Rows of floors, centres and ceilings."""
    out = np.empty((3, len(summaries[0])))
    for i in range(out.shape[1]):
        extremes, bulk = row(summaries, i)
        out[0, i], out[1, i], out[2, i], _ = find_window(extremes, bulk, budget, outliers)
    return out


@compiled
def differing_counts(summaries: Arrays, outliers: int) -> Floats:
    counts = np.empty(len(summaries[0]))
    for i in range(len(counts)):
        extremes, bulk = row(summaries, i)
        counts[i] = count_differing(pulled_in(extremes, outliers), bulk)
    return counts


@compiled
def clipped_intervals(summaries: Arrays, quantiles: Floats, budget: float, outliers: int) -> Floats:
    """Rows of estimates, lower limits and upper limits, with a column for each summary."""
    out = np.empty((3, len(quantiles)))
    for i in range(len(quantiles)):
        extremes, bulk = row(summaries, i)
        window = find_window(extremes, bulk, budget, outliers)
        out[0, i], out[1, i], out[2, i] = window.centre, -math.inf, math.inf
        if window.differing < FEWEST_DIFFERING:
            continue
        for side in (-1, 1):
            n, mean, std, lean = side_moments(extremes, bulk, window, side, outliers)
            limit = mean + side * reach(quantiles[i], std / math.sqrt(n), side * lean / n)
            out[1 + (side > 0), i] = side * max(side * limit, side * window.centre)
    return out
