"""One reader for every command: files in, batches of converted columns out."""

import functools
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
from tailsafe.files.conversion import Roles, around_faults, until_fault
from tailsafe.files.errors import FileError, earliest, row_error
from tailsafe.files.formats import STDIN, damage_as_file_error, is_pipe, kind_of, read_cells
from tailsafe.files.header import fold
from tailsafe.files.labels import LabelColumn
from tailsafe.files.log import Log
from tailsafe.files.log_lines import LogLines
from tailsafe.files.numbers import Conventions, NumberColumn
from tailsafe.files.place import Place
from tailsafe.files.selection import Selection
from tailsafe.files.strays import Strays
from tailsafe.files.tables import end_of_table
from tailsafe.files.totals import Totals, notes_on_totals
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
        undecided = set(self.features) - set(self.categories)
        self._roles = Roles(names, self.label_columns, list(self.ids), undecided)
        self.conventions = [Conventions() for _ in self.paths]  # Of each file's values.
        self._numbers: list[dict[str, NumberColumn]] = []
        self._totals: list[Totals] = []
        self._strays = Strays()
        self._ends: list[str] = []
        self._n_zeroed = 0
        self._n_unlabelled = 0
        self._n_blank = 0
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
        totals = Totals(self.options.totals)
        self._totals.append(totals)
        has_known_end = log.is_read_whole if log else not (self.live and is_pipe(path))
        try:
            with damage_as_file_error(self.options.encoding):
                batches = self._converted(number, self._cells(path, log), totals, has_known_end)
                for batch in totals.whole(batches) if has_known_end else batches:
                    faults: list[FileError] = []
                    if not has_known_end:
                        batch, faults = totals.live(batch)
                    yield from self._completed(self._roles.with_labels(batch), faults)
                    self._strays.require_rare()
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
        if self._n_zeroed:
            values = text.counted(self._n_zeroed, "missing value")
            notes.append(Note("missing-as-zero", f"{values} counted as 0."))
        if self._n_blank and self.options.missing == "zero":
            rows = text.counted(self._n_blank, "blank row")
            notes.append(Note("blank-rows", f"{rows} skipped, and not counted as 0."))
        if self.options.totals == "drop":
            notes += notes_on_totals(self._totals)
        notes += [Note("table-ends", sentence) for sentence in self._ends]
        if self._n_unlabelled:
            rows = text.counted(self._n_unlabelled, "row")
            notes.append(Note("unlabelled-rows", f"{rows} with no label skipped."))
        of_columns = (
            note for file in self._numbers for each in file.values() for note in each.notes()
        )
        return [*notes, *distinct(of_columns), *self._strays.notes()]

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
        if has_value:
            return
        subject = f"column {self.numbers[0]!r}" if self.numbers[0] else "the input"
        if n_rows == 0 and self.selection.labels:
            raise FileError(f"no row has {' and '.join(self.options.where or ())}")
        if n_rows == 0:
            raise FileError(f"{subject} has no values")
        raise FileError(f"{subject} has no values: all {n_rows:,} are missing")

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
        if self.live and not is_pipe(path) and os.path.getsize(path) == 0:
            return iter(())  # A log that has just been rotated.
        return read_cells(
            path, self._wanted(), self.options, live=self.live, progress=self.progress
        )

    def _converted(
        self, number: int, pieces: Iterator[Cells], totals: Totals, has_known_end: bool
    ) -> Iterator[Batch]:
        value, *others = self._roles.names
        numbers = {name: NumberColumn(name, self.options) for name in others}
        numbers[value] = NumberColumn(value, self.options, self.conventions[number])
        self._numbers.append(numbers)
        convert = functools.partial(self._roles.with_numbers, numbers=numbers)
        for cells in self._chosen(pieces):
            if self.follow:
                batch, faults = around_faults(cells, convert)
                self._strays.add([*cells.faults, *faults])
                yield batch
                continue
            batch, fault = until_fault(cells, convert)
            while fault is not None and totals.excuses(cells, fault):
                cells = cells.without_row(fault.row or 0)
                batch, fault = until_fault(cells, convert)
            if fault is None:
                yield batch
                continue
            end = end_of_table(cells, fault, value, pieces) if has_known_end else None
            yield batch.before_row(end or fault.row or 0)
            if end is None:
                raise fault
            self._ends.append(f"The table ends at row {end - 1}. What stands below was not read.")
            return

    def _chosen(self, pieces: Iterator[Cells]) -> Iterator[Cells]:
        last_row = self.options.last_row
        for cells in pieces:
            is_past_end = last_row is not None and cells.reaches(last_row + 1)
            if last_row is not None and is_past_end:
                cells = cells.before_row(last_row + 1)
            if len(cells.rows):
                rows_spanned = int(cells.rows[-1] - cells.rows[0]) + 1
                self._n_blank += max(rows_spanned - len(cells.rows) - len(cells.faults), 0)
            yield self.selection.apply(cells) if cells.columns else cells
            if is_past_end:
                return

    def _completed(self, batch: Batch, faults: list[FileError]) -> Iterator[Batch]:
        """Settle the rows that lack a label or a number, beside any earlier `faults`."""
        for name in (*self.labels, *self.ids):
            if batch.table[name].null_count:
                faults += self._unlabelled(batch, name)
                batch = batch.where(batch.table[name].is_valid())
        first = None
        if self.follow:
            self._strays.add(faults)
        elif first := earliest(faults):
            batch = batch.before_row(first.row or 0)
        if self.options.missing == "zero":
            for name in self.numbers[: self.n_values]:
                values = batch.table[name].to_numpy()
                self._n_zeroed += int(np.isnan(values).sum())
                batch = batch.with_column(name, np.nan_to_num(values))
        yield batch
        if first is not None:
            raise first

    def _unlabelled(self, batch: Batch, name: str) -> list[FileError]:
        """Count the rows that have nothing in this column. Return the faults among them."""
        unlabelled = batch.where(batch.table[name].is_null())
        values = [unlabelled.table[name].to_numpy() for name in self.numbers[: self.n_values]]
        rows = unlabelled.row_numbers[~np.isnan(values).all(axis=0)].tolist()
        if self.options.skip_unlabelled:
            rows = []
        self._n_unlabelled += len(unlabelled) - len(rows)
        problem = (
            f"has a value but nothing in column {name!r}; "
            "pass --skip-unlabelled to leave such rows out"
        )
        return [row_error(row, problem) for row in rows]
