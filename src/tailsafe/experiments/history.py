"""Past data as a small distribution that is quick to draw whole experiments from."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.experiments.conversions import Conversions
from tailsafe.experiments.trimming import trim
from tailsafe.intervals import tuned
from tailsafe.kernels.histogram import BELOW, N_BINS, ZEROS, Scales
from tailsafe.summaries import histograms
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.passes import Job
from tailsafe.summaries.requests import Derived, Histogram
from tailsafe.summaries.segments import Totals
from tailsafe.summaries.summary import Summaries

_FINEST_BIN = 1e-4  # Of the range. Bins widen from about this, with their distance from the mean.
_BINS_JOINED = 3  # Drawing takes time for each value, and finer bins change no plan.
_ROUNDING = 1e-3  # A bin's spread that is this much smaller than its distance from the mean is 0.


class Distribution(NamedTuple):
    """Rising values, and the chance of each."""

    values: Floats
    chances: Floats

    @property
    def mean(self) -> float:
        return float(self.chances @ self.values)

    @property
    def std(self) -> float:
        return float(np.sqrt(self.chances @ (self.values - self.mean) ** 2))

    def moved_to(self, mean: float, std: float) -> "Distribution":
        """The same shape, with this mean and this standard deviation."""
        return Distribution(mean + (self.values - self.mean) * (std / self.std), self.chances)

    def scaled(self, lift: float) -> "Distribution":
        """A lift is relative to the mean's size, so a positive one shrinks a negative mean."""
        values = self.values * (1 + lift * np.sign(self.mean))
        order = np.argsort(values, kind="stable")
        return Distribution(values[order], self.chances[order])


class History(NamedTuple):
    """`n` observations, in units of the largest, from `n_assigned` rows or units."""

    distribution: Distribution
    n: int
    n_assigned: int
    is_tied_at_cut: bool
    conversions: Conversions | None = None

    @property
    def largest_lift(self) -> float:
        return np.inf if self.conversions is None else self.conversions.largest_lift

    def lifted(self, lift: float) -> Distribution:
        """With more conversions or, for any other metric, with every value scaled."""
        before = self.distribution
        if self.conversions is None:
            return before.scaled(lift)
        if len(before.values) == 2 and before.values[0] == 0:  # The rows as they came.
            converted = min(before.chances[1] * (1 + lift), 1.0)
            return Distribution(before.values, np.array([1 - converted, converted]))
        variance = self.conversions.lifted_variance((before.std / before.mean) ** 2, lift)
        size = abs(before.mean)
        return before.moved_to(before.mean + lift * size, size * np.sqrt(variance))


def read_history(
    columns: Columns, quantity: Derived, summary: Summaries, n_assigned: int, *, to_trim: bool
) -> Job[History]:
    least = summary.all_extremes[:1]
    greatest = summary.all_extremes[-1:]
    if summary.n[0] < tuned.FEWEST_DIFFERING or least == greatest:
        raise InputError(f"history needs at least {tuned.FEWEST_DIFFERING} values, not all equal")
    mean = summary.plain_means()
    if mean == 0:
        raise InputError("history has a mean of 0, so no lift can be relative to it")
    unit = _FINEST_BIN * greatest - _FINEST_BIN * least
    scales = histograms.covering(least, greatest, centres=mean, units=unit, pivots=mean)
    [bins] = yield [Histogram(columns, quantity, scales)]
    is_tied = False
    if to_trim:
        trimmed = yield from trim(columns, quantity, summary)
        is_tied = bool(trimmed.is_tied[0])
    distribution = _two_values_a_bin(bins.totals, scales, least[0], greatest[0])
    return History(distribution, int(summary.n[0]), n_assigned, is_tied)


def _two_values_a_bin(bins: Totals, scales: Scales, least: float, greatest: float) -> Distribution:
    """A standard deviation to each side of a bin's mean, which keeps its mean and its variance."""
    starts = [ZEROS, *range(BELOW, N_BINS, _BINS_JOINED)]
    sums = {name: np.add.reduceat(of_bins[0], starts) for name, of_bins in bins.items()}
    [filled] = np.nonzero(sums["count"])
    counts = sums["count"][filled]
    distances = sums["first"][filled] / counts
    spreads = np.sqrt(np.maximum(sums["second"][filled] / counts - distances**2, 0))
    spreads[spreads < _ROUNDING * np.abs(distances)] = 0
    pairs = scales.pivots + scales.units * np.array([distances - spreads, distances + spreads])
    pairs[:, filled == ZEROS] = 0
    size = max(abs(least), abs(greatest))
    values, codes = np.unique(pairs.clip(least, greatest).ravel() / size, return_inverse=True)
    chances = np.bincount(codes, np.tile(counts, 2))
    return Distribution(values, chances / chances.sum())
