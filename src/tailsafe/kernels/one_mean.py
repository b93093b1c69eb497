"""The `approximate` interval for one mean, and what else can be read off its summary."""

import math
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.clipping import (
    SkewWeights,
    Spared,
    estimated_moments,
    find_window,
    reach,
    side_moments,
    weighted_skew,
)
from tailsafe.kernels.dependence import (
    ALIKE,
    NOTHING,
    Dependence,
    OrderRules,
    dependence,
    new_batches,
    no_dependence,
    order_window,
)
from tailsafe.kernels.elementwise import count, each
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.order import blocks_at
from tailsafe.kernels.student import student_quantile, student_tail
from tailsafe.kernels.summaries import Ragged, Summary, size_of, summary_at
from tailsafe.kernels.sums import Moments, clipped_moments, moments, transformed

# What is read off one summary. `low` and `high` are for independent rows, and the wide limits are
# for rows that are alike. The verdict on the order says which apply.
READING = np.dtype(
    [
        ("estimate", np.float64),
        ("plain_mean", np.float64),
        ("low", np.float64),
        ("high", np.float64),
        ("wide_low", np.float64),
        ("wide_high", np.float64),
        ("effective_n", np.float64),
        ("df", np.float64),
        ("verdict", np.int32),
        ("is_binary", np.bool_),
    ],
    align=True,
)


class MeanRules(NamedTuple):
    """With fewer than `fewest_values`, or than `fewest_differing`, the interval is unbounded."""

    budget: float
    outliers: int
    fewest_values: int
    fewest_differing: int
    skew_weights: SkewWeights
    binary_skew_weights: SkewWeights
    reads_order: bool
    order: OrderRules


class _Sides(NamedTuple):
    """The samples behind the lower and the upper limit, and the weights for their skews."""

    low: Moments
    high: Moments
    weights: SkewWeights


@compiled
def is_binary(summary: Summary) -> bool:
    """Whether there are values, and every one of them is 0 or 1."""
    extremes, bulk = summary
    if len(extremes) == 0 or extremes[0] < 0 or extremes[-1] > 1:
        return False
    others = 0
    for i in each(len(extremes)):
        others += count((extremes[i] != 0) & (extremes[i] != 1))
    # Within 0 and 1, x - x**2 is positive except at the ends.
    first, second, _ = transformed(bulk, bulk.scale, bulk.pivot)
    return others == 0 and first - second <= 1e-12 * bulk.n


@compiled
def _limits(sides: _Sides, quantile: float, inflation: float) -> tuple[float, float]:
    low = _limit(sides.low, -1, sides.weights, quantile, inflation)
    high = _limit(sides.high, 1, sides.weights, quantile, inflation)
    return low, high


@compiled
def _limit(
    sample: Moments, side: int, weights: SkewWeights, quantile: float, inflation: float
) -> float:
    n = sample.n / inflation
    skew = weighted_skew(side * sample.skew / n, weights)
    return sample.mean + side * reach(quantile, sample.std / np.sqrt(n), skew)


@compiled
def _wide_limits(
    sides: _Sides, quantile: float, n: float, found: Dependence, rules: OrderRules
) -> tuple[float, float]:
    """The limits for rows that are alike: the same tail area, on fewer degrees of freedom.

    With very few, they would leave the data's scale, so they stop at the batches' means. A
    monitor's first rows may all lie in one swing, so early on its limits may reach further.
    """
    tail = student_tail(quantile, n - 1)
    low, high = _limits(sides, student_quantile(tail, found.df), found.inflation)
    slack = rules.fewest_for_trend / n
    floor = found.lowest - slack * (sides.low.mean - found.lowest)
    ceiling = found.highest + slack * (found.highest - sides.high.mean)
    return max(low, min(floor, found.lowest)), min(high, max(ceiling, found.highest))


@kernel(lambda summaries, *_: 500 * len(summaries.bulks) + 3 * len(summaries.order.counts))
def read_means(
    summaries: Ragged,
    rows: tuple[int, int],
    quantiles: Floats,
    spared: Spared,
    rules: MeanRules,
    out: Array,
) -> None:
    """Fill in a `READING` for each summary in this range of `rows`, with its quantile."""
    room = new_batches()
    for i in range(rows[0], rows[1]):
        summary = summary_at(summaries, i)
        n = size_of(summary)
        window = find_window(summary, rules.budget, rules.outliers)
        estimate = window.centre
        if len(spared.floors):
            estimate = estimated_moments(summary, window, spared, i).mean
        reading: Any = out[i]
        reading["estimate"] = estimate
        reading["plain_mean"] = moments(summary.extremes, summary.bulk).mean
        reading["is_binary"] = is_binary(summary)
        low = wide_low = -math.inf
        high = wide_high = math.inf
        found = no_dependence()
        if n >= rules.fewest_values and window.differing >= rules.fewest_differing:
            sides = _Sides(
                side_moments(summary, window, -1, rules.outliers),
                side_moments(summary, window, 1, rules.outliers),
                rules.binary_skew_weights if reading["is_binary"] else rules.skew_weights,
            )
            low, high = _limits(sides, quantiles[i], 1.0)
            low = min(low, estimate)
            high = max(high, estimate)
            if rules.reads_order:
                edges = order_window(summary, window, rules.outliers)
                clipped = clipped_moments(summary.extremes, summary.bulk, *edges)
                blocks = blocks_at(summaries.order, i)
                found = dependence(blocks, summary, edges, clipped, rules.order, room)
            if found.verdict != NOTHING:
                wide_low, wide_high = _wide_limits(sides, quantiles[i], n, found, rules.order)
        reading["low"] = low
        reading["high"] = high
        reading["wide_low"] = min(wide_low, low)
        reading["wide_high"] = max(wide_high, high)
        reading["effective_n"] = n / found.inflation if found.verdict == ALIKE else n
        reading["df"] = found.df
        reading["verdict"] = found.verdict
