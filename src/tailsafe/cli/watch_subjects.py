"""What `watch` can follow: one mean, or the arms of an experiment."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

import tailsafe as ts
from tailsafe.cli.printing import json_line, plus_notes
from tailsafe.core import checks, text
from tailsafe.core.types import Array, Floats
from tailsafe.files.header import fold
from tailsafe.files.reader import Reader
from tailsafe.means.results import Estimate
from tailsafe.means.stream import Overlap
from tailsafe.state.documents import Document

ABOVE, BELOW = 10, 11  # Exit statuses, clear of those that errors and signals use.


@dataclass(frozen=True)
class Look:
    """The intervals after `n` values, by label, and the results that they came from."""

    n: int
    intervals: dict[str, Estimate[float]]
    results: dict[str, Any]
    notes: tuple[str, ...]

    def text_lines(self) -> list[str]:
        return [result.line(label) for label, result in self.results.items()]

    def json_lines(self) -> list[str]:
        labelled = self.results.items()
        return [json_line(({"arm": arm} if arm else {}) | r.to_dict()) for arm, r in labelled]


@dataclass(frozen=True)
class Thresholds:
    above: float | None
    below: float | None
    alternative: str

    def __post_init__(self) -> None:
        for name, value, useless in (
            ("--above", self.above, "less"),
            ("--below", self.below, "greater"),
        ):
            if value is not None:
                checks.real(name, value)
                if self.alternative == useless:
                    raise ValueError(f"{name} can never be met with --alternative {useless}")

    def status(self, look: Look) -> int:
        for interval in look.intervals.values():
            if self.above is not None and interval.low > self.above:
                return ABOVE
            if self.below is not None and interval.high < self.below:
                return BELOW
        return 0

    def explain(self, status: int) -> list[str]:
        side = f"above {self.above}" if status == ABOVE else f"below {self.below}"
        return [f"Stopped: the interval is {side}."] if status else []


class Subject(ABC):
    monitor: Any
    control: str | None = None

    @property
    def counts(self) -> tuple[int, int]:
        """Values counted, and values missing."""
        summaries = self.monitor.summaries
        return int(summaries.n.sum()), int(summaries.missing.sum())

    def labels(self, batch: pa.Table) -> Any:
        return batch.column(batch.num_columns - 1)

    def require_values(self) -> None:
        if not self.counts[0]:
            raise ValueError("the input has no values")

    def to_json(self) -> Document:
        content: Document = self.monitor.to_json()
        return content

    def restore(self, content: Document, reader: Reader) -> str:
        """Take up a saved state, and return how its settings differ from those asked for."""
        wanted, self.monitor = self.monitor.settings, self.monitor.from_json(content)
        return str(self.monitor.settings.differences(wanted))

    def draw(self, history: list[Look]) -> Any:
        from tailsafe.plots.band import draw_band

        ax = None
        for label in history[-1].intervals:
            points = [
                (look.n, i.estimate, i.low, i.high)
                for look in history
                if (i := look.intervals.get(label))
            ]
            n, estimate, low, high = np.transpose(points)
            ax = draw_band(ax, n, estimate, low, high, label)
        return ax

    @abstractmethod
    def add(self, values: Floats, labels: Array) -> None: ...

    @abstractmethod
    def look(self, notes: list[str]) -> Look: ...


class Mean(Subject):
    def __init__(self, interval: dict[str, Any]) -> None:
        self.monitor = ts.MeanMonitor(**interval)

    def add(self, values: Floats, labels: Array) -> None:
        self.monitor.update(values)

    def look(self, notes: list[str]) -> Look:
        result = plus_notes(self.monitor.result(), notes)
        return Look(result.n, {"": result}, {"": result}, result.notes)


class Arms(Subject):
    def __init__(self, interval: dict[str, Any], control: str) -> None:
        self.monitor = ts.SegmentMonitor(**interval)
        self.control, self._typed = fold(control), control
        self._overlaps: dict[str, Overlap] = {}

    def add(self, values: Floats, labels: Array) -> None:
        self.monitor.update(values, labels)

    def look(self, notes: list[str]) -> Look:
        control = self._control_label()
        counts = zip(self.monitor, self.monitor.summaries.n, strict=True)
        started = [label for label, n in counts if n]
        if control is None or not 2 <= len(started) == len(self.monitor):
            note = (
                f"Waiting for values in the control {self._typed!r} and in every other arm; "
                f"so far: {text.listed(started)}."
            )
            return Look(self.counts[0], {}, {}, (note,))
        results = {}
        for arm, comparison in self.monitor.compare(control).items():
            difference = comparison.difference
            limits = np.array([[difference.estimate], [difference.low], [difference.high]])
            self._overlaps[arm] = self._overlaps.get(arm, Overlap()).narrowed(limits)
            results[arm] = plus_notes(comparison, (*self._overlaps[arm].notes, *notes))
        every_note = dict.fromkeys(note for result in results.values() for note in result.notes)
        differences = {arm: result.difference for arm, result in results.items()}
        return Look(self.counts[0], differences, results, tuple(every_note))

    def require_values(self) -> None:
        super().require_values()
        self.monitor.compare(self._control_label() or self._typed)

    def to_json(self) -> Document:
        overlaps = {arm: overlap.to_json() for arm, overlap in self._overlaps.items()}
        return super().to_json() | {"overlaps": overlaps}

    def restore(self, content: Document, reader: Reader) -> str:
        differences = super().restore(content, reader)
        self._overlaps = {k: Overlap.from_json(v) for k, v in content.get("overlaps", {}).items()}
        for label in self.monitor:  # So that other spellings join the saved arms.
            reader.label_columns[reader.labels[0]].label_for(label)
        return differences

    def _control_label(self) -> str | None:
        return next((label for label in self.monitor if fold(label) == self.control), None)
