"""A lower limit on the mean of values that have a known least value, by betting against each mean.

Proved in docs/proofs.md. An upper limit is the same, for the values with their signs reversed.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.elementwise import clip, each, total
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.search import first_crossing
from tailsafe.kernels.summaries import Ragged, Summary, size_of, summary_at
from tailsafe.kernels.sums import clamp, moments, transformed

# Factors are multiplied in runs, to spare most logarithms. Capping them keeps a run from
# overflowing, and can only lower the wealth.
_RUN = 16
_LARGEST_FACTOR = 1e18


class Worst(NamedTuple):
    """A sample that earns no more than the real one at any stake, as heights above the least value.

    It has each of the `heights` once, and in place of the bulk, two heights that each count for
    many values.
    """

    heights: Floats
    n_low: float
    low: float
    n_high: float
    high: float


class Shares(NamedTuple):
    """The shares of the wealth that are staked on each value, and a weight for each share."""

    shares: Floats
    weights: Floats


@compiled
def worst_case(summary: Summary, least: float, sign: float, outliers: int) -> Worst:
    """For the values times `sign`, none of which is below `least`."""
    extremes, bulk = summary
    heights = np.empty(len(extremes))
    for rank in range(len(extremes)):
        value = extremes[rank] if sign > 0 else extremes[-1 - rank]
        heights[rank] = sign * value - least
    low = high = n_high = 0.0
    if bulk.n > 0:
        # Of all samples with the bulk's least value, mean and variance, the worst has two values.
        half = len(extremes) // 2
        edge = extremes[half - 1] if sign > 0 else extremes[half]
        low = high = heights[half - 1]
        shift = sign * (bulk.pivot / bulk.scale - edge / bulk.scale)
        first, second, _ = transformed(bulk, sign, shift)
        if first > 0 and second > 0:
            n_high = min(first * first / second, bulk.n)
            high = low + first / n_high * bulk.scale
    for rank in range(min(outliers, len(heights))):  # The best values may be garbage.
        heights[-1 - rank] = 0.0
    return Worst(heights, bulk.n - n_high, low, n_high, high)


@compiled
def log_wealths(sample: Worst, height: float, stakes: Floats) -> Floats:
    """For each stake, the logarithm of the product of `1 + stake * (x - height)`."""
    logs = np.zeros(len(stakes))
    products = np.empty(len(stakes))
    for start in range(0, len(sample.heights), _RUN):
        products[:] = 1.0
        for value in sample.heights[start : start + _RUN]:
            for j in each(len(stakes)):
                products[j] *= _factor(stakes[j], value - height)
        for j in each(len(stakes)):
            logs[j] += np.log(products[j])
    if sample.n_low + sample.n_high > 0:
        for j in each(len(stakes)):
            logs[j] += sample.n_low * np.log1p(_gain(stakes[j], sample.low - height))
            logs[j] += sample.n_high * np.log1p(_gain(stakes[j], sample.high - height))
    return logs


@compiled
def _gain(stake: float, surplus: float) -> float:
    gain: float = clip(stake * surplus, -1.0, _LARGEST_FACTOR)
    return gain


@compiled
def _factor(stake: float, surplus: float) -> float:
    return 1 + _gain(stake, surplus)


@compiled
def log_mixture(logs: Floats, weights: Floats) -> float:
    """The logarithm of the weighted sum of `exp(logs)`, with no overflow."""
    largest = logs.max()
    relative = 0.0
    for j in each(len(logs)):
        relative += total(weights[j] * np.exp(logs[j] - largest))
    return float(largest + np.log(relative))


@compiled
def _excess_wealth(log_height: float, game: tuple[Worst, Shares, float]) -> float:
    sample, bets, threshold = game
    height = np.exp(log_height)
    if height < 1e-300:  # No stake could be formed. The limit is then the least value itself.
        return 0.0
    logs = log_wealths(sample, height, bets.shares / height)
    return log_mixture(logs, bets.weights) - threshold


@kernel(lambda summaries, *_: 20_000 * len(summaries.bulks))
def betting_limits(
    summaries: Ragged, end: float, sign: float, bets: Shares, threshold: float, outliers: int
) -> Floats:
    """Each summary's lower limit from its minimum (`sign = 1`), or upper from its maximum (-1)."""
    limits = np.full(len(summaries.bulks), end)
    for i in range(len(limits)):
        summary = summary_at(summaries, i)
        plain = moments(summary.extremes, summary.bulk)
        mean_height = sign * (plain.mean - end)
        if not 0 < mean_height < math.inf:
            continue
        game = (worst_case(summary, sign * end, sign, outliers), bets, threshold)
        # The search is in logarithms, so that it never passes the end of the range.
        n = size_of(summary)
        step = clamp(3 * plain.std / mean_height / np.sqrt(n), threshold / n, 1.0)
        height = np.exp(first_crossing(_excess_wealth, game, np.log(mean_height), -step, 1e-12))
        if height >= 1e-300:
            limits[i] = end + sign * height
    return limits
