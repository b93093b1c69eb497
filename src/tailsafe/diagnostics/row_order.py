"""Sums over a column that show whether its values depend on their order."""

import numpy as np

from tailsafe.base.types import Floats

STRETCHES = 10  # The rows are cut into this many consecutive parts, to look for drift.


class RowOrder:
    """Takes a column of `n` values, a block at a time.

    Rises and falls compare neighbours as they are. The sums are of values clipped to
    `[floor, ceiling]` and then scaled to `[-1, 1]`.
    """

    def __init__(self, n: int, *, floor: float, ceiling: float) -> None:
        self.rises = 0
        self.falls = 0
        self._n = n
        self._floor = floor
        self._ceiling = ceiling
        self._seen = 0
        self._last_value = np.empty(0)  # It is the neighbour of the next block's first.
        self._stretch_sums = np.zeros(STRETCHES)
        self._stretch_counts = np.zeros(STRETCHES)
        self._squares = 0.0
        self._lag_products = 0.0

    def update(self, values: Floats) -> None:
        linked = np.concatenate((self._last_value, values))
        self.rises += int(np.count_nonzero(linked[1:] > linked[:-1]))
        self.falls += int(np.count_nonzero(linked[1:] < linked[:-1]))

        scaled = self._scaled(values)
        linked_scaled = np.concatenate((self._scaled(self._last_value), scaled))
        self._lag_products += float(linked_scaled[1:] @ linked_scaled[:-1])
        self._squares += float(scaled @ scaled)

        stretches = np.arange(self._seen, self._seen + len(values)) * STRETCHES // self._n
        self._stretch_sums += np.bincount(stretches, weights=scaled, minlength=STRETCHES)
        self._stretch_counts += np.bincount(stretches, minlength=STRETCHES)
        self._seen += len(values)
        self._last_value = linked[-1:]

    def variance(self) -> float:
        return self._squares / self._n - self._mean() ** 2

    def autocorrelation(self) -> float:
        """At a lag of one row."""
        covariance = self._lag_products / (self._n - 1) - self._mean() ** 2
        return covariance / self.variance()

    def drift_statistic(self) -> float:
        """The spread of the stretches' means, which is chi-squared if rows are independent."""
        deviations = self._stretch_sums / self._stretch_counts - self._mean()
        return float((self._stretch_counts * deviations**2).sum()) / self.variance()

    def _mean(self) -> float:
        return float(self._stretch_sums.sum()) / self._n

    def _scaled(self, values: Floats) -> Floats:
        half_range = self._ceiling / 2 - self._floor / 2
        centred: Floats = values.clip(self._floor, self._ceiling) - (self._floor + half_range)
        return centred / (half_range or 1.0)
