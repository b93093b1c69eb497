"""One reader for every command: files in, batches of converted columns out."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.base.types import Floats, Ints
from tailsafe.files.batch import ROW, Batch
from tailsafe.files.cells import Cells, ReadOptions
from tailsafe.files.conversion import Roles
from tailsafe.files.errors import FileError
from tailsafe.files.formats import STDIN, damage_as_file_error, is_pipe, kind_of, read_cells
from tailsafe.files.header import fold
from tailsafe.files.labels import LabelColumn
from tailsafe.files.log import Log
from tailsafe.files.log_lines import LogLines
from tailsafe.files.numbers import Conventions
from tailsafe.files.one_file import OneFile
from tailsafe.files.place import Place
from tailsafe.files.selection import Selection
from tailsafe.files.strays import Strays
from tailsafe.files.totals import notes_on_totals
from tailsafe.summaries.sources import Source, streamed


@dataclass
class Reader:
    """Reads the named columns. The first of `numbers` may be `""` for a file with one column.

    A batch has the row numbers, then the numbers, labels, unit ids and features, in that order.
    A feature is a number or a label, whichever most of its first cells are, unless it is one of
    the `categories`. The first `n_values` of the numbers are values, which may count as 0.
    A `live` reader passes rows on as they come. One that is to `follow` a log skips stray lines.
    """

    paths: Sequence[str]
    numbers: Sequence[str]
    labels: Sequence[str] = ()
    ids: Sequence[str] = ()
    features: Sequence[str] = ()
    categories: Sequence[str] = ()
    n_values: int = 1
    options: ReadOptions = field(default_factory=ReadOptions)
    progress: Callable[[int], None] = lambda _: None
    live: bool = False
    follow: bool = False

    def __post_init__(self) -> None:
        names = [*self.numbers, *self.labels, *self.ids, *self.features]
        if len(set(map(fold, names))) < len(names):
            raise InputError(f"a column is named twice among {text.listed(names)}")
        if len({os.path.realpath(path) for path in self.paths}) < len(self.paths):
            raise InputError(f"a file is named twice among {text.listed(self.paths)}")
        self.selection = Selection.of(self.options.where or ())
        self.label_columns = {name: LabelColumn(name) for name in (*self.labels, *self.categories)}
        self._roles = Roles(
            names=names,
            values=self.numbers[: self.n_values],
            labels=self.label_columns,
            ids=self.ids,
            required=[*self.labels, *self.ids],
            undecided=set(self.features) - set(self.categories),
        )
        self.conventions = [Conventions() for _ in self.paths]  # Of each file's values.
        self._files: list[OneFile] = []
        self._strays = Strays()
        self._first_positions: list[int] = []  # Of each file, among all the rows passed on.

    def batches(self) -> Iterator[Batch]:
        """Each has at least one row."""
        position = 0
        for number in range(len(self.paths)):
            self._first_positions.append(position)
            for batch in filter(len, self.batches_of(number)):
                position += len(batch)
                yield batch

    def batches_of(self, number: int, log: Log | None = None) -> Iterator[Batch]:
        """Those of one file, which is read from its start unless it is opened as a `log`."""
        path = self.paths[number]
        file = OneFile(
            self._roles,
            self.options,
            self.selection,
            self.conventions[number],
            strays=self._strays if self.follow else None,
            has_known_end=log.is_read_whole if log else not (self.live and is_pipe(path)),
        )
        self._files.append(file)
        try:
            with damage_as_file_error(self.options.encoding):
                yield from file.batches(self._cells(path, log))
        except FileError as error:
            name = "standard input" if path == STDIN else path
            separator = ": " if error.row is None else ", "
            raise FileError(f"{name}{separator}{error}") from error

    def open_log(self, number: int, place: Place) -> Log:
        """Only the last file is followed, or may have been rotated."""
        path = self.paths[number]
        is_last = number == len(self.paths) - 1
        follow = self.follow and is_last
        is_json = kind_of(path, self.options) == "jsonl"
        lines = LogLines(self._wanted(), self.options, is_json=is_json, follow=follow)
        return Log(path, lines, place, follow=follow, may_rotate=is_last)

    def values(self) -> Iterator[Floats]:
        """The first column of numbers alone."""
        return (batch.values for batch in self._not_empty())

    def source(self, *, repeatable: bool = False) -> Source[pa.Table]:
        """The batches as a source. For several passes, they are kept in a temporary file."""
        if not repeatable:
            return streamed(self._tables)
        spool = tempfile.TemporaryFile()  # noqa: SIM115 - it must last as long as the source
        tables = self._tables()
        first = next(tables)
        with pa.ipc.new_stream(spool, first.schema) as writer:
            writer.write(first)
            for table in tables:
                writer.write(table)

        def replay() -> Iterator[pa.Table]:
            spool.seek(0)
            return (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(spool))

        return streamed(replay)

    def locate(self, source: Source[pa.Table], positions: Ints) -> list[tuple[str, int]]:
        """The file and the row number at each position of a repeatable source."""
        rows = np.zeros(len(positions), np.int64)
        start = 0
        for batch in source:
            here = (positions >= start) & (positions < start + len(batch))
            rows[here] = batch[ROW].to_numpy()[positions[here] - start]
            start += len(batch)
        files = np.searchsorted(self._first_positions, positions, "right") - 1
        return [(self.paths[file], row) for file, row in zip(files, rows.tolist(), strict=True)]

    def notes(self) -> list[Note]:
        """What the reader did to the data that the user should know, so far."""
        notes = [note for column in self.label_columns.values() for note in column.notes()]
        if n_zeroed := sum(file.n_zeroed for file in self._files):
            values = text.counted(n_zeroed, "missing value")
            notes.append(Note("missing-as-zero", f"{values} counted as 0."))
        n_blank = sum(file.n_blank for file in self._files)
        if n_blank and self.options.missing == "zero":
            rows = text.counted(n_blank, "blank row")
            notes.append(Note("blank-rows", f"{rows} skipped, and not counted as 0."))
        if self.options.totals == "drop":
            notes += notes_on_totals([file.totals for file in self._files])
        if n_unlabelled := sum(file.n_unlabelled for file in self._files):
            rows = text.counted(n_unlabelled, "row")
            notes.append(Note("unlabelled-rows", f"{rows} with no label skipped."))
        of_files = distinct(note for file in self._files for note in file.notes())
        return [*notes, *of_files, *self._strays.notes()]

    def no_values(self, n_missing: int) -> FileError:
        """The error for input that has ended without a value."""
        subject = f"column {self.numbers[0]!r}" if self.numbers[0] else "the input"
        if n_missing:
            return FileError(f"{subject} has no values: all {n_missing:,} are missing")
        if self.options.where:
            return FileError(f"no row has {' and '.join(self.options.where)}")
        return FileError(f"{subject} has no values")

    def _tables(self) -> Iterator[pa.Table]:
        return (batch.table for batch in self._not_empty())

    def _not_empty(self) -> Iterator[Batch]:
        """The batches, and then an error if none of them held a value."""
        has_value = False
        n_rows = 0
        for batch in self.batches():
            has_value = has_value or not np.isnan(batch.values).all()
            n_rows += len(batch)
            yield batch
        if not has_value:
            raise self.no_values(n_missing=n_rows)

    def _wanted(self) -> list[str]:
        wanted = [*self._roles.names, *self.selection.columns]
        if self.numbers[0]:
            return wanted
        if len(wanted) > 1:
            raise FileError("name the column that holds the values")
        return []

    def _cells(self, path: str, log: Log | None) -> Iterator[Cells]:
        if log is not None:
            return log.cells()
        if self.live and os.path.isfile(path) and os.path.getsize(path) == 0:
            return iter(())  # A log that has just been rotated.
        return read_cells(
            path, self._wanted(), self.options, live=self.live, progress=self.progress
        )
