"""What the reader hands on: some rows, with their columns converted."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tailsafe.base.types import Floats, Ints
from tailsafe.data.arrays import as_booleans
from tailsafe.data.frames import WAS_BOOLEAN
from tailsafe.files.cells import RowAt
from tailsafe.files.place import Origin

ROW = "\0row"  # The column of row numbers, under a name that no file uses.
CAPTION = "\0caption"


@dataclass(frozen=True)
class Batch:
    """A table of the columns that were asked for, and `ROW`. One of them holds the values."""

    table: pa.Table
    value_column: str
    origin: Origin | None = None
    is_pause: bool = False  # The writer of a log has stopped for now.
    row_at: RowAt | None = None  # As for `Cells`.

    @property
    def captions(self) -> pa.ChunkedArray | None:
        """Each row's first cell, until the totals have been judged."""
        return self.table[CAPTION] if CAPTION in self.table.column_names else None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> "Batch":
        origin = self.origin
        if origin is not None and rows.stop is not None and rows.stop < len(self):
            origin = origin.before(self.table[ROW][rows.stop].as_py())
        return replace(self, table=self.table[rows], origin=origin)

    def before_row(self, row: int) -> "Batch":
        table = self.table[: int(self.row_numbers.searchsorted(row))]
        origin = self.origin
        if origin is not None and row <= origin.last_row:
            origin = origin.before(row)
        return replace(self, table=table, origin=origin)

    def followed_by(self, later: "Batch") -> "Batch":
        parts = [part for part in (self.table, later.table) if len(part)] or [self.table]
        return replace(self, table=pa.concat_tables(parts))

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
        return replace(self, table=self.table.filter(keep))

    def with_column(self, name: str, values: Floats) -> "Batch":
        position = self.table.column_names.index(name)
        table = self.table.set_column(position, self.table.field(position), pa.array(values))
        return replace(self, table=table)

    def marked_boolean(self) -> "Batch":
        position = self.table.column_names.index(self.value_column)
        field = self.table.field(position).with_metadata(WAS_BOOLEAN)
        table = self.table.set_column(position, field, self.table[self.value_column])
        return replace(self, table=table)

    def without_rows(self, rows: list[int]) -> "Batch":
        return self.where(pa.array(~np.isin(self.row_numbers, rows))) if rows else self
