"""The `approximate` test of a window against its baseline, for change detection."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import (
    SkewWeights,
    Window,
    find_window,
    reach,
    side_moments,
    weighted_skew,
)
from tailsafe.kernels.dependence import (
    Batches,
    new_batches,
    order_window,
    pooled_batches,
    standard_batches,
    vary_too_much,
)
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.one_mean import MeanRules
from tailsafe.kernels.order import blocks_at
from tailsafe.kernels.summaries import Ragged, Summary, summary_at
from tailsafe.kernels.sums import Moments, clipped_moments

ROUNDING = 1e-12  # Means that differ by less than this share of their size are equal.


class LocalRules(NamedTuple):
    """How alike neighbouring rows are judged to be. Each is described in `intervals.tuned`."""

    fewest_batches: int
    caution: float
    run_skew: float
    own_skew: SkewWeights


class _Stretch(NamedTuple):
    """Some rows, their clipped moments, and how many of them are worth an independent one.

    `run_skew` is what their likeness adds to the skew of a sum.
    """

    summary: Summary
    window: Window
    clipped: Moments
    inflation: float
    run_skew: float


@kernel(lambda *_: 4000)
def shift_limits(
    both: Ragged, quantile: float, rules: MeanRules, local: LocalRules
) -> tuple[float, float]:
    """Limits for the mean of the second summary, the window, less that of the first.

    The baseline is clipped on both sides, or one wild value would hide every later change.
    """
    length = both.order.stop_rows[1]
    baseline = _stretch(both, 0, length, rules, local)
    latest = _stretch(both, 1, length, rules, local)
    shift = latest.clipped.mean - baseline.clipped.mean
    rounding = ROUNDING * abs(baseline.clipped.mean)
    down = np.hypot(
        _window_reach(latest, baseline, -1, quantile, rules, local),
        _reach(baseline.clipped, 1, baseline.inflation, quantile, local),
    )
    up = np.hypot(
        _window_reach(latest, baseline, 1, quantile, rules, local),
        _reach(baseline.clipped, -1, baseline.inflation, quantile, local),
    )
    return shift - max(down, rounding), shift + max(up, rounding)


@kernel(lambda *_: 2000)
def describe(
    summaries: Ragged, length: int, rules: MeanRules, local: LocalRules
) -> tuple[float, float, float]:
    """One summary's clipped mean and spread, and its inflation for windows of this length."""
    stretch = _stretch(summaries, 0, length, rules, local)
    return stretch.clipped.mean, stretch.clipped.std, stretch.inflation


@compiled
def _stretch(
    summaries: Ragged, i: int, length: int, rules: MeanRules, local: LocalRules
) -> _Stretch:
    summary = summary_at(summaries, i)
    window = find_window(summary, rules.budget, rules.outliers)
    edges = order_window(summary, window, rules.outliers)
    clipped = clipped_moments(summary.extremes, summary.bulk, *edges)
    inflation = 1.0
    run_skew = 0.0
    if rules.reads_order:
        blocks = blocks_at(summaries.order, i)
        fine = standard_batches(blocks, summary, edges, clipped, new_batches())
        if vary_too_much(fine, rules.order):
            inflation, batches = _local_inflation(fine, clipped.n * length / blocks.stop_row, local)
            skew_of_sums = clipped.std * (batches.sums**3).sum() / (batches.sums**2).sum()
            run_skew = skew_of_sums - clipped.skew
    return _Stretch(summary, window, clipped, inflation, run_skew)


@compiled
def _local_inflation(batches: Batches, longest: float, local: LocalRules) -> tuple[float, Batches]:
    """The largest Allan variance of batches up to this size, over that of independent rows.

    It comes from the differences between neighbours, so a slow drift does not hide a change. The
    longest batches are returned too.
    """
    largest = 1.0
    while True:
        largest = max(largest, _allan_bound(batches, local.caution))
        if len(batches.counts) < 2 * local.fewest_batches or 2 * batches.counts.mean() > longest:
            return largest, batches
        batches = pooled_batches(batches, 2)


@compiled
def _allan_bound(batches: Batches, caution: float) -> float:
    """Raised for its own error, by Wilson and Hilferty's form of the chi-squared quantile."""
    means: Floats = batches.sums / batches.counts
    weights = 1 / (1 / batches.counts[1:] + 1 / batches.counts[:-1])
    ratio = (weights * (means[1:] - means[:-1]) ** 2).mean()
    variance = 2 / (9 * (2 / 3 * len(weights)))  # Overlapping differences are worth 2/3 each.
    shrunk = 1 - variance - caution * np.sqrt(variance)
    return float(ratio / shrunk**3) if shrunk > 0 else math.inf


@compiled
def _window_reach(
    latest: _Stretch,
    baseline: _Stretch,
    side: int,
    quantile: float,
    rules: MeanRules,
    local: LocalRules,
) -> float:
    """The further of its own reach, and how far a stretch of the baseline could stray to it."""
    # Its own inflation counts too: a window that is uneven may hold a burst, which is no change.
    inflation = max(latest.inflation, baseline.inflation)
    sample = side_moments(latest.summary, latest.window, side, rules.outliers)
    head_start = side * (sample.mean - latest.clipped.mean)
    own = head_start + _reach(sample, side, inflation, quantile, local)
    # Lone large values show in the window's own spread. A run of them, as in a queue, does not.
    n = latest.clipped.n
    skew = -side * baseline.run_skew / n
    error = baseline.clipped.std * np.sqrt(baseline.inflation / n)
    return max(own, reach(quantile, error, local.run_skew * max(skew, 0.0)))


@compiled
def _reach(
    sample: Moments, side: int, inflation: float, quantile: float, local: LocalRules
) -> float:
    """How far one limit lies from the sample's mean."""
    n = sample.n / inflation
    skew = weighted_skew(side * sample.skew / n, local.own_skew)
    return reach(quantile, sample.std / np.sqrt(n), skew)
