"""CSV and its relatives. Each piece of text is parsed alone, so files and pipes share one path."""

import csv
import functools
import io
import itertools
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
from tailsafe.files.cells import Cells, ReadOptions
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.layout import Layout, read_layout


class _Fault(NamedTuple):
    """What is wrong with a row. If its piece `ends_in_quote`, the next piece may mend it."""

    row: int
    problem: str
    ends_in_quote: bool = False


class _Piece(NamedTuple):
    """The rows of some text, numbered from 1. The cells stop short of a fault, if there is one."""

    text: str
    cells: Cells
    n_rows: int
    fault: _Fault | None


class _Parsed(NamedTuple):
    """Columns of bytes named by position, their rows' numbers, and rows of the wrong width."""

    table: pa.Table
    rows: Ints
    ragged: list[pyarrow.csv.InvalidRow]


def read_delimited(
    chunks: Iterator[str], wanted: list[str], options: ReadOptions, *, live: bool
) -> Iterator[Cells]:
    layout, rest = read_layout(chunks, wanted)
    chunks = itertools.chain([rest], chunks)
    rows_above = layout.header.rows_above
    if rows_above == 0 and options.decimal is None:
        chunks = map(_refusing_commas, chunks)
    parse = functools.partial(_parse_piece, layout)
    # Threads read ahead, which would hold back a live stream's rows.
    pieces = map(parse, chunks) if live else map_in_order(parse, chunks)

    unclosed_text = ""
    fault = None
    for piece in pieces:
        if unclosed_text:  # This piece began inside a quoted cell, so it was parsed wrongly.
            piece = parse(unclosed_text + piece.text)
        fault = piece.fault
        if fault is not None and fault.ends_in_quote:
            unclosed_text = piece.text
            continue
        unclosed_text = ""
        yield replace(piece.cells, rows=piece.cells.rows + rows_above)
        if fault is not None:
            break
        rows_above += piece.n_rows
    if fault is not None:
        raise row_error(rows_above + fault.row, fault.problem)


def _parse_piece(layout: Layout, text: str) -> _Piece:
    data = (text + "\n").encode()  # The extra blank row goes missing after an unclosed quote.
    parsed = _parse_columns(layout, data, [0, *layout.header.positions])
    n_rows = len(parsed.table) + len(parsed.ragged) - 1
    fault = _width_fault(layout, parsed.ragged)
    # Arrow forgives bad quoting by merging rows, so where rows span lines, ask a strict parser.
    if '"' in text and (fault is not None or n_rows != text.count("\n")):
        fault = _quote_fault(layout, text, last_row=fault.row if fault else None) or fault

    last_good_row = n_rows if fault is None else fault.row - 1
    count = int(np.searchsorted(parsed.rows, last_good_row, side="right"))
    table = parsed.table[:count]
    cells = Cells(
        columns=[_as_text(table[str(i)].combine_chunks()) for i in layout.header.positions],
        rows=parsed.rows[:count],
        delimiter=layout.delimiter,
        captions=_as_text(table["0"].combine_chunks()),
    )
    blank = _blank_rows(layout, data, table)
    if len(blank):
        keep = np.ones(count, bool)
        keep[blank] = False
        cells = cells.where(keep)
    return _Piece(text=text, cells=cells, n_rows=n_rows, fault=fault)


def _parse_columns(layout: Layout, data: bytes, positions: Iterable[int]) -> _Parsed:
    ragged = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    names = [str(i) for i in range(len(layout.header.cells))]
    chosen = [names[i] for i in dict.fromkeys(positions)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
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
    rows = np.arange(1, len(table) + len(ragged) + 1)
    if ragged:
        rows = np.delete(rows, [row.number - 1 for row in ragged])
    return _Parsed(table, rows, ragged)


def _width_fault(layout: Layout, ragged: list[pyarrow.csv.InvalidRow]) -> _Fault | None:
    """The first row with too few or too many fields, unless it is blank."""
    for row in ragged:
        if row.text.strip(f' \t"{layout.delimiter}'):
            problem = (
                f"has {row.actual_columns} fields where the header has {row.expected_columns}: "
                f"{reprlib.repr(row.text)}"
            )
            return _Fault(row.number, problem)
    return None


def _quote_fault(layout: Layout, text: str, last_row: int | None) -> _Fault | None:
    reader = csv.reader(io.StringIO(text), delimiter=layout.delimiter, strict=True)
    row = 1
    try:
        for _ in itertools.islice(reader, last_row):
            row += 1
    except csv.Error as error:
        ends_in_quote = "end of data" in str(error)  # `csv` has one type for all its errors.
        return _Fault(row, "has a quote that is not closed", ends_in_quote)
    return None


def _blank_rows(layout: Layout, data: bytes, table: pa.Table) -> Ints:
    """The positions of the table's rows that are empty in every column of the file."""
    width = len(layout.header.cells)
    blank = _blank_among(np.arange(len(table)), table, is_lone=width == 1)
    if len(blank) and table.num_columns < width:  # Only now are the other columns worth parsing.
        every_column = _parse_columns(layout, data, range(width)).table[: len(table)]
        blank = _blank_among(blank, every_column, is_lone=False)
    return blank


def _blank_among(positions: Ints, table: pa.Table, *, is_lone: bool) -> Ints:
    for column in table.columns:
        if len(positions) == 0:
            break
        cells = column.combine_chunks()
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
    return cells.view(pa.string())  # The bytes were encoded from text, so they need no check.


def _refusing_commas(text: str) -> str:
    if "," in text:
        line = next(line for line in text.split("\n") if "," in line)
        raise FileError(
            f"with no header, {reprlib.repr(line)} could be one number or two columns; "
            "add a header, or give the decimal mark with --decimal"
        )
    return text
