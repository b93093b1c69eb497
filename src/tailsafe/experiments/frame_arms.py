"""From a frame to the summaries of its arms."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Ints
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import Arms
from tailsafe.experiments.trimming import Trimmed, trim
from tailsafe.means.frame_pass import SegmentSummaries, settings_for, summarise_metric
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.passes import Job


class FrameArms(NamedTuple):
    """One metric's summaries by its keys, the last of which is the arm."""

    columns: Columns
    segments: SegmentSummaries
    trimmed: Trimmed | None

    @property
    def labels(self) -> list[Any]:
        labels: list[Any] = self.segments.keys[str(self.columns.by[-1])].to_pylist()
        return labels

    @property
    def notes(self) -> tuple[Note, ...]:
        """With units, they say which of the two means this is."""
        columns = self.columns
        if columns.unit is None:
            return self.segments.notes
        metric = f"the total of {columns.value!r} per {columns.unit!r}"
        if columns.denominator is not None:
            metric = f"{columns.value!r} per {columns.denominator!r}"
        elif columns.per == "row":
            metric = f"{columns.value!r} per row"
        sentence = f"The metric is {metric}, and n counts the units of {columns.unit!r}"
        if columns.per == "row":
            sentence += " that have a value"
        return (Note("per", f"{sentence}."), *self.segments.notes)

    def arms(self, control: Any, rows: Ints | None = None) -> Arms:
        """The arms in these rows of the summaries, or in all, sorted by label."""
        labels = self.labels
        chosen = range(len(labels)) if rows is None else rows
        order = np.array(sorted(chosen, key=lambda row: labels[row]), np.int64)
        derivation = self.segments.derivation
        return Arms(
            labels=[labels[row] for row in order],
            summaries=self.segments.summaries.take(order),
            derivation=derivation and derivation.take(order),
            trimmed=self.trimmed and self.trimmed.take(order),
            control=control,
            are_adjusted=self.columns.is_adjusted,
        )


def summarise_arms(columns: Columns, settings: ArmSettings) -> Job[FrameArms]:
    for_pass = settings_for(columns, settings.shared)
    is_stratified = len(columns.by) > 1
    segments = yield from summarise_metric(columns, for_pass, skip_void=is_stratified)
    _require_arms(segments.keys, str(columns.by[-1]))
    trimmed = None
    if settings.tail == "proportional":
        trimmed = yield from trim(columns, segments.quantity, segments.summaries)
    return FrameArms(columns, segments, trimmed)


def _require_arms(keys: pa.Table, arm: str) -> None:
    if None in keys[arm].to_pylist():
        raise InputError(f"column {arm!r} has rows with no arm; leave them out, or label them")
