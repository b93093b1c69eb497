"""CSV and its relatives. Each piece of text is parsed alone, so files and pipes share one path."""

import csv
import functools
import itertools
import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Array, Ints
from tailsafe.files.cells import LONGEST_LINE, Cells, ReadOptions, RowAt, has_bytes
from tailsafe.files.chunks import as_text
from tailsafe.files.errors import ENCODING_ADVICE, FileError, row_error
from tailsafe.files.layout import Layout, read_layout
from tailsafe.files.records import Record, has_plain_quoting, lines_of, records

_BAD_BYTE = "\U0010ffff"  # A noncharacter, which no text has.


class _Fault(NamedTuple):
    row: int
    problem: str


class Piece(NamedTuple):
    """The rows of some lines, numbered from 1. They stop short of the row with a `bad_quote`."""

    data: bytes
    cells: Cells
    n_rows: int
    faults: list[_Fault]
    bad_quote: tuple[int, Record] | None

    def below(self, rows_above: int) -> Cells:
        """The cells and their faults, numbered as in the file."""
        faults = [row_error(rows_above + fault.row, fault.problem) for fault in self.faults]
        if self.bad_quote is not None:
            row, record = self.bad_quote
            faults.append(row_error(rows_above + row, record.complaint(rows_above + row)))
        own_row_at = self.cells.row_at
        assert own_row_at is not None
        return replace(
            self.cells,
            rows=self.cells.rows + rows_above,
            faults=tuple(faults),
            row_at=lambda row: own_row_at(row - rows_above),
        )


class _Parsed(NamedTuple):
    """Columns of bytes named by position, their rows' numbers, and rows of the wrong width."""

    table: pa.Table
    rows: Ints
    ragged: list[pyarrow.csv.InvalidRow]


def read_delimited(
    chunks: Iterator[bytes], wanted: list[str], options: ReadOptions, *, live: bool
) -> Iterator[Cells]:
    layout, rest = read_layout(chunks, wanted, options)
    chunks = itertools.chain([rest], chunks)
    rows_above = layout.header.rows_above
    parse = functools.partial(parse_piece, layout, options)
    # Threads read ahead, which would hold back a live stream's rows.
    pieces = map(parse, chunks) if live else map_in_order(parse, chunks)
    unclosed = None
    for piece in pieces:
        if unclosed is not None:  # This piece began inside a quoted cell, so it was parsed wrongly.
            piece = parse(unclosed.data + piece.data)
        unclosed = None
        if piece.bad_quote and piece.bad_quote[1].is_open and len(piece.data) <= LONGEST_LINE:
            unclosed = piece
            continue
        yield piece.below(rows_above)
        if piece.bad_quote:
            raise FileError("no row can be read after a stray quote")
        rows_above += piece.n_rows
    if unclosed is not None:
        yield unclosed.below(rows_above)


def parse_piece(layout: Layout, options: ReadOptions, data: bytes) -> Piece:
    data = _with_bad_bytes_marked(data)
    positions = layout.header.positions
    has_spare_column = layout.width > len(layout.header.cells)
    parsed = _parse_columns(
        layout, data, [0, *positions, layout.width - 1] if has_spare_column else [0, *positions]
    )
    n_rows = len(parsed.table) + len(parsed.ragged)
    faults = _width_faults(layout, parsed.ragged)
    bad_quote = None
    is_line_a_row = b'"' not in data or (data.count(b'"') % 2 == 0 and n_rows == data.count(b"\n"))
    if not is_line_a_row or (b'"' in data and not has_plain_quoting(data, layout.delimiter)):
        numbered = enumerate(records(lines_of(as_text(data)), layout), 1)
        bad_quote = next(((row, record) for row, record in numbered if record.problem), None)

    last_good_row = n_rows if bad_quote is None else bad_quote[0] - 1
    faults = [fault for fault in faults if fault.row <= last_good_row]
    table = parsed.table[: int(np.searchsorted(parsed.rows, last_good_row, side="right"))]
    rows = parsed.rows[: len(table)]
    columns = {name: _as_text(_whole(table[name])) for name in table.column_names}
    cells = Cells(
        columns=[columns[str(i)] for i in positions],
        rows=rows,
        delimiter=layout.delimiter,
        captions=columns["0"],
        row_at=_row_finder(layout, data, is_line_a_row=is_line_a_row),
    )
    blank = rows[_blank_rows(layout, data, table)]
    cell_faults = _encoding_faults(cells)
    if layout.width == 1:
        cell_faults += _lone_column_faults(layout, options, cells, blank)
        blank = blank[:0] if options.blank_rows == "missing" else blank
    if has_spare_column:
        is_filled = ~_is_blank(columns[str(layout.width - 1)], is_lone=False)
        problem = f"has {layout.width} fields where the header has {layout.width - 1}"
        cell_faults += [_Fault(row, problem) for row in rows[is_filled].tolist()]
    if len(blank) or cell_faults:
        cells = cells.where(
            ~np.isin(rows, [*blank.tolist(), *(fault.row for fault in cell_faults)])
        )
    return Piece(data, cells, n_rows, faults + cell_faults, bad_quote)


def _row_finder(layout: Layout, data: bytes, *, is_line_a_row: bool) -> RowAt:
    """The piece is divided again only if a row is asked for, which few are."""

    @functools.cache
    def lines() -> list[bytes]:
        return data.split(b"\n")[:-1]

    @functools.cache
    def parsed() -> list[list[str]]:
        return [record.cells for record in records(lines_of(as_text(data)), layout)]

    def row_at(row: int) -> list[str] | None:
        if not 1 <= row <= len(lines() if is_line_a_row else parsed()):
            return None
        if is_line_a_row:
            return next(csv.reader([as_text(lines()[row - 1])], delimiter=layout.delimiter))
        return parsed()[row - 1]

    return row_at


def _with_bad_bytes_marked(data: bytes) -> bytes:
    """Only the columns in use need be UTF-8, but Arrow decodes any row of the wrong width."""
    if data.isascii():
        return data
    try:
        data.decode()
    except UnicodeDecodeError:
        return re.sub("[\udc80-\udcff]", _BAD_BYTE, as_text(data)).encode()
    return data


def _encoding_faults(cells: Cells) -> list[_Fault]:
    problem = f"has a cell that is not UTF-8; {ENCODING_ADVICE}"
    faults = []
    for column in cells.columns:
        if has_bytes(column, _BAD_BYTE.encode()):
            is_bad = pc.match_substring(column, _BAD_BYTE).fill_null(False)
            faults += [_Fault(row, problem) for row in cells.where(is_bad).rows.tolist()]
    return faults


def _parse_columns(layout: Layout, data: bytes, positions: Iterable[int]) -> _Parsed:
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
    table = table if data else table[:0]
    rows = np.arange(1, len(table) + len(ragged) + 1)
    if ragged:
        rows = np.delete(rows, [row.number - 1 for row in ragged])
    return _Parsed(table, rows, ragged)


def _width_faults(layout: Layout, ragged: list[pyarrow.csv.InvalidRow]) -> list[_Fault]:
    """The rows with too few or too many fields, unless they are blank."""
    return [
        _Fault(
            row.number,
            f"has {row.actual_columns} fields where the header has {row.expected_columns}: "
            f"{reprlib.repr(row.text)}",
        )
        for row in ragged
        if row.text.strip(f' \t"{layout.delimiter}')
    ]


def _blank_rows(layout: Layout, data: bytes, table: pa.Table) -> Ints:
    """The positions of the table's rows that are empty in every column of the file."""
    width = layout.width
    if _all_begin_visibly(_whole(table["0"])):
        return np.empty(0, np.int64)
    blank = _blank_among(np.arange(len(table)), table, is_lone=width == 1)
    if len(blank) and table.num_columns < width:  # Only now are the other columns worth parsing.
        every_column = _parse_columns(layout, data, range(width)).table[: len(table)]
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
        positions = positions[_is_blank(_as_text(cells), is_lone=is_lone)]
    return positions


def _is_blank(cells: pa.Array, *, is_lone: bool) -> Array:
    if is_lone:
        is_empty = cells.is_null()
    else:
        has_length = pc.binary_length(cells).cast(pa.bool_())
        is_empty = pc.invert(has_length)
    flags: Array = pc.or_kleene(pc.ascii_is_space(cells), is_empty).to_numpy(zero_copy_only=False)
    return flags


def _as_text(cells: pa.Array) -> pa.Array:
    return cells.view(pa.string())  # The bytes are known to be UTF-8.


def _lone_column_faults(
    layout: Layout, options: ReadOptions, cells: Cells, blank: Ints
) -> list[_Fault]:
    """What only a file of one column leaves open."""
    faults = []
    if options.missing == "zero" and options.blank_rows is None and len(blank):
        last_filled = np.setdiff1d(cells.rows, blank).max(initial=0)
        problem = (
            "is blank, which in a lone column may be a missing value; pass --blank-rows missing "
            "to count such rows as 0, or --blank-rows skip"
        )
        faults += [_Fault(row, problem) for row in blank[blank < last_filled].tolist()]
    column = cells.columns[0]
    if layout.header.rows_above == 0 and options.decimal is None and has_bytes(column, b","):
        with_comma = cells.where(pc.match_substring(column, ",").fill_null(False))
        problem = (
            "has a comma, and with no header could be one number or two columns; pass --decimal "
            "for one, or --no-header and a column's position for two"
        )
        faults += [_Fault(row, problem) for row in with_comma.rows.tolist()]
    return faults
