"""`SegmentMonitor`: one `MeanMonitor` for each label."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np

from tailsafe.blocks.arrays import as_vector, for_kernel, require_no_infinity
from tailsafe.blocks.labels import check_label_count, label_codes
from tailsafe.blocks.sources import spans
from tailsafe.blocks.threads import map_in_order
from tailsafe.core import text
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Alternative, Array
from tailsafe.means.comparison import Experiment
from tailsafe.means.contrast import compare_arms
from tailsafe.means.monitor import MeanMonitor, check_mergeable
from tailsafe.means.readout import as_estimates, intervals
from tailsafe.means.results import Estimate
from tailsafe.means.settings import Settings
from tailsafe.means.stream import BUFFER, Overlap, Saved
from tailsafe.state.documents import Document
from tailsafe.state.summaries import summaries_from_json, summaries_to_json

Label: TypeAlias = str | int | float


class SegmentMonitor(Saved):
    """Follow the mean of each segment of a stream. The options are those of `MeanMonitor`.

    Each segment's interval holds on its own, with no correction for the number of segments.
    Labels are text or numbers. Iterating gives them in order of first appearance.

    Examples:
        >>> plans = SegmentMonitor().update([5.0, 7.0, 60.0], ["free", "free", "paid"])
        >>> plans.update(80.0, "paid")["paid"].result().estimate
        70.0
        >>> list(plans)
        ['free', 'paid']
    """

    KIND = "SegmentMonitor"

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
        self.settings = Settings(
            confidence_level, sigma, moment, outliers, True, horizon, alternative
        )
        self._rows: dict[Label, int] = {}
        self._summaries = Summaries.empty(self.settings.kept, 0)
        self._pending_values: list[float] = []
        self._pending_rows: list[int] = []

    def update(self, values: Any, labels: Any) -> Self:
        """Add values, in place, with one label for all of them or a label for each."""
        numbers = for_kernel(as_vector(values, "values"))
        require_no_infinity(numbers, "values")
        if isinstance(labels, str) or not hasattr(labels, "__len__"):
            codes, distinct = np.zeros(len(numbers), np.int64), [labels]
        else:
            codes, distinct = label_codes(labels, "labels")
        if len(codes) != len(numbers):
            raise ValueError(f"there are {len(numbers):,} values but {len(codes):,} labels")
        rows = self._register(distinct)
        if len(numbers) >= BUFFER:
            self._summaries = self.summaries.merge(self._summarise(numbers, codes, len(rows)), rows)
            return self
        # A merge rewrites every summary, so small updates wait until it is worth that.
        self._pending_values += numbers.tolist()
        self._pending_rows += rows[codes].tolist()
        if len(self._pending_rows) > BUFFER + len(self._summaries.extremes):
            self._flush()
        return self

    def merge(self, other: "SegmentMonitor") -> Self:
        """Add another monitor's values, in place, on the terms of `MeanMonitor.merge`."""
        check_mergeable(self, other, SegmentMonitor)
        rows = self._register(list(other))
        self._summaries = self.summaries.merge(other.summaries, rows)
        return self

    def result(self) -> dict[Label, Estimate[float]]:
        """Every segment's current estimate, by label."""
        limits = intervals(self.summaries, self.settings)
        return dict(zip(self, as_estimates(limits, self.summaries, self.settings), strict=True))

    def compare(self, control: Label) -> Experiment:
        """Compare each other segment with `control`, corrected for how many there are now."""
        return compare_arms(list(self), self.summaries, control, (self.settings, self.settings))

    def __getitem__(self, label: Label) -> MeanMonitor:
        """The segment's monitor. It is a view: updating either one updates the other."""
        if label not in self._rows:
            raise KeyError(f"no segment {label!r}; there are {text.listed(list(self))}")
        return _Segment(self, self._rows[label])

    def __iter__(self) -> Iterator[Label]:
        return iter(self._rows)

    def __contains__(self, label: object) -> bool:
        return label in self._rows

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<{self.KIND} of {text.counted(len(self), 'segment')}>"

    @property
    def summaries(self) -> Summaries:
        self._flush()
        return self._summaries

    def _flush(self) -> None:
        if self._pending_rows or len(self._summaries) < len(self):
            values, rows = np.array(self._pending_values), np.array(self._pending_rows, np.int64)
            self._summaries = self._summaries.merge(self._summarise(values, rows, len(self)))
            self._pending_values, self._pending_rows = [], []

    def _summarise(self, values: Array, codes: Array, count: int) -> Summaries:
        def part(span: slice) -> Summaries:
            return Summaries.of_groups(values[span], codes[span], count, self.settings.kept)

        return functools.reduce(Summaries.merge, map_in_order(part, spans(len(values))))

    def _register(self, labels: list[Any]) -> Array:
        """The row of each label. New labels are added only if all of them are fit."""
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
        for label in labels:
            if label is None or (isinstance(label, float) and not math.isfinite(label)):
                raise ValueError(f"every value needs a label, but labels holds {label!r}")
            if not isinstance(label, str | int | float):
                raise TypeError(f"labels must be text or numbers, got {label!r}")
        check_label_count(len(self) + sum(label not in self._rows for label in labels))
        return np.array([self._rows.setdefault(label, len(self)) for label in labels], np.int64)

    def to_json(self) -> Document:
        return {
            "settings": dataclasses.asdict(self.settings),
            "labels": list(self),
            "summaries": summaries_to_json(self.summaries),
        }

    @classmethod
    def from_json(cls, content: Document) -> Self:
        monitor = cls()
        monitor.settings = Settings(**content["settings"])
        monitor._register(content["labels"])
        kept = monitor.settings.kept
        monitor._summaries = summaries_from_json(content["summaries"], kept, len(monitor))
        return monitor


class _Segment(MeanMonitor):
    """A monitor whose summary is one row of a `SegmentMonitor`'s."""

    def __init__(self, parent: SegmentMonitor, row: int) -> None:
        self._parent, self._row = parent, row
        self.settings, self._pending, self._overlap = parent.settings, [], Overlap()

    def update(self, x: Any) -> Self:
        self._absorb(x)
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Segment) and (other._parent, other._row) == (
            self._parent,
            self._row,
        )

    @property
    def _summary(self) -> Summaries:
        return self._parent.summaries.take(np.array([self._row]))

    @_summary.setter
    def _summary(self, summary: Summaries) -> None:
        rows = np.arange(len(self._parent))
        rows[self._row] = len(rows)
        self._parent._summaries = Summaries.stack([self._parent.summaries, summary]).take(rows)
