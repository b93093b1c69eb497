"""What every format is read into: the wanted columns as they stand, with their row numbers."""

import datetime
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Ints
from tailsafe.files.errors import FileError
from tailsafe.files.place import Origin

LONGEST_LINE = 2**24  # Characters in a line, or in a quoted cell.
BATCH_ROWS = 2**16  # For formats that are read a row at a time.

NumberedRow: TypeAlias = tuple[int, list[str]]


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    format: Literal["csv", "jsonl", "parquet", "xlsx"] | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    missing: Literal["skip", "zero"] = "skip"
    sheet: str | None = None
    totals: Literal["keep", "drop"] | None = None
    skip_unlabelled: bool = False
    where: Sequence[str] | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {self.encoding!r} is not a text encoding") from error


@dataclass(frozen=True)
class Cells:
    """A batch without its blank rows. `delimiter` is empty unless it came from delimited text.

    `captions` holds each row's first cell, where a spreadsheet would write "Total". `orders`
    lists, by position, the categories of any column whose format gives them an order. Rows that
    have `faults` are left out. A batch with no rows may have no columns either.
    """

    columns: list[pa.Array]
    rows: Ints
    delimiter: str = ""
    captions: pa.Array | None = None
    orders: dict[int, list[str]] = field(default_factory=dict)
    faults: tuple[FileError, ...] = ()
    origin: Origin | None = None
    is_pause: bool = False

    def where(self, keep: Array) -> "Cells":
        mask = pa.array(keep, pa.bool_())
        columns = [column.filter(mask) for column in self.columns]
        captions = None if self.captions is None else self.captions.filter(mask)
        return replace(self, columns=columns, rows=self.rows[keep], captions=captions)

    def before_row(self, row: int) -> "Cells":
        return replace(self.where(self.rows < row), origin=self.origin and self.origin.before(row))

    def after_row(self, row: int) -> "Cells":
        if row == 0:
            return self
        faults = tuple(fault for fault in self.faults if (fault.row or 0) > row)
        return replace(self.where(self.rows > row), faults=faults)


def no_cells() -> Cells:
    return Cells([], np.empty(0, np.int64))


def cell_text(value: object, options: ReadOptions) -> str:
    """A typed value as a CSV file would spell it, so that one rule converts every format."""
    if isinstance(value, float):
        return repr(value).replace(".", options.decimal or ".")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def batched(records: Iterable[NumberedRow]) -> Iterator[Cells]:
    """Gather rows, each with its number, into batches."""
    records = iter(records)
    while batch := list(itertools.islice(records, BATCH_ROWS)):
        yield as_cells(batch)


def as_cells(records: list[NumberedRow]) -> Cells:
    if not records:
        return no_cells()
    rows, cells = zip(*records, strict=True)
    columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
    return Cells(columns, np.array(rows))
