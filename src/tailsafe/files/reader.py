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
from tailsafe.base.types import Floats, Ints
from tailsafe.files.batch import ROW, Batch
from tailsafe.files.cells import Cells, FileError, ReadOptions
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
    the `categories`.
    """

    paths: Sequence[str]
    numbers: Sequence[str]
    labels: Sequence[str] = ()
    ids: Sequence[str] = ()
    features: Sequence[str] = ()
    categories: Sequence[str] = ()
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
        self._zeroed = self._unlabelled = self._blank = 0
        self._is_text: dict[str, bool] = {}
        self._first_positions: list[int] = []

    def batches(self) -> Iterator[Batch]:
        position = 0
        for path in self.paths:
            self._first_positions.append(position)
            self._totals.append(totals := Totals(self.options.totals))
            batches = self._converted(path, totals)
            if not (self.live and is_pipe(path)):
                batches = totals.by_sum(batches)
            try:
                for batch in map(self._completed, batches):
                    position += len(batch)
                    yield batch
            except FileError as error:
                name = "standard input" if path == STDIN else path
                raise FileError(f"{name}{': ' if error.row is None else ', '}{error}") from error

    def values(self) -> Iterator[Floats]:
        """The first column of numbers alone."""
        return (batch.values for batch in self._not_empty())

    def source(self, *, repeatable: bool = False) -> Source[pa.Table]:
        """The batches as a source. For several passes, they are kept in a temporary file."""
        if not repeatable:
            return streamed(self._tables)
        spool, batches = tempfile.TemporaryFile(), self._tables()  # noqa: SIM115
        first = next(batches)
        with pa.ipc.new_stream(spool, first.schema) as writer:
            writer.write(first)
            for batch in batches:
                writer.write(batch)

        def replay() -> Iterator[pa.Table]:
            spool.seek(0)
            return (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(spool))

        return streamed(replay)

    def locate(self, source: Source[pa.Table], positions: Ints) -> list[tuple[str, int]]:
        """The file and the row number at each position of a repeatable source."""
        rows, start = np.zeros(len(positions), np.int64), 0
        for batch in source:
            here = (positions >= start) & (positions < start + len(batch))
            rows[here] = batch[ROW].to_numpy()[positions[here] - start]
            start += len(batch)
        files = np.searchsorted(self._first_positions, positions, "right") - 1
        return [(self.paths[file], row) for file, row in zip(files, rows.tolist(), strict=True)]

    def notes(self) -> list[Note]:
        """What the reader did to the data that the user should know, so far."""
        notes = [note for column in self.label_columns.values() for note in column.notes()]
        if self._zeroed:
            values = text.counted(self._zeroed, "missing value")
            notes.append(Note("missing-as-zero", f"{values} counted as 0."))
        if self._blank and self.options.missing == "zero":
            rows = text.counted(self._blank, "blank row")
            notes.append(Note("blank-rows", f"{rows} skipped, and not counted as 0."))
        if self.options.totals == "drop":
            rows = text.counted(sum(totals.dropped for totals in self._totals), "totals row")
            notes.append(Note("totals-dropped", f"{rows} dropped."))
        if self._unlabelled:
            rows = text.counted(self._unlabelled, "row")
            notes.append(Note("unlabelled-rows", f"{rows} with no label skipped."))
        return notes

    def _tables(self) -> Iterator[pa.Table]:
        return (batch.table for batch in self._not_empty())

    def _not_empty(self) -> Iterator[Batch]:
        has_value, rows = False, 0
        for batch in self.batches():
            has_value = has_value or not np.isnan(batch.values).all()
            rows += len(batch)
            yield batch
        if not has_value:
            column = f"column {self.numbers[0]!r}" if self.numbers[0] else "the input"
            raise FileError(
                f"{column} has no values" + (f": all {rows:,} are missing" if rows else "")
            )

    def _converted(self, path: str, totals: Totals) -> Iterator[Batch]:
        wanted = self._names if self.numbers[0] else []
        if len(wanted) < len(self._names) > 1:
            raise FileError("name the column that holds the values")
        numbers = {name: NumberColumn(name, self.options.decimal) for name in self._names}
        for cells in read_cells(path, wanted, self.options, self.live, self.progress):
            if len(cells.rows) == 0:
                continue
            self._blank += int(cells.rows[-1] - cells.rows[0]) + 1 - len(cells.rows)
            try:
                yield self._convert(totals.by_caption(cells), numbers)
            except FileError as error:
                # A pipe cannot be read again, so pass on the rows before the fault.
                if self.live and error.row is not None:
                    yield self._convert(
                        totals.by_caption(cells.where(cells.rows < error.row)), numbers
                    )
                raise

    def _convert(self, cells: Cells, numbers: dict[str, NumberColumn]) -> Batch:
        arrays = []
        for name, column in zip(self._names, cells.columns, strict=True):
            if name in self.features and name not in self._is_text:
                self._is_text[name] = name in self.categories or is_mostly_text(column)
                if self._is_text[name]:
                    self.label_columns[name] = LabelColumn(name)
            if name in self.label_columns:
                arrays.append(self.label_columns[name].convert(column))
            elif name in self.ids:
                arrays.append(unit_ids(column))
            else:
                arrays.append(numbers[name].convert(column, cells.rows, cells.delimiter))
        return Batch(pa.table([cells.rows, *arrays], [ROW, *self._names]), self.numbers[0])

    def _completed(self, batch: Batch) -> Batch:
        """Settle the rows that lack a label or a number."""
        for name in (*self.labels, *self.ids):
            if batch.table[name].null_count:
                unlabelled = batch.where(batch.table[name].is_null())
                valued = np.flatnonzero(~np.isnan(unlabelled.values))
                if len(valued) and not self.options.skip_unlabelled:
                    raise FileError(
                        f" has a value but nothing in column {name!r}; "
                        "pass --skip-unlabelled to leave such rows out",
                        int(unlabelled.row_numbers[valued[0]]),
                    )
                self._unlabelled += len(unlabelled)
                batch = batch.where(batch.table[name].is_valid())
        if self.options.missing == "zero":
            values = batch.values
            self._zeroed += int(np.isnan(values).sum())
            batch = batch.with_values(np.nan_to_num(values))
        return batch
