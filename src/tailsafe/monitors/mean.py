"""`MeanMonitor`: the anytime interval of `mean`, in constant memory."""

from typing import Any, Self

from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Array, Moment
from tailsafe.intervals.readout import Readout, read_out
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.means.sequential import looks, stops_at_looks
from tailsafe.monitors.stream import Stream
from tailsafe.summaries.columns import prefixes
from tailsafe.summaries.summary import Summaries


class MeanMonitor(Stream):
    """Follow the mean of a stream, and look as often as you like.

    The result equals `mean(x, anytime=True)` on all the values so far, with the same options and
    guarantees. Memory is constant: about 5 kB, and a buffer of lone values.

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
        moment: Moment | None = None,
        minimum: float | None = None,
        maximum: float | None = None,
        independent: bool | None = None,
        outliers: int = 0,
        horizon: int | None = None,
        alternative: Alternative = "two-sided",
    ) -> None:
        settings = Settings(
            confidence_level=confidence_level,
            sigma=sigma,
            moment=moment,
            minimum=minimum,
            maximum=maximum,
            independent=independent,
            outliers=outliers,
            anytime=True,
            horizon=horizon,
            alternative=alternative,
        )
        super().__init__(settings)

    def merge(self, other: "MeanMonitor") -> Self:
        """Add another monitor's values, in place.

        The guarantee needs disjoint, independent shards that were not chosen by their results.
        `outliers` is then the budget for all of them together.

        Returns:
            The monitor itself.

        Raises:
            ValueError: If `other` has other settings, or is this monitor.
        """
        check_mergeable(self, other, MeanMonitor)
        self._summary = self.summaries.merge(other.summaries)
        return self

    def as_arm(self) -> Summaries:
        """What `compare` reads."""
        return self.summaries

    def _absorb(self, x: Any) -> None:
        self._summary = self._including(x)

    def _read_out(self) -> Readout:
        return read_out(self.summaries, self.settings, outer_outliers=self.outer_outliers)

    def _trace(self, values: Array, summary: Summaries, every: int) -> Limits:
        start = int(self._summary.n[0])
        counts = looks(start, int(summary.n[0]), every) - start
        parts = prefixes(self._summary, values, stops_at_looks(values, counts))
        return Limits.concatenated([read_out(part, self.settings).limits for part in parts])


def check_mergeable(monitor: Any, other: Any, kind: type[Any]) -> None:
    if not isinstance(other, kind):
        raise TypeError(f"other must be a {kind.__name__}, got {other!r}")
    if other == monitor:
        raise InputError("a monitor cannot merge with itself: every value would count twice")
    differences = monitor.settings.differences(other.settings)
    if differences:
        raise InputError(f"the monitors' settings differ: {differences}")
