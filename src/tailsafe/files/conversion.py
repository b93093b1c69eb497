"""From one file's cells to batches of numbers and labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tailsafe.base.types import Array
from tailsafe.files.batch import CAPTION, ROW, Batch
from tailsafe.files.cells import Cells, spelt
from tailsafe.files.errors import FileError, earliest
from tailsafe.files.labels import LabelColumn, unit_ids
from tailsafe.files.numbers import NumberColumn, is_mostly_text


@dataclass
class Roles:
    """What the named columns hold, in every file. The first holds the values.

    A row with any of the `values` must have each label and id that is `required`. A column that is
    `undecided` holds numbers or labels, whichever most of its first cells are.
    """

    names: list[str]
    values: Sequence[str]
    labels: dict[str, LabelColumn]
    ids: Sequence[str]
    required: Sequence[str]
    undecided: set[str]

    def with_numbers(self, cells: Cells, numbers: dict[str, NumberColumn]) -> Batch:
        """Labels stay as they are spelt, until the rows that are summaries have gone."""
        arrays: dict[str, pa.Array | Array] = {ROW: cells.rows}
        columns = cells.columns or [pa.array([], pa.string())] * len(self.names)
        for position, (name, column) in enumerate(zip(self.names, columns, strict=True)):
            if name in self.undecided and len(column):
                self.undecided.remove(name)
                if is_mostly_text(column):
                    self.labels[name] = LabelColumn(name)
            if name in self.labels:
                self.labels[name].follow_order(cells.orders.get(position, ()))
            if name in self.labels or name in self.ids:
                arrays[name] = spelt(column)
            else:
                arrays[name] = numbers[name].convert(column, cells.rows, cells.delimiter)
        if cells.captions is not None:
            arrays[CAPTION] = cells.captions
        batch = Batch(pa.table(arrays), self.names[0], cells.origin, cells.is_pause, cells.row_at)
        return batch.marked_boolean() if numbers[batch.value_column].is_boolean else batch

    def with_labels(self, batch: Batch) -> Batch:
        table = batch.table.select([ROW, *self.names])
        for position, name in enumerate(table.column_names):
            if name in self.labels or name in self.ids:
                convert = self.labels[name].convert if name in self.labels else unit_ids
                cells = table[name].combine_chunks().cast(pa.string())
                table = table.set_column(position, name, convert(cells))
        return replace(batch, table=table, row_at=None)


def until_fault(cells: Cells, convert: Callable[[Cells], Batch]) -> tuple[Batch, FileError | None]:
    """The rows before the first that is at fault, and its error."""
    fault = earliest(cells.faults)
    while True:
        if fault is not None:
            cells = cells.before_row(fault.row or 0)
        try:
            return convert(cells), fault
        except FileError as error:
            if error.row is None:
                raise
            fault = error


def around_faults(cells: Cells, convert: Callable[[Cells], Batch]) -> tuple[Batch, list[FileError]]:
    """The rows that can be converted, and the faults of the others, which are found by halving."""
    try:
        return convert(cells), []
    except FileError as error:
        if error.row is None:
            raise
        if len(cells.rows) == 1:
            return convert(cells.before_row(error.row)), [error]
    is_early = np.arange(len(cells.rows)) < len(cells.rows) // 2
    first, first_faults = around_faults(cells.where(is_early), convert)
    second, second_faults = around_faults(cells.where(~is_early), convert)
    return first.followed_by(second), first_faults + second_faults
