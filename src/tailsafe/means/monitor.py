"""`MeanMonitor`: the anytime interval of `mean`, in constant memory."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tailsafe.blocks.sources import spans
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Alternative, Array, Floats, Ints
from tailsafe.means.readout import intervals
from tailsafe.means.settings import Settings
from tailsafe.means.stream import Stream


class MeanMonitor(Stream):
    """Follow the mean of a stream, and look as often as you like.

    The result equals `mean(x, anytime=True)` on all the values so far, with the same options and
    guarantees. Memory is constant: about 1 kB, and a buffer of lone values.

    Examples:
        >>> import numpy as np
        >>> monitor = MeanMonitor(sigma=2)
        >>> monitor.update(np.random.default_rng(0).exponential(2, 5000)).update(3.5).result()
        2.0289, 95% interval [1.9335, 2.1224] (finite-sample, anytime, n = 5,001)
    """

    KIND = "MeanMonitor"

    def __init__(
        self,
        *,
        confidence_level: float = 0.95,
        sigma: float | None = None,
        moment: tuple[float, float] | None = None,
        outliers: int = 0,
        horizon: int | None = None,
        alternative: Alternative = "two-sided",
    ) -> None:
        super().__init__(
            Settings(confidence_level, sigma, moment, outliers, True, horizon, alternative)
        )

    def merge(self, other: "MeanMonitor") -> Self:
        """Add another monitor's values, in place.

        The guarantee needs disjoint, independent shards that were not chosen by their results.
        `outliers` is then the budget for all of them together.
        """
        check_mergeable(self, other, MeanMonitor)
        self._summary = self.summaries.merge(other.summaries)
        return self

    def _absorb(self, x: Any) -> None:
        self._summary = self._including(x)

    def _limits(self) -> Floats:
        return intervals(self.summaries, self.settings, excused=self.excused)

    def _trace(self, values: Array, summary: Summaries, counts: Ints, every: int) -> Floats:
        stops = counts - self._summary.n[0]
        return np.hstack(
            [intervals(p, self.settings) for p in prefixes(self._summary, values, stops)]
        )


def prefixes(summary: Summaries, values: Array, stops: Ints) -> Iterator[Summaries]:
    """The summary after each `values[:stop]`, a few thousand at a time to bound the memory."""
    done = 0
    for span in spans(len(stops), 2 * summary.kept, cells=2**18):
        part = summary.after_each(values[done:], stops[span] - done)
        yield part
        if len(part):
            summary, done = part.take(np.array([len(part) - 1])), stops[span.stop - 1]


def check_mergeable(monitor: Any, other: Any, kind: type) -> None:
    if not isinstance(other, kind):
        raise TypeError(f"other must be a {kind.__name__}, got {other!r}")
    if other == monitor:
        raise ValueError("a monitor cannot merge with itself: every value would count twice")
    if differences := monitor.settings.differences(other.settings):  # type: ignore[attr-defined]
        raise ValueError(f"the monitors' settings differ: {differences}")
