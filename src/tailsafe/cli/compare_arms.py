"""Read the arms of `tailsafe compare`, and return the result with the reader's notes."""

import warnings
from typing import Any

from tailsafe.base.notes import Note, distinct
from tailsafe.cli.reading import open_reader
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import Arms, compare_with_control
from tailsafe.experiments.compare_by import experiment_of
from tailsafe.experiments.results import Experiment
from tailsafe.files.reader import Reader
from tailsafe.intervals.known_range import require_in_range
from tailsafe.means.frame_pass import settings_for, summarise_frame
from tailsafe.summaries.columns import summarise_column
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.sources import streamed
from tailsafe.summaries.summary import Summaries


def of_column(
    paths: list[str],
    reading: dict[str, Any],
    columns: Columns,
    settings: ArmSettings,
    *,
    control: str,
    shares: list[tuple[str, float]],
) -> tuple[Experiment, list[Note]]:
    """The files are one table, in which a column names each row's arm."""
    [arm] = columns.by
    numbers = [columns.value, *filter(None, (columns.covariate, columns.denominator))]
    ids = [columns.unit] if columns.unit else []
    for_pass = settings_for(columns, settings.shared)
    with open_reader(paths, reading, numbers=numbers, labels=[arm], ids=ids) as reader:
        # Units are gathered in memory, and other derived metrics read the rows again.
        source = reader.source(repeatable=len(numbers) > 1 and not ids)
        segments = summarise_frame(source, columns, for_pass, are_arms=True)
    as_in_file = reader.label_columns[arm].as_in_file
    planned = {as_in_file(label): share for label, share in shares}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The notes repeat them.
        result = experiment_of(segments, columns, as_in_file(control), settings, planned or None)
    return result, reader.notes()


def of_files(
    paths: list[str], reading: dict[str, Any], column: str, settings: ArmSettings
) -> tuple[Experiment, list[Note]]:
    """Each file is an arm, and the first is the control."""
    Reader(paths, numbers=[column])  # Refuses a file that is named twice.
    summaries = []
    notes = []
    for path in paths:
        with open_reader([path], reading, numbers=[column]) as reader:
            summary = summarise_column(streamed(reader.values), path, settings.shared.kept)
        require_in_range(summary.all_extremes, settings.shared, path)
        summaries.append(summary)
        notes += reader.notes()
    arms = Arms(paths, Summaries.stack(summaries), control=paths[0], are_randomised=False)
    return compare_with_control(arms, settings), list(distinct(notes))
