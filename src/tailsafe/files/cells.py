"""What every format is read into: the wanted columns as they stand, with their row numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Ints
from tailsafe.files.errors import FileError
from tailsafe.files.place import Origin

LONGEST_LINE = 2**24  # Bytes in a line, or in a quoted cell.
BATCH_ROWS = 2**16  # For formats that are read a row at a time.

_CHOICES = {
    "format": ("csv", "jsonl", "parquet", "xlsx"),
    "decimal": (".", ","),
    "missing": ("skip", "zero"),
    "totals": ("keep", "drop"),
    "blank_rows": ("skip", "missing"),
}

NumberedRow: TypeAlias = tuple[int, list[str]]
RowAt: TypeAlias = Callable[[int], list[str] | None]


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    format: Literal["csv", "jsonl", "parquet", "xlsx"] | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    missing: Literal["skip", "zero"] | None = None
    sheet: str | None = None
    totals: Literal["keep", "drop"] | None = None
    skip_unlabelled: bool = False
    blank_rows: Literal["skip", "missing"] | None = None
    no_header: bool = False
    last_row: int | None = None
    where: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                checks.one_of(name, getattr(self, name), choices)
        if self.last_row is not None:
            checks.whole("--last-row", self.last_row)
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {self.encoding!r} is not a text encoding") from error


@dataclass(frozen=True)
class Cells:
    """A batch without its blank rows. `delimiter` is empty unless it came from delimited text.

    `captions` holds each row's first cell, where a spreadsheet would write "Total". `row_at` gives
    all the cells of any row from the same part of the file, and None for other rows. `orders`
    lists, by position, the categories of any column whose format gives them an order. Rows that
    have `faults` are left out. A batch with no rows may have no columns either.
    """

    columns: list[pa.Array]
    rows: Ints
    delimiter: str = ""
    captions: pa.Array | None = None
    orders: dict[int, list[str]] = field(default_factory=dict)
    row_at: RowAt | None = None
    faults: tuple[FileError, ...] = ()
    origin: Origin | None = None
    is_pause: bool = False

    def where(self, keep: Array) -> "Cells":
        mask = pa.array(keep, pa.bool_())
        columns = [column.filter(mask) for column in self.columns]
        captions = None if self.captions is None else self.captions.filter(mask)
        return replace(self, columns=columns, rows=self.rows[keep], captions=captions)

    def reaches(self, row: int) -> bool:
        faulty = [fault.row or 0 for fault in self.faults]
        return max(self.rows.max(initial=0), *faulty, 0) >= row

    def before_row(self, row: int) -> "Cells":
        faults = tuple(fault for fault in self.faults if (fault.row or 0) < row)
        origin = self.origin and self.origin.before(row)
        return replace(self.where(self.rows < row), faults=faults, origin=origin)

    def without_row(self, row: int) -> "Cells":
        faults = tuple(fault for fault in self.faults if fault.row != row)
        return replace(self.where(self.rows != row), faults=faults)

    def after_row(self, row: int) -> "Cells":
        if row == 0:
            return self
        faults = tuple(fault for fault in self.faults if (fault.row or 0) > row)
        return replace(self.where(self.rows > row), faults=faults)


def no_cells() -> Cells:
    return Cells([], np.empty(0, np.int64))


def spelt(cells: pa.Array) -> pa.Array:
    """As text. A workbook's column is a struct of each cell's `text`, and its `number` if any."""
    if pa.types.is_struct(cells.type):
        return cells.field("text")
    return cells.cast(pa.string())


def has_bytes(cells: pa.Array, *needles: bytes) -> bool:
    """Whether any of them occurs in these text cells, by searching through all their bytes."""
    _, offsets, data = cells.buffers()
    if len(cells) == 0 or data is None:
        return False
    byte_offsets = np.frombuffer(offsets, np.int32)
    haystack = data[
        byte_offsets[cells.offset] : byte_offsets[cells.offset + len(cells)]
    ].to_pybytes()
    # Looking for one byte is many times quicker than for several.
    return any(needle[:1] in haystack and needle in haystack for needle in needles)


def as_cells(records: list[NumberedRow]) -> Cells:
    if not records:
        return no_cells()
    rows, cells = zip(*records, strict=True)
    columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
    return Cells(columns, np.array(rows))
