"""`SegmentMonitor`: one `MeanMonitor` for each label."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.state_files import Document
from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Alternative, Array, Ints, Moment
from tailsafe.data.arrays import as_vector, concatenated, for_kernel, require_no_infinity
from tailsafe.data.blocks import BLOCK_CELLS, spans
from tailsafe.data.labels import check_label_count, label_codes
from tailsafe.experiments.results import Experiment
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.readout import read_out
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.monitors.arrivals import Arrivals
from tailsafe.monitors.compare_segments import compare_segments
from tailsafe.monitors.intake import BUFFER
from tailsafe.monitors.mean import MeanMonitor, check_mergeable
from tailsafe.monitors.overlap import STALE, Overlap
from tailsafe.monitors.saved import Saved
from tailsafe.summaries.as_json import summaries_from_json, summaries_to_json
from tailsafe.summaries.summary import Summaries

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
        moment: Moment | None = None,
        minimum: float | None = None,
        maximum: float | None = None,
        independent: bool | None = None,
        outliers: int = 0,
        horizon: int | None = None,
        alternative: Alternative = "two-sided",
    ) -> None:
        self.settings = Settings(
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
        self._rows: dict[Label, int] = {}
        self._summaries = Summaries.none(self.settings.kept)
        self._pending: list[tuple[Array, Ints]] = []  # Values, and the row of each.
        self._n_pending = 0
        self._arrivals = Arrivals(self.settings.kept)
        self._overlaps = Limits.unbounded(0)  # What each segment's intervals have had in common.

    def update(self, values: Any, labels: Any) -> Self:
        """Add values, in place, with one label for all of them or a label for each.

        Returns:
            The monitor itself.

        Raises:
            ValueError: If a value is infinite, out of range or unlabelled. Nothing is then added.
            TypeError: If the values are not numbers, or the labels neither text nor numbers.
        """
        numbers = as_vector(values, "values")
        require_no_infinity(for_kernel(numbers), "values")
        require_in_range(numbers, self.settings, "values")
        codes, distinct = _codes_of(labels, len(numbers))
        if len(numbers) > BLOCK_CELLS:
            self._flush()
        rows = self._register(distinct)
        if len(numbers) > BLOCK_CELLS:
            arrived = self._summarise(numbers, codes, len(rows))
            self._summaries = self._summaries.merge(arrived, rows)
            self._arrivals.add(numbers, rows[codes], len(self))
            return self
        # Adding values rewrites every summary, so small updates wait until it is worth that.
        self._pending.append((numbers.copy(), rows[codes]))
        self._n_pending += len(numbers)
        if self._n_pending > BUFFER + len(self._summaries.all_extremes):
            self._flush()
        return self

    def merge(self, other: "SegmentMonitor") -> Self:
        """Add another monitor's values, in place, on the terms of `MeanMonitor.merge`."""
        check_mergeable(self, other, SegmentMonitor)
        rows = self._register(list(other))
        self._summaries = self.summaries.merge(other.summaries, rows)
        self._arrivals.forget(len(self))
        return self

    def result(self) -> dict[Label, Estimate]:
        """Return every segment's current estimate, by label.

        Raises:
            ValueError: If a segment's data refute `sigma` or `moment`.
        """
        readout = read_out(self.summaries, self.settings)
        estimates = as_estimates(readout, self.summaries, self.settings)
        overlaps = self._every_overlap()
        np.maximum(overlaps.low, readout.limits.low, out=overlaps.low)
        np.minimum(overlaps.high, readout.limits.high, out=overlaps.high)
        for row in np.flatnonzero(overlaps.low > overlaps.high):
            notes = (STALE, *estimates[row].notes)
            estimates[row] = dataclasses.replace(estimates[row], notes=notes)
        return dict(zip(self, estimates, strict=True))

    def compare(self, control: Label) -> Experiment:
        """Compare each other segment with `control`, corrected for how many there are now.

        An arm that joined late is compared with the control's values from then on, if those are at
        least half of them. One with no values yet is left out.

        Returns:
            An `Experiment`, as `compare_by` does.

        Raises:
            ValueError: If there is no such segment or no other, or if either has no values.
        """
        return compare_segments(list(self), self.summaries, self._arrivals, control, self.settings)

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
        if not self._pending and len(self._summaries) == len(self):
            return
        values = concatenated([values for values, _ in self._pending])
        rows = np.concatenate([np.empty(0, np.int32), *(rows for _, rows in self._pending)])
        self._summaries = self._summaries.extended_by_code(values, rows, len(self))
        self._arrivals.add(values, rows, len(self))
        self._pending = []
        self._n_pending = 0

    def _summarise(self, values: Array, codes: Array, count: int) -> Summaries:
        def part(span: slice) -> Summaries:
            nothing = Summaries.none(self.settings.kept)
            return nothing.extended_by_code(values[span], codes[span], count)

        return functools.reduce(Summaries.merge, map_in_order(part, spans(len(values))))

    def _register(self, labels: list[Any]) -> Ints:
        """The row of each label. New labels are added only if all of them are fit."""
        labels = [_checked_label(label) for label in labels]
        new_labels = [label for label in labels if label not in self._rows]
        check_label_count(len(self) + len(new_labels))
        for label in new_labels:
            self._rows.setdefault(label, len(self))
        return np.array([self._rows[label] for label in labels], np.int64)

    def _replace_row(self, row: int, summary: Summaries) -> None:
        stacked = Summaries.stack([self.summaries, summary])
        rows = np.arange(len(self))
        rows[row] = len(self)
        self._summaries = stacked.take(rows)
        self._arrivals.forget(len(self))

    def _every_overlap(self) -> Limits:
        n_new = len(self) - len(self._overlaps.low)
        if n_new:
            self._overlaps = Limits.concatenated([self._overlaps, Limits.unbounded(n_new)])
        return self._overlaps

    def to_json(self) -> Document:
        _, lows, highs = self._every_overlap()
        overlaps = map(Overlap, lows.tolist(), highs.tolist())
        return {
            "settings": dataclasses.asdict(self.settings),
            "labels": list(self),
            "summaries": summaries_to_json(self.summaries),
            "arrivals": self._arrivals.to_json(),
            "segment_overlaps": [overlap.to_json() for overlap in overlaps],
        }

    @classmethod
    def from_json(cls, content: Document) -> Self:
        monitor = cls()
        monitor.settings = Settings(**content["settings"])
        monitor._register(content["labels"])
        kept = monitor.settings.kept
        monitor._summaries = summaries_from_json(content["summaries"], kept, rows=len(monitor))
        monitor._arrivals = Arrivals.from_json(content["arrivals"], kept, n_arms=len(monitor))
        overlaps = np.array(content["segment_overlaps"], np.float64).reshape(len(monitor), 2)
        _, lows, highs = monitor._every_overlap()
        lows[:] = overlaps[:, 0]
        highs[:] = overlaps[:, 1]
        return monitor


def _codes_of(labels: Any, n_values: int) -> tuple[Array, list[Any]]:
    """A code for each value, and the labels that the codes stand for."""
    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        return np.zeros(n_values, np.int64), [labels]
    codes, distinct = label_codes(labels, "labels")
    if len(codes) != n_values:
        raise InputError(f"there are {n_values:,} values but {len(codes):,} labels")
    return codes, distinct


def _checked_label(label: object) -> Label:
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or (isinstance(label, float) and not math.isfinite(label)):
        raise InputError(f"every value needs a label, but labels holds {label!r}")
    if not isinstance(label, str | int | float):
        raise TypeError(f"labels must be text or numbers, got {label!r}")
    return label


class _Segment(MeanMonitor):
    """A monitor whose summary is one row of a `SegmentMonitor`'s."""

    def __init__(self, parent: SegmentMonitor, row: int) -> None:
        self._parent = parent
        self._row = row
        self.settings = parent.settings
        self._pending = []

    def update(self, x: Any) -> Self:
        self._absorb(x)  # A view holds nothing back, as the parent would not see it.
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Segment):
            return False
        return other._parent is self._parent and other._row == self._row

    @property
    def _summary(self) -> Summaries:
        return self._parent.summaries.row(self._row)

    @_summary.setter
    def _summary(self, summary: Summaries) -> None:
        self._parent._replace_row(self._row, summary)

    @property
    def _overlap(self) -> Overlap:
        _, low, high = self._parent._every_overlap().at(self._row)
        return Overlap(low, high)

    @_overlap.setter
    def _overlap(self, overlap: Overlap) -> None:
        overlaps = self._parent._every_overlap()
        overlaps.low[self._row] = overlap.low
        overlaps.high[self._row] = overlap.high
