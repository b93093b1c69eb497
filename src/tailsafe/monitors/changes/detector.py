"""`ChangeDetector`: say when a stream's mean changes, and follow the mean since then."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tailsafe.base import checks
from tailsafe.base.state_files import Document
from tailsafe.base.types import Alternative, Array, Moment
from tailsafe.data.arrays import as_vector
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.moment_bound import catoni_limits, check_bound
from tailsafe.intervals.readout import read_out, with_limits
from tailsafe.intervals.results import Estimate, Path, interval_of
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.means.sequential import looks, stops_at_looks
from tailsafe.monitors.changes.search import Change, Search
from tailsafe.monitors.intake import Intake
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.columns import extended

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ChangeDetector(Intake):
    """Report each change in a stream's mean, and then start afresh from it.

    If the mean never changes, the chance of an alarm is at most `1 - confidence_level` for each
    million rows. That is proved with `sigma`, `moment` or a range, and is otherwise approximate.
    The changes do not depend on how the values are batched. Memory grows with the logarithm of the
    number of rows. The options are those of `MeanMonitor`, and rows are taken to be in time order.

    Examples:
        >>> import numpy as np
        >>> latencies = np.random.default_rng(0).lognormal(3, 1, 30_000)
        >>> latencies[20_000:] *= 2
        >>> detector = ChangeDetector().update(latencies)
        >>> [(round(change.row, -2), round(change.before)) for change in detector.changes]
        [(20000, 33)]
        >>> round(detector.result().estimate)
        67
    """

    KIND = "ChangeDetector"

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
        self._search = Search(settings)

    @property
    def changes(self) -> list[Change]:
        """The changes so far, in order."""
        self._flush()
        return list(self._search.changes)

    def result(self) -> Estimate:
        """Return the mean since the last change. Look as often as you like.

        The data chose where that stretch begins, so after a change it is always `approximate`.

        Raises:
            ValueError: If the data refute `sigma` or `moment`.
        """
        self._flush()
        settings = self.settings
        summary = self._search.since_change
        if settings.has_moment_bound:
            # A change that is yet to be found would look like too large a spread.
            check_bound(self._search.older_half, settings)
            limits = catoni_limits(summary, settings)
            readout = with_limits(limits, "finite-sample", summary, settings)
        else:
            readout = read_out(summary, settings)
        if self._search.changes:
            readout = dataclasses.replace(readout, guarantee="approximate")
        return as_estimates(readout, summary, settings)[0]

    def path(self, x: Any, *, every: int = 100) -> Path:
        """Add `x`, looking at each multiple of `every` values and at the end.

        Returns:
            The `result` at each of those looks. Its `n` counts from the stream's start.

        Raises:
            ValueError: As `update` and `result` do.
            TypeError: As `update` does.
        """
        every = checks.whole("every", every)
        values = as_vector(x, "x")
        start = int(self.summaries.n[0])
        counts = looks(start, int(self._including(values).n[0]), every)
        *batches, rest = np.split(values, stops_at_looks(values, counts - start))
        results = [self.update(batch).result() for batch in batches]
        self.update(rest)
        limits = Limits.of([interval_of(result) for result in results])
        return Path(counts, *limits, notes=results[-1].notes if results else ())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the whole stream, as up to 256 means of blocks, with its changes. Return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        from tailsafe.plots.changes import draw_changes

        changes = self.changes
        middles, means = self.summaries.block_means()
        edges = [0, *(change.row for change in changes), self.summaries.rows_seen]
        levels = [*(change.before for change in changes), self.result().estimate]
        alarms = [change.detected_at for change in changes]
        return draw_changes(ax, middles, means, edges, levels, alarms)

    def _absorb(self, x: Any) -> None:
        summary = self._summary
        search = self._search
        block: Array
        for block in vector_source(x, "x"):
            summary = extended(summary, block, "x", summary.rows_seen - self._summary.rows_seen)
            require_in_range(summary.all_extremes, self.settings, "x")
            search = search.extended(block)
        self._summary = summary
        self._search = search

    def to_json(self) -> Document:
        return super().to_json() | {"search": self._search.to_json()}

    @classmethod
    def from_json(cls, content: Document) -> Self:
        detector = super().from_json(content)
        detector._search = Search.from_json(content["search"], detector.settings)
        return detector
