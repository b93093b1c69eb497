"""The verbs that every monitor of one stream shares."""

import dataclasses
import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from tailsafe.blocks.arrays import as_vector, for_kernel
from tailsafe.blocks.passes import refuse_infinity, summarise
from tailsafe.blocks.sources import vector_source
from tailsafe.core import checks
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Array, Floats, Ints
from tailsafe.means.readout import as_estimate
from tailsafe.means.results import Estimate, Path
from tailsafe.means.settings import Settings
from tailsafe.state import documents
from tailsafe.state.documents import Document, PathLike
from tailsafe.state.summaries import summaries_from_json, summaries_to_json

BUFFER = 4096  # Lone values wait until there are this many: a compiled call costs microseconds.
STALE = (
    "The intervals so far have no point in common, so the mean has probably moved, or the rows "
    "are sorted. The interval no longer describes the current mean; start a new monitor."
)


@dataclasses.dataclass(frozen=True)
class Overlap:
    """What all the intervals so far have in common. It is empty if the mean has moved."""

    low: float = -math.inf
    high: float = math.inf

    def narrowed(self, limits: Floats) -> "Overlap":
        return Overlap(
            float(limits[1].max(initial=self.low)), float(limits[2].min(initial=self.high))
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return (STALE,) if self.low > self.high else ()

    def to_json(self) -> list[str]:
        return [repr(self.low), repr(self.high)]  # JSON has no infinity.

    @classmethod
    def from_json(cls, content: list[str]) -> Self:
        low, high = map(float, content)
        return cls(low, high)


class Saved(ABC):
    """State that can be written to a file and read back."""

    KIND: str

    def save(self, path: PathLike) -> None:
        """Write the whole state as versioned JSON. The file is replaced atomically."""
        documents.save(path, self.KIND, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a state written by `save`. A damaged, foreign or newer file raises `StateError`."""
        return documents.load(path, cls.KIND, cls.from_json)

    @abstractmethod
    def to_json(self) -> Document: ...

    @classmethod
    @abstractmethod
    def from_json(cls, content: Document) -> Self: ...


class Stream(Saved):
    """One stream of values. A monitor is not safe to update from two threads at once."""

    excused = 0  # Garbage that a median over this stream and others has budgeted for.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._pending: list[float] = []
        self._summary = Summaries.empty(settings.kept)
        self._overlap = Overlap()

    def update(self, x: Any) -> Self:
        """Add one value or many, in place. Bad input raises, and changes nothing."""
        if isinstance(x, float) and x - x == 0.0:  # Finite, and the cheapest way to ask.
            self._pending.append(x)
        elif type(x) is int and abs(x) < 1e300:
            self._pending.append(float(x))
        else:
            self._flush()
            self._absorb(x)
        if len(self._pending) >= BUFFER:
            self._flush()
        return self

    def result(self) -> Estimate[float]:
        """The current estimate and interval. Look as often as you like."""
        summary, limits = self.summaries, self._limits()
        self._overlap = self._overlap.narrowed(limits)
        return as_estimate(limits, summary, self.settings, notes=self._overlap.notes)

    def path(self, x: Any, *, every: int = 100) -> Path:
        """Add `x`, and return the interval at each multiple of `every` values, and at the end."""
        every = checks.whole("every", every)
        start = int(self.summaries.n[0])
        values, summary = self._checked(x)
        counts = looks(start, start + len(values), every)
        limits = self._trace(values, summary, counts, every)
        self._summary, self._overlap = summary, self._overlap.narrowed(limits)
        return Path(counts, limits[0], limits[1], limits[2], self._overlap.notes)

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
        if type(x) is not np.ndarray or x.ndim != 1 or len(x) > BUFFER:
            source = vector_source(x, "x")
            return self._summary.merge(summarise(source, "x", self.settings.kept).summaries)
        # A short batch is mostly records among its own values, and seldom among all so far.
        values = for_kernel(as_vector(x, "x"))
        summary = self._summary.after_each(values, np.array([len(values)]))
        refuse_infinity(summary, values, "x")
        return summary

    def _checked(self, x: Any) -> tuple[Array, Summaries]:
        """The values that are not missing, and the summary as it would be with them."""
        values = as_vector(x, "x")
        summary = self._including(values)
        if summary.missing[0] > self._summary.missing[0]:
            values = values[~np.isnan(values)]
        return for_kernel(values), summary

    def to_json(self) -> Document:
        return {
            "settings": dataclasses.asdict(self.settings),
            "summary": summaries_to_json(self.summaries),
            "overlap": self._overlap.to_json(),
        }

    @classmethod
    def from_json(cls, content: Document) -> Self:
        stream = cls.__new__(cls)
        Stream.__init__(stream, Settings(**content["settings"]))
        stream._summary = summaries_from_json(content["summary"], stream.settings.kept, 1)
        stream._overlap = Overlap.from_json(content["overlap"])
        return stream

    @abstractmethod
    def _absorb(self, x: Any) -> None:
        """Add the values, or raise and change nothing."""

    @abstractmethod
    def _limits(self) -> Floats:
        """The current estimate, lower limit and upper limit, as one column."""

    @abstractmethod
    def _trace(self, values: Array, summary: Summaries, counts: Ints, every: int) -> Floats:
        """Add checked values, whose summary is `summary`, and give a column for each count."""


def looks(start: int, stop: int, every: int) -> Ints:
    """The multiples of `every` above `start`, and `stop` itself."""
    counts = np.arange(start - start % every + every, stop + every if stop > start else 0, every)
    counts[-1:] = stop
    return counts
