"""CSV and its relatives. Each piece of text is parsed alone, so files and pipes share one path."""

import csv
import functools
import itertools
import re
import reprlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import pyarrow.csv

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Ints
from tailsafe.files.cells import LONGEST_LINE, Cells, ReadOptions, RowAt, has_bytes
from tailsafe.files.chunks import as_text
from tailsafe.files.errors import ENCODING_ADVICE, FileError, row_error
from tailsafe.files.fields import blank_rows, is_blank, split_fields, texts_of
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
    spare = [layout.width - 1] if has_spare_column else []
    parsed = split_fields(layout, data, [0, *positions, *spare])
    n_rows = len(parsed.table) + len(parsed.ragged)
    faults = _width_faults(layout, parsed.ragged)
    is_line_a_row = True
    bad_quote = None
    if b'"' in data:
        is_line_a_row = data.count(b'"') % 2 == 0 and n_rows == data.count(b"\n")
        if not (is_line_a_row and has_plain_quoting(data, layout.delimiter)):
            numbered = enumerate(records(lines_of(as_text(data)), layout), 1)
            bad_quote = next(((row, record) for row, record in numbered if record.problem), None)

    last_good_row = n_rows if bad_quote is None else bad_quote[0] - 1
    faults = [fault for fault in faults if fault.row <= last_good_row]
    table = parsed.table[: int(np.searchsorted(parsed.rows, last_good_row, side="right"))]
    rows = parsed.rows[: len(table)]
    columns = {name: texts_of(table[name]) for name in table.column_names}
    cells = Cells(
        columns=[columns[str(i)] for i in positions],
        rows=rows,
        delimiter=layout.delimiter,
        captions=columns["0"],
        row_at=_row_finder(layout, data, is_line_a_row=is_line_a_row),
    )
    blank = rows[blank_rows(layout, data, table)]
    cell_faults = _encoding_faults(cells)
    if layout.width == 1:
        cell_faults += _lone_column_faults(layout, options, cells, blank)
        if options.blank_rows == "missing":
            blank = blank[:0]
    if has_spare_column:
        is_filled = ~is_blank(columns[str(layout.width - 1)], is_lone=False)
        problem = f"has {layout.width} fields where the header has {layout.width - 1}"
        cell_faults += [_Fault(row, problem) for row in rows[is_filled].tolist()]
    if len(blank) or cell_faults:
        left_out = blank.tolist() + [fault.row for fault in cell_faults]
        cells = cells.where(~np.isin(rows, left_out))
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
