"""Estimates with their lower and upper limits, as kernels fill them in."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Alternative, Array, Bools, Floats


class Interval(NamedTuple):
    """One estimate and its limits."""

    estimate: float
    low: float
    high: float

    def claiming(self, alternative: Alternative) -> "Interval":
        """As for `Limits`."""
        return Limits.of([self]).claiming(alternative).at(0)

    def is_unbounded(self, alternative: Alternative) -> bool:
        """As for `Limits`."""
        return bool(Limits.of([self]).is_unbounded(alternative)[0])


class Limits(NamedTuple):
    """Any number of intervals, with an entry for each in every array."""

    estimate: Floats
    low: Floats
    high: Floats

    @classmethod
    def unbounded(cls, length: int) -> "Limits":
        """Intervals that have no estimate and claim nothing."""
        return cls(np.full(length, math.nan), np.full(length, -math.inf), np.full(length, math.inf))

    @classmethod
    def of(cls, intervals: list[Interval]) -> "Limits":
        columns = np.array(intervals, np.float64).reshape(-1, 3).T.copy()
        return cls(*columns)

    @classmethod
    def concatenated(cls, parts: list["Limits"]) -> "Limits":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def at(self, i: int) -> Interval:
        return Interval(float(self.estimate[i]), float(self.low[i]), float(self.high[i]))

    def take(self, rows: Array) -> "Limits":
        return Limits(self.estimate[rows], self.low[rows], self.high[rows])

    def where(self, is_chosen: Bools, otherwise: "Limits") -> "Limits":
        """These intervals where they are chosen, and the others elsewhere."""
        pairs = zip(self, otherwise, strict=True)
        return Limits(*(np.where(is_chosen, own, other) for own, other in pairs))

    def clipped(self, floor: float, ceiling: float) -> "Limits":
        return Limits(*(column.clip(floor, ceiling) for column in self))

    def unbind(self, rows: Array) -> None:
        """Withdraw both limits of some intervals, in place."""
        self.low[rows] = -math.inf
        self.high[rows] = math.inf

    def claiming(self, alternative: Alternative) -> "Limits":
        """The intervals without the limit that a one-sided `alternative` does not claim."""
        if alternative == "greater":
            return self._replace(high=np.full(len(self.high), math.inf))
        if alternative == "less":
            return self._replace(low=np.full(len(self.low), -math.inf))
        return self

    def is_unbounded(self, alternative: Alternative) -> Bools:
        """For each interval, whether a limit that was asked for is infinite."""
        if alternative == "greater":
            return np.isinf(self.low)
        if alternative == "less":
            return np.isinf(self.high)
        return np.isinf(self.low) | np.isinf(self.high)
