"""One reader for every command: files in, batches of converted columns out."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.files.batch import ROW, Batch
from tailsafe.files.cells import Cells, ReadOptions
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.formats import STDIN, is_pipe, read_cells
from tailsafe.files.header import fold
from tailsafe.files.labels import LabelColumn, unit_ids
from tailsafe.files.numbers import NumberColumn, is_mostly_text
from tailsafe.files.totals import Totals
from tailsafe.summaries.sources import Source, streamed


@dataclass
class Reader:
    """Reads the named columns. The first of `numbers` may be `""` for a file with one column.

    A batch has the row numbers, then the numbers, labels, unit ids and features, in that order.
    A feature is a number or a label, whichever most of its first cells are, unless it is one of
    the `categories`. The first `n_values` of the numbers are values, which may count as 0.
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

    def __post_init__(self) -> None:
        self._names = [*self.numbers, *self.labels, *self.ids, *self.features]
        if len(set(map(fold, self._names))) < len(self._names):
            raise InputError(f"a column is named twice among {text.listed(self._names)}")
        if len({os.path.realpath(path) for path in self.paths}) < len(self.paths):
            raise InputError(f"a file is named twice among {text.listed(self.paths)}")
        self.label_columns = {name: LabelColumn(name) for name in self.labels}
        self._totals: list[Totals] = []
        self._n_zeroed = 0
        self._n_unlabelled = 0
        self._n_blank = 0
        self._undecided_features = set(self.features)
        self._first_positions: list[int] = []  # Of each file, among all the rows passed on.

    def batches(self) -> Iterator[Batch]:
        position = 0
        for path in self.paths:
            self._first_positions.append(position)
            totals = Totals(self.options.totals)
            self._totals.append(totals)
            batches = self._converted(path, totals)
            if not (self.live and is_pipe(path)):
                batches = totals.by_sum(batches)
            try:
                for batch in map(self._completed, batches):
                    position += len(batch)
                    yield batch
            except FileError as error:
                name = "standard input" if path == STDIN else path
                separator = ": " if error.row is None else ", "
                raise FileError(f"{name}{separator}{error}") from error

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
            rows = text.counted(sum(totals.dropped for totals in self._totals), "totals row")
            notes.append(Note("totals-dropped", f"{rows} dropped."))
        if self._n_unlabelled:
            rows = text.counted(self._n_unlabelled, "row")
            notes.append(Note("unlabelled-rows", f"{rows} with no label skipped."))
        return notes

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
        if n_rows == 0:
            raise FileError(f"{subject} has no values")
        raise FileError(f"{subject} has no values: all {n_rows:,} are missing")

    def _converted(self, path: str, totals: Totals) -> Iterator[Batch]:
        if self.numbers[0]:
            wanted = self._names
        elif len(self._names) == 1:
            wanted = []
        else:
            raise FileError("name the column that holds the values")
        numbers = {name: NumberColumn(name, self.options.decimal) for name in self._names}
        for cells in read_cells(path, wanted, self.options, live=self.live, progress=self.progress):
            if len(cells.rows) == 0:
                continue
            rows_spanned = int(cells.rows[-1] - cells.rows[0]) + 1
            self._n_blank += rows_spanned - len(cells.rows)
            try:
                yield self._convert(totals.by_caption(cells), numbers)
            except FileError as error:
                # A pipe cannot be read again, so pass on the rows before the fault.
                if self.live and error.row is not None:
                    before_fault = cells.where(cells.rows < error.row)
                    yield self._convert(totals.by_caption(before_fault), numbers)
                raise

    def _convert(self, cells: Cells, numbers: dict[str, NumberColumn]) -> Batch:
        arrays: dict[str, pa.Array | Array] = {ROW: cells.rows}
        for position, (name, column) in enumerate(zip(self._names, cells.columns, strict=True)):
            if name in self._undecided_features:
                self._undecided_features.remove(name)
                if name in self.categories or is_mostly_text(column):
                    self.label_columns[name] = LabelColumn(name)
            if name in self.label_columns:
                self.label_columns[name].follow_order(cells.orders.get(position, ()))
                arrays[name] = self.label_columns[name].convert(column)
            elif name in self.ids:
                arrays[name] = unit_ids(column)
            else:
                arrays[name] = numbers[name].convert(column, cells.rows, cells.delimiter)
        batch = Batch(pa.table(arrays), value_column=self.numbers[0])
        return batch.marked_boolean() if numbers[batch.value_column].is_boolean else batch

    def _completed(self, batch: Batch) -> Batch:
        """Settle the rows that lack a label or a number."""
        for name in (*self.labels, *self.ids):
            if batch.table[name].null_count:
                batch = self._without_unlabelled(batch, name)
        if self.options.missing == "zero":
            for name in self.numbers[: self.n_values]:
                values = batch.table[name].to_numpy()
                self._n_zeroed += int(np.isnan(values).sum())
                batch = batch.with_column(name, np.nan_to_num(values))
        return batch

    def _without_unlabelled(self, batch: Batch, name: str) -> Batch:
        unlabelled = batch.where(batch.table[name].is_null())
        values = [unlabelled.table[name].to_numpy() for name in self.numbers[: self.n_values]]
        rows_with_value = unlabelled.row_numbers[~np.isnan(values).all(axis=0)]
        if len(rows_with_value) and not self.options.skip_unlabelled:
            raise row_error(
                int(rows_with_value[0]),
                f"has a value but nothing in column {name!r}; "
                "pass --skip-unlabelled to leave such rows out",
            )
        self._n_unlabelled += len(unlabelled)
        return batch.where(batch.table[name].is_valid())
