"""Read the arms of `tailsafe compare`, and return the result with the reader's notes."""

import warnings
from decimal import Decimal
from typing import Any, NamedTuple

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.base.types import Array
from tailsafe.cli.reading import open_reader
from tailsafe.cli.rows import Input
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import Arms, compare_with_control
from tailsafe.experiments.card import Scorecard
from tailsafe.experiments.compare_by import compare_arms, read_arms
from tailsafe.experiments.metric import Metric, columns_of, settings_of
from tailsafe.experiments.results import Experiment
from tailsafe.experiments.scoring import Design, Summarised, score, summarise_metrics
from tailsafe.experiments.vector_arms import arm_of_values
from tailsafe.files.errors import FileError
from tailsafe.files.formats import is_pipe
from tailsafe.files.labels import label_key
from tailsafe.files.reader import Reader
from tailsafe.summaries.sources import Source, streamed

_Outcomes = dict[str, Summarised | Exception]


class Table(NamedTuple):
    """Rows in which a column names each one's arm."""

    input: Input
    design: Design
    control: str
    shares: dict[str, float]

    def experiment(self, metric: Metric) -> tuple[Experiment, list[Note]]:
        arm = self.design.arm
        unit = self.design.unit
        settings = settings_of(metric, self.design.settings)
        with self.input.open_metrics([metric], labels=[arm], unit=unit) as rows:
            columns = columns_of(metric, (arm,), unit, rows.labels_among)
            found = read_arms(rows.frame, columns, settings)
        control, split = self._as_found(found.labels)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Notes repeat them.
            return compare_arms(found, control, settings, split), rows.notes()

    def scorecard(self, metrics: dict[str, Metric]) -> tuple[Scorecard, list[Note]]:
        try:
            summarised, notes = self._summarised(metrics)
        except FileError:
            if len(metrics) == 1 or any(map(is_pipe, self.input.paths)):
                raise
            summarised, notes = self._summarised_in_turn(metrics)
        usable = [each for each in summarised.values() if isinstance(each, Summarised)]
        control, split = self._as_found(usable[0].overall.labels if usable else [])
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return score(summarised, self.design, control, split), notes

    def _summarised(self, metrics: dict[str, Metric]) -> tuple[_Outcomes, list[Note]]:
        design = self.design
        labels = [design.arm] if design.by is None else [design.arm, design.by]
        wanted = list(metrics.values())
        with self.input.open_metrics(wanted, labels=labels, unit=design.unit) as rows:
            return summarise_metrics(rows.frame, metrics, design, rows.labels_among), rows.notes()

    def _summarised_in_turn(self, metrics: dict[str, Metric]) -> tuple[_Outcomes, list[Note]]:
        """Read the rows again for each metric, so that a bad column stops only its own."""
        summarised: _Outcomes = {}
        notes = []
        for name, metric in metrics.items():
            try:
                found, own_notes = self._summarised({name: metric})
            except InputError as error:
                summarised[name] = error
            else:
                summarised |= found
                notes += own_notes
        return summarised, list(distinct(notes))

    def _as_found(self, labels: list[Any]) -> tuple[Any, dict[Any, float] | None]:
        """The control and the split, with their labels as the rows have them."""

        def as_found(typed: str) -> Any:
            alike = [label for label in labels if _key_of(label) == label_key(typed)]
            return alike[0] if len(alike) == 1 else typed

        split = {as_found(label): share for label, share in self.shares.items()}
        return as_found(self.control), split or None


def _key_of(label: object) -> str:
    return label_key(f"{label.normalize():f}" if isinstance(label, Decimal) else str(label))


def of_files(
    paths: list[str], reading: dict[str, Any], metric: Metric, shared: ArmSettings
) -> tuple[Experiment, list[Note]]:
    """Each file is an arm, and the first is the control."""
    Reader(paths, numbers=[metric.column])  # Refuses a file that is named twice.
    settings = settings_of(metric, shared)
    to_trim = metric.tail == "proportional"
    arms = {}
    notes = []
    for path in paths:
        with open_reader([path], reading, numbers=[metric.column]) as reader:
            values: Source[Array] = streamed(reader.values)
            if to_trim:
                tables = reader.source(repeatable=True)
                values = tables.map(lambda table: table[metric.column].to_numpy())
            arms[path] = arm_of_values(values, path, settings.shared, to_trim=to_trim)
        notes += [Note(note.code, f"{text.printable(path)}: {note}") for note in reader.notes()]
    return compare_with_control(Arms.of_separate(arms), settings), notes
