"""Read the arms of `tailsafe compare`, and return the result with the reader's notes."""

import warnings
from typing import Any, NamedTuple

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.base.types import Array
from tailsafe.cli.metrics import open_rows
from tailsafe.cli.reading import open_reader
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
from tailsafe.files.reader import Reader
from tailsafe.summaries.sources import Source, streamed


class Table(NamedTuple):
    """Files that are one table, in which a column names each row's arm."""

    paths: list[str]
    reading: dict[str, Any]
    design: Design
    control: str
    shares: dict[str, float]

    def experiment(self, metric: Metric) -> tuple[Experiment, list[Note]]:
        arm = self.design.arm
        unit = self.design.unit
        settings = settings_of(metric, self.design.settings)
        with open_rows(self.paths, self.reading, [metric], labels=[arm], unit=unit) as rows:
            columns = columns_of(metric, (arm,), unit, rows.labels_among)
            found = read_arms(rows.source, columns, settings)
        control, split = self._as_in_file(rows.reader)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Notes repeat them.
            return compare_arms(found, control, settings, split), rows.reader.notes()

    def scorecard(self, metrics: dict[str, Metric]) -> tuple[Scorecard, list[Note]]:
        try:
            summarised, reader = self._summarised(metrics)
            readers = [reader]
        except FileError:
            if len(metrics) == 1 or any(map(is_pipe, self.paths)):
                raise
            summarised, readers = self._summarised_in_turn(metrics)
        control, split = self._as_in_file(readers[0])
        notes = distinct(note for reader in readers for note in reader.notes())
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return score(summarised, self.design, control, split), list(notes)

    def _summarised(
        self, metrics: dict[str, Metric]
    ) -> tuple[dict[str, Summarised | Exception], Reader]:
        design = self.design
        labels = [design.arm] if design.by is None else [design.arm, design.by]
        wanted = list(metrics.values())
        with open_rows(self.paths, self.reading, wanted, labels=labels, unit=design.unit) as rows:
            return summarise_metrics(rows.source, metrics, design, rows.labels_among), rows.reader

    def _summarised_in_turn(
        self, metrics: dict[str, Metric]
    ) -> tuple[dict[str, Summarised | Exception], list[Reader]]:
        """Read the files again for each metric, so that a bad column stops only its own."""
        summarised: dict[str, Summarised | Exception] = {}
        readers = []
        errors = []
        for name, metric in metrics.items():
            try:
                found, reader = self._summarised({name: metric})
            except InputError as error:
                summarised[name] = error
                errors.append(error)
            else:
                summarised |= found
                readers.append(reader)
        if not readers:
            raise errors[0]
        return summarised, readers

    def _as_in_file(self, reader: Reader) -> tuple[str, dict[str, float] | None]:
        """The control and the split, with their labels as the file spells them."""
        spelt = reader.label_columns[self.design.arm].as_in_file
        split = {spelt(label): share for label, share in self.shares.items()}
        return spelt(self.control), split or None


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
        notes += reader.notes()
    return compare_with_control(Arms.of_separate(arms), settings), list(distinct(notes))
