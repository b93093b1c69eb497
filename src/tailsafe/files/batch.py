"""What the reader hands on: some rows, with their columns converted."""

from dataclasses import dataclass

import pyarrow as pa

from tailsafe.base.types import Floats, Ints
from tailsafe.data.arrays import as_booleans
from tailsafe.data.frames import WAS_BOOLEAN

ROW = "\0row"  # The column of row numbers, under a name that no file uses.


@dataclass(frozen=True)
class Batch:
    """A table of the columns that were asked for, and `ROW`. One of them holds the values."""

    table: pa.Table
    value_column: str

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.table[rows], self.value_column)

    @property
    def values(self) -> Floats:
        """The values, with NaN for the missing ones."""
        values: Floats = self.table[self.value_column].to_numpy()
        if self.table.field(self.value_column).metadata == WAS_BOOLEAN:
            return as_booleans(values)
        return values

    @property
    def row_numbers(self) -> Ints:
        """Where each row stands in its file, counting from 1."""
        numbers: Ints = self.table[ROW].to_numpy()
        return numbers

    def where(self, keep: pa.Array) -> "Batch":
        return Batch(self.table.filter(keep), self.value_column)

    def with_column(self, name: str, values: Floats) -> "Batch":
        position = self.table.column_names.index(name)
        table = self.table.set_column(position, self.table.field(position), pa.array(values))
        return Batch(table, self.value_column)

    def marked_boolean(self) -> "Batch":
        position = self.table.column_names.index(self.value_column)
        field = self.table.field(position).with_metadata(WAS_BOOLEAN)
        table = self.table.set_column(position, field, self.table[self.value_column])
        return Batch(table, self.value_column)

    def without_row(self, position: int) -> "Batch":
        table = pa.concat_tables([self.table[:position], self.table[position + 1 :]])
        return Batch(table, self.value_column)
