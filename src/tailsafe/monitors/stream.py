"""The verbs that every monitor of one stream shares."""

import dataclasses
import sys
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from tailsafe.base import checks
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array
from tailsafe.data.arrays import as_vector
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.notes import notes_on_row
from tailsafe.intervals.readout import Readout
from tailsafe.intervals.results import Estimate, Path
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.means.sequential import looks
from tailsafe.monitors.overlap import Overlap
from tailsafe.monitors.saved import Saved
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.as_json import summaries_from_json, summaries_to_json
from tailsafe.summaries.columns import extended, is_short_vector, summarise_column
from tailsafe.summaries.summary import Summaries

BUFFER = 4096  # Lone values wait until there are this many: a kernel's call costs microseconds.


class Stream(Saved):
    """One stream of values. A monitor is not safe to update from two threads at once."""

    # Outliers allowed by the enclosing SequentialMedianOfMeans; ignored when checking sigma.
    outer_outliers = 0

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._least = -sys.float_info.max if settings.minimum is None else settings.minimum
        self._greatest = sys.float_info.max if settings.maximum is None else settings.maximum
        self._pending: list[float] = []
        self._summary = Summaries.empty(settings.kept)
        self._overlap = Overlap()

    def update(self, x: Any) -> Self:
        """Add one value or many, in place. Missing values are skipped and counted.

        Returns:
            The monitor itself.

        Raises:
            ValueError: If a value is infinite or out of range. Nothing is then added.
            TypeError: If `x` holds anything but numbers. Nothing is then added.
        """
        if (isinstance(x, float) or type(x) is int) and self._least <= x <= self._greatest:
            self._pending.append(x)
        else:
            self._flush()
            self._absorb(x)
        if len(self._pending) >= BUFFER:
            self._flush()
        return self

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

    @property
    def summaries(self) -> Summaries:
        self._flush()
        return self._summary

    def __repr__(self) -> str:
        return f"<{self.KIND} of {self.summaries.n[0]:,} values>"

    def _flush(self) -> None:
        if self._pending:
            self._absorb(np.fromiter(self._pending, float, len(self._pending)))
            self._pending = []

    def _including(self, x: Any) -> Summaries:
        """The summary as it would be with these values."""
        if is_short_vector(x):
            summary = extended(self._summary, x, "x")
        else:
            source = vector_source(x, "x")
            summary = summarise_column(source, "x", self.settings.kept, earlier=self._summary)
        require_in_range(summary.all_extremes, self.settings, "x")
        return summary

    def to_json(self) -> Document:
        return {
            "settings": dataclasses.asdict(self.settings),
            "summary": summaries_to_json(self.summaries),
            "overlap": self._overlap.to_json(),
        }

    @classmethod
    def from_json(cls, content: Document) -> Self:
        stream = cls._blank(Settings(**content["settings"]))
        stream._summary = summaries_from_json(content["summary"], stream.settings.kept, rows=1)
        stream._overlap = Overlap.from_json(content["overlap"])
        return stream

    @classmethod
    def _blank(cls, settings: Settings) -> Self:
        """A stream with these settings, for which a subclass's own constructor has not run."""
        stream = cls.__new__(cls)
        Stream.__init__(stream, settings)
        return stream

    @abstractmethod
    def _absorb(self, x: Any) -> None:
        """Add the values, or raise and change nothing."""

    @abstractmethod
    def _read_out(self) -> Readout:
        """The current interval."""

    @abstractmethod
    def _trace(self, values: Array, summary: Summaries, every: int) -> Limits:
        """The interval at each look, as the values are added. `summary` includes them all."""
