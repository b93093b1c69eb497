"""The verbs that every monitor of one fixed mean shares."""

from abc import abstractmethod
from typing import Any, Self

from tailsafe.base import checks
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array
from tailsafe.data.arrays import as_vector
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.notes import notes_on_row
from tailsafe.intervals.readout import Readout
from tailsafe.intervals.results import Estimate, Path
from tailsafe.kernels.limits import Limits
from tailsafe.means.sequential import looks
from tailsafe.monitors.intake import Intake
from tailsafe.monitors.overlap import Overlap
from tailsafe.summaries.summary import Summaries


class Stream(Intake):
    """A monitor of one mean, which notices if its intervals stop overlapping."""

    # Outliers allowed by the enclosing SequentialMedianOfMeans; ignored when checking sigma.
    outer_outliers = 0

    _overlap = Overlap()

    def result(self) -> Estimate:
        """Return the current estimate and interval. Look as often as you like.

        Raises:
            ValueError: If the data refute `sigma` or `moment`.
        """
        self._flush()
        readout = self._read_out()
        self._overlap = self._overlap.narrowed(readout.limits)
        return as_estimates(readout, self._summary, self.settings, self._overlap.notes)[0]

    def path(self, x: Any, *, every: int = 100) -> Path:
        """Add `x`, looking at each multiple of `every` values and at the end.

        Returns:
            The interval at each of those looks.

        Raises:
            ValueError: As `update` and `result` do.
            TypeError: As `update` does.
        """
        every = checks.whole("every", every)
        start = int(self.summaries.n[0])
        values = as_vector(x, "x")
        summary = self._including(values)
        limits = self._trace(values, summary, every)
        self._summary = summary
        self._overlap = self._overlap.narrowed(limits)
        return Path(
            n=looks(start, int(summary.n[0]), every),
            estimate=limits.estimate,
            low=limits.low,
            high=limits.high,
            notes=self._overlap.notes + notes_on_row(self._read_out(), 0, self.settings),
        )

    def to_json(self) -> Document:
        return super().to_json() | {"overlap": self._overlap.to_json()}

    @classmethod
    def from_json(cls, content: Document) -> Self:
        stream = super().from_json(content)
        stream._overlap = Overlap.from_json(content["overlap"])
        return stream

    @abstractmethod
    def _read_out(self) -> Readout:
        """The current interval."""

    @abstractmethod
    def _trace(self, values: Array, summary: Summaries, every: int) -> Limits:
        """The interval at each look, as the values are added. `summary` includes them all."""
