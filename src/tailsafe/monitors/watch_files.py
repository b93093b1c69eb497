"""`watch`: what `tailsafe watch` does, from Python."""

import dataclasses
import os
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tailsafe.base import checks
from tailsafe.base.atomic import PathLike
from tailsafe.base.errors import InputError
from tailsafe.files.cells import ReadOptions
from tailsafe.files.reader import Reader
from tailsafe.monitors.subjects import Look, subject_for
from tailsafe.monitors.thresholds import Thresholds
from tailsafe.monitors.watch import Watch


def watch(
    files: PathLike | Sequence[PathLike],
    column: str = "",
    *,
    state: PathLike | None = None,
    follow: bool = False,
    every: int = 100,
    changes: bool = False,
    arm: str | None = None,
    control: str | None = None,
    where: Mapping[str, object] | None = None,
    **options: Any,
) -> Generator[Look, None, None]:
    """Follow the mean of a file's column, and give a `Look` at every so many values.

    Args:
        files: One file or several, in any format that the commands read.
        column: Leave it out if the file has only one.
        state: A file in which to save, and from which to resume, counting no row twice. Rows are
            saved a batch at a time before their looks are given, so a loop that stops early may not
            see the looks of that batch.
        follow: Keep waiting for more rows in the last file, through its rotations.
        changes: Detect changes, as `ChangeDetector` does, and follow the mean since the last.
        arm: With `control`, the column of an experiment's arms, each of which is then compared.
        where: Use only rows that have this label in each of these columns.
        **options: Those of `MeanMonitor`, and the commands' options for reading, such as `format`.

    Yields:
        A `Look` after each `every` values, at each change, when the writer pauses, and at the end.

    Raises:
        ValueError: If a file cannot be read.
        StateError: If `state` is damaged, in use, or from another file or other options.
    """
    checks.column_name(column=column, arm=arm)
    if where is not None and not isinstance(where, Mapping):
        raise TypeError(f"where must map columns' names to labels, got {type(where).__name__}")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    if not paths:
        raise InputError("files is empty")
    names = [field.name for field in dataclasses.fields(ReadOptions)]
    reading = {name: options.pop(name) for name in names if name in options}
    conditions = [f"{name}={label}" for name, label in (where or {}).items()]
    reader = Reader(
        [os.fspath(path) for path in paths],
        numbers=[column],
        labels=[] if arm is None else [arm],
        options=ReadOptions(where=conditions, **reading),
        live=True,
        follow=follow,
    )
    subject = subject_for(reader, options, changes=changes, arm=arm, control=control)
    state_path = None if state is None else Path(state)
    run = Watch(subject, reader, Thresholds(), every=checks.whole("every", every), state=state_path)
    return _one_by_one(run)


def _one_by_one(run: Watch) -> Generator[Look, None, None]:
    for looks in run.looks():
        for look in looks:
            yield dataclasses.replace(look, notes=(*look.notes, *run.notes()))
