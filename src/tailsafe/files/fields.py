"""Have Arrow split lines into fields, and find the rows that are blank."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tailsafe.base.types import Array, Ints
from tailsafe.files.layout import Layout


class Fields(NamedTuple):
    """Columns of bytes named by position, their rows' numbers, and rows of the wrong width."""

    table: pa.Table
    rows: Ints
    ragged: list[pyarrow.csv.InvalidRow]


def split_fields(layout: Layout, data: bytes, positions: Iterable[int]) -> Fields:
    ragged = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    names = [str(i) for i in range(layout.width)]
    chosen = [names[i] for i in dict.fromkeys(positions)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data or b"\n"),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(chosen, pa.binary()),
            include_columns=chosen,
            # Only in a lone column does "" differ from nothing: it marks a missing value.
            strings_can_be_null=len(names) == 1,
            quoted_strings_can_be_null=False,
            null_values=[""],
        ),
    )
    if not data:  # Arrow refuses empty input, so it was given a blank line.
        table = table[:0]
    rows = np.arange(1, len(table) + len(ragged) + 1)
    if ragged:
        rows = np.delete(rows, [row.number - 1 for row in ragged])
    return Fields(table, rows, ragged)


def blank_rows(layout: Layout, data: bytes, table: pa.Table) -> Ints:
    """The positions of the table's rows that are empty in every column of the file."""
    width = layout.width
    if _all_begin_visibly(_whole(table["0"])):
        return np.empty(0, np.int64)
    blank = _blank_among(np.arange(len(table)), table, is_lone=width == 1)
    if len(blank) and table.num_columns < width:  # Only now are the other columns worth parsing.
        every_column = split_fields(layout, data, range(width)).table[: len(table)]
        blank = _blank_among(blank, every_column, is_lone=False)
    return blank


def _all_begin_visibly(cells: pa.Array) -> bool:
    """A quick proof, from each cell's first byte, that none is blank."""
    _, offsets, data = cells.buffers()
    if len(cells) == 0 or data is None or cells.null_count:
        return False
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    if not (starts[1:] > starts[:-1]).all():
        return False
    return bool(np.frombuffer(data, np.uint8).take(starts[:-1]).min() > ord(" "))


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # That copies.


def _blank_among(positions: Ints, table: pa.Table, *, is_lone: bool) -> Ints:
    for column in table.columns:
        if len(positions) == 0:
            break
        cells = _whole(column)
        if len(positions) < len(cells):
            cells = cells.take(positions)
        positions = positions[is_blank(_as_text(cells), is_lone=is_lone)]
    return positions


def is_blank(cells: pa.Array, *, is_lone: bool) -> Array:
    if is_lone:
        is_empty = cells.is_null()
    else:
        has_length = pc.binary_length(cells).cast(pa.bool_())
        is_empty = pc.invert(has_length)
    flags: Array = pc.or_kleene(pc.ascii_is_space(cells), is_empty).to_numpy(zero_copy_only=False)
    return flags


def _as_text(cells: pa.Array) -> pa.Array:
    return cells.view(pa.string())  # The bytes are known to be UTF-8.


def texts_of(column: pa.ChunkedArray) -> pa.Array:
    return _as_text(_whole(column))
