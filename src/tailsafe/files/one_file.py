"""The stages that one file's cells go through: choose rows, read numbers, totals, then labels."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tailsafe.base.notes import Note
from tailsafe.files.batch import Batch
from tailsafe.files.cells import Cells, ReadOptions
from tailsafe.files.conversion import Roles, around_faults, until_fault
from tailsafe.files.errors import FileError, earliest, row_error
from tailsafe.files.numbers import Conventions, NumberColumn
from tailsafe.files.selection import Selection
from tailsafe.files.strays import Strays
from tailsafe.files.tables import end_of_table
from tailsafe.files.totals import Totals


@dataclass
class OneFile:
    """With `strays`, a row at fault is counted there. Otherwise it ends the file, with its error.

    The counts say what was done to the rows so far.
    """

    roles: Roles
    options: ReadOptions
    selection: Selection
    conventions: Conventions
    strays: Strays | None
    has_known_end: bool
    n_blank: int = 0
    n_zeroed: int = 0
    n_unlabelled: int = 0
    _end_notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        value, *others = self.roles.names
        self._numbers = {name: NumberColumn(name, self.options) for name in others}
        self._numbers[value] = NumberColumn(value, self.options, self.conventions)
        self._convert = functools.partial(self.roles.with_numbers, numbers=self._numbers)
        self.totals = Totals(self.options.totals)

    def batches(self, pieces: Iterator[Cells]) -> Iterator[Batch]:
        judged = self.totals.whole if self.has_known_end else self.totals.live
        for batch, refusals in judged(self._with_numbers(self._chosen(pieces))):
            labelled, unlabelled = self._with_labels(batch)
            faults = refusals + unlabelled
            if self.strays is not None:
                self.strays.add(faults)
                yield self._zeroed(labelled)
                self.strays.require_rare()
            elif fault := earliest(faults):
                yield self._zeroed(labelled.before_row(fault.row or 0))
                raise fault
            else:
                yield self._zeroed(labelled)

    def notes(self) -> list[Note]:
        of_columns = [note for column in self._numbers.values() for note in column.notes()]
        return self._end_notes + of_columns

    def _chosen(self, pieces: Iterator[Cells]) -> Iterator[Cells]:
        last_row = self.options.last_row
        for cells in pieces:
            if last_row is not None and cells.reaches(last_row + 1):
                yield self._selected(cells.before_row(last_row + 1))
                return
            yield self._selected(cells)

    def _selected(self, cells: Cells) -> Cells:
        if len(cells.rows):
            rows_spanned = int(cells.rows[-1] - cells.rows[0]) + 1
            self.n_blank += max(rows_spanned - len(cells.rows) - len(cells.faults), 0)
        return self.selection.apply(cells) if cells.columns else cells

    def _with_numbers(self, pieces: Iterator[Cells]) -> Iterator[Batch]:
        for cells in pieces:
            if self.strays is not None:
                batch, faults = around_faults(cells, self._convert)
                self.strays.add([*cells.faults, *faults])
                yield batch
                continue
            batch, fault = self._until_real_fault(cells)
            if fault is None:
                yield batch
                continue
            end = None
            if self.has_known_end:
                end = end_of_table(cells, fault, self.roles.names[0], pieces)
            yield batch.before_row(end or fault.row or 0)
            if end is None:
                raise fault
            sentence = f"The table ends at row {end - 1}. What stands below was not read."
            self._end_notes.append(Note("table-ends", sentence))
            return

    def _until_real_fault(self, cells: Cells) -> tuple[Batch, FileError | None]:
        """A summary row that is to be dropped need not be readable."""
        while True:
            batch, fault = until_fault(cells, self._convert)
            if fault is None:
                return batch, None
            if real_fault := self.totals.in_place_of(fault, cells):
                return batch, real_fault
            cells = cells.without_row(fault.row or 0)

    def _with_labels(self, batch: Batch) -> tuple[Batch, list[FileError]]:
        """The rows that have all their labels and ids, and the faults of the others."""
        batch = self.roles.with_labels(batch)
        faults = []
        for name in self.roles.required:
            if batch.table[name].null_count:
                faults += self._faults_of(batch.where(batch.table[name].is_null()), name)
                batch = batch.where(batch.table[name].is_valid())
        return batch, faults

    def _faults_of(self, unlabelled: Batch, name: str) -> list[FileError]:
        values = [unlabelled.table[column].to_numpy() for column in self.roles.values]
        rows = unlabelled.row_numbers[~np.isnan(values).all(axis=0)].tolist()
        if self.options.skip_unlabelled:
            rows = []
        self.n_unlabelled += len(unlabelled) - len(rows)
        problem = (
            f"has a value but nothing in column {name!r}; "
            "pass --skip-unlabelled to leave such rows out"
        )
        return [row_error(row, problem) for row in rows]

    def _zeroed(self, batch: Batch) -> Batch:
        if self.options.missing != "zero":
            return batch
        for name in self.roles.values:
            values = batch.table[name].to_numpy()
            self.n_zeroed += int(np.isnan(values).sum())
            batch = batch.with_column(name, np.nan_to_num(values))
        return batch
