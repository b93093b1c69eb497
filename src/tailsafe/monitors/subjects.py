"""What a watch can follow: one mean, the mean since a change, or the arms of an experiment."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.base.state_files import Document
from tailsafe.experiments.results import Comparison
from tailsafe.files.batch import Batch
from tailsafe.files.labels import LabelColumn, label_key
from tailsafe.files.reader import Reader
from tailsafe.intervals.results import Estimate, interval_of
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.monitors.arrivals import TOO_SOON
from tailsafe.monitors.changes.detector import ChangeDetector
from tailsafe.monitors.changes.search import Change
from tailsafe.monitors.mean import MeanMonitor
from tailsafe.monitors.overlap import Overlap
from tailsafe.monitors.segments import SegmentMonitor


class Counts(NamedTuple):
    n: int
    missing: int


@dataclass(frozen=True)
class Look:
    """What `watch` has found so far.

    Attributes:
        n: How many values it has counted, in this run and in earlier ones.
        results: Each arm's `Comparison` by label or, under the label `""`, the one `Estimate`.
        notes: Anything that a reader should know, as sentences.
        changes: Those found since the look before.
    """

    n: int
    results: dict[str, Estimate | Comparison]
    notes: tuple[Note, ...]
    changes: tuple[Change, ...] = ()

    @property
    def result(self) -> Estimate:
        """The mean, if there are no arms."""
        estimate = self.results.get("")
        if not isinstance(estimate, Estimate):
            raise AttributeError("an experiment has no one result; use results[arm]")
        return estimate

    @property
    def intervals(self) -> dict[str, Interval]:
        """The mean's interval, or each arm's difference from the control."""
        return {
            label: interval_of(result.difference if isinstance(result, Comparison) else result)
            for label, result in self.results.items()
        }


class Subject(ABC):
    """A monitor, with the way to feed it batches and to look at it."""

    monitor: MeanMonitor | ChangeDetector | SegmentMonitor

    @property
    def has_news(self) -> bool:
        """Whether something has happened that should not wait for the next regular look."""
        return False

    @property
    def counts(self) -> Counts:
        summaries = self.monitor.summaries
        return Counts(int(summaries.n.sum()), int(summaries.missing.sum()))

    def require_result(self) -> None:  # noqa: B027 - one mean always has a result
        """Once the input has ended, raise if its values give nothing to show."""

    def to_json(self) -> Document:
        return self.monitor.to_json()

    def restore(self, content: Document) -> Settings:
        """Take up a saved state, and return the settings that it was saved with."""
        # The order is kept whatever `independent` says, so a resumed run may judge it otherwise.
        settings = content["settings"] | {"independent": self.monitor.settings.independent}
        self.monitor = self.monitor.from_json(content | {"settings": settings})
        return self.monitor.settings

    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    @abstractmethod
    def look(self) -> Look: ...


class OneMean(Subject):
    monitor: MeanMonitor

    def __init__(self, options: dict[str, Any]) -> None:
        self.monitor = MeanMonitor(**options)

    def add(self, batch: Batch) -> None:
        self.monitor.update(batch.values)

    def look(self) -> Look:
        result = self.monitor.result()
        return Look(result.n, {"": result}, result.notes)


class MeanSinceChange(Subject):
    monitor: ChangeDetector

    def __init__(self, options: dict[str, Any]) -> None:
        self.monitor = ChangeDetector(**options)
        self._n_shown = 0

    @property
    def has_news(self) -> bool:
        return len(self.monitor.changes) > self._n_shown

    def add(self, batch: Batch) -> None:
        self.monitor.update(batch.values)

    def look(self) -> Look:
        result = self.monitor.result()
        changes = tuple(self.monitor.changes[self._n_shown :])
        self._n_shown += len(changes)
        return Look(self.counts.n, {"": result}, result.notes, changes)

    def restore(self, content: Document) -> Settings:
        settings = super().restore(content)
        self._n_shown = len(self.monitor.changes)
        return settings


class ArmDifferences(Subject):
    monitor: SegmentMonitor

    def __init__(self, options: dict[str, Any], arms: LabelColumn, control: str) -> None:
        self.monitor = SegmentMonitor(**options)
        self.control = label_key(control)
        self._control_as_typed = control
        self._arms = arms
        self._overlaps: dict[str, Overlap] = {}

    def add(self, batch: Batch) -> None:
        self.monitor.update(batch.values, batch.table[self._arms.name])

    def look(self) -> Look:
        control = self._control_label()
        sizes = zip(self.monitor, self.monitor.summaries.n, strict=True)
        started = [label for label, n in sizes if n > 0]
        if control not in started or len(started) < 2:
            note = Note(
                "waiting",
                f"Waiting for values in the control {self._control_as_typed!r} and in another "
                f"arm; so far: {text.listed(started) or 'none'}.",
            )
            return Look(self.counts.n, {}, (note,))
        experiment = self.monitor.compare(control)
        results: dict[str, Estimate | Comparison] = {}
        for arm, comparison in experiment.items():
            limits = Limits.of([interval_of(comparison.difference)])
            overlap = self._overlaps.get(arm, Overlap()).narrowed(limits)
            if any(note.code == TOO_SOON for note in comparison.notes):
                overlap = Overlap()
            self._overlaps[arm] = overlap
            results[arm] = dataclasses.replace(comparison, notes=comparison.notes + overlap.notes)
        every_note = [note for result in results.values() for note in result.notes]
        return Look(self.counts.n, results, distinct([*every_note, *experiment.notes]))

    def require_result(self) -> None:
        self.monitor.compare(self._control_label() or self._control_as_typed)

    def to_json(self) -> Document:
        overlaps = {arm: overlap.to_json() for arm, overlap in self._overlaps.items()}
        return super().to_json() | {"control": self.control, "overlaps": overlaps}

    def restore(self, content: Document) -> Settings:
        settings = super().restore(content)
        # The summaries suit any control, so one that was mistyped can be corrected.
        saved = content["overlaps"] if content.get("control") == self.control else {}
        self._overlaps = {arm: Overlap.from_json(overlap) for arm, overlap in saved.items()}
        for label in self._labels():  # So that other spellings join the saved arms.
            self._arms.label_for(label)
        return settings

    def _labels(self) -> list[Any]:
        return list(self.monitor)

    def _control_label(self) -> str | None:
        matches = [label for label in self._labels() if label_key(label) == self.control]
        return matches[0] if matches else None


def subject_for(
    reader: Reader, options: dict[str, Any], *, changes: bool, arm: str | None, control: str | None
) -> Subject:
    if arm is None and control is None:
        return MeanSinceChange(options) if changes else OneMean(options)
    if arm is None or control is None:
        raise InputError("--arm and --control go together")
    if changes:
        raise InputError("--changes cannot be used with --arm; pick one arm with --where")
    return ArmDifferences(options, reader.label_columns[arm], str(control))
