"""Taking in the values of one stream, and keeping a summary of them all."""

import dataclasses
import sys
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from tailsafe.base.state_files import Document
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.settings import Settings
from tailsafe.monitors.saved import Saved
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.as_json import summaries_from_json, summaries_to_json
from tailsafe.summaries.columns import extended, is_short_vector, summarise_column
from tailsafe.summaries.summary import Summaries

BUFFER = 4096  # Lone values wait until there are this many: a kernel's call costs microseconds.


class Intake(Saved):
    """One stream of values. A monitor is not safe to update from two threads at once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._least = -sys.float_info.max if settings.minimum is None else settings.minimum
        self._greatest = sys.float_info.max if settings.maximum is None else settings.maximum
        self._pending: list[float] = []
        self._summary = Summaries.empty(settings.kept)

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
        }

    @classmethod
    def from_json(cls, content: Document) -> Self:
        stream = cls._blank(Settings(**content["settings"]))
        stream._summary = summaries_from_json(content["summary"], stream.settings.kept, rows=1)
        return stream

    @classmethod
    def _blank(cls, settings: Settings) -> Self:
        """A stream with these settings, for which a subclass's own constructor has not run."""
        stream = cls.__new__(cls)
        Intake.__init__(stream, settings)
        return stream

    @abstractmethod
    def _absorb(self, x: Any) -> None:
        """Add the values, or raise and change nothing."""
