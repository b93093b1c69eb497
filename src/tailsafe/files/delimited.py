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
from tailsafe.files.errors import row_error
from tailsafe.files.layout import Layout, read_layout
from tailsafe.files.records import UNCLOSED, ends_in_quote


class _Fault(NamedTuple):
    """What is wrong with a row. If its piece `ends_in_quote`, the next piece may mend it."""

    row: int
    problem: str
    ends_in_quote: bool = False


class Piece(NamedTuple):
    """The rows of some text, numbered from 1. Those after a `bad_quote` mean nothing."""

    text: str
    cells: Cells
    n_rows: int
    faults: list[_Fault]
    bad_quote: _Fault | None

    def below(self, rows_above: int) -> Cells:
        """The cells and their faults, numbered as in the file."""
        faults = tuple(row_error(rows_above + fault.row, fault.problem) for fault in self.faults)
        return replace(self.cells, rows=self.cells.rows + rows_above, faults=faults)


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
    parse = functools.partial(parse_piece, layout, options)
    # Threads read ahead, which would hold back a live stream's rows.
    pieces = map(parse, chunks) if live else map_in_order(parse, chunks)

    unclosed_text = ""
    bad_quote = None
    for piece in pieces:
        if unclosed_text:  # This piece began inside a quoted cell, so it was parsed wrongly.
            piece = parse(unclosed_text + piece.text)
        bad_quote = piece.bad_quote
        if bad_quote is not None and bad_quote.ends_in_quote:
            unclosed_text = piece.text
            continue
        unclosed_text = ""
        yield piece.below(rows_above)
        if bad_quote is not None:
            break
        rows_above += piece.n_rows
    if bad_quote is not None:
        raise row_error(rows_above + bad_quote.row, bad_quote.problem)


def parse_piece(layout: Layout, options: ReadOptions, text: str) -> Piece:
    data = (text + "\n").encode()  # The extra blank row goes missing after an unclosed quote.
    parsed = _parse_columns(layout, data, [0, *layout.header.positions])
    n_rows = len(parsed.table) + len(parsed.ragged) - 1
    faults = _width_faults(layout, parsed.ragged)
    bad_quote = None
    # Arrow forgives bad quoting by merging rows, so where rows span lines, ask a strict parser.
    if '"' in text and (faults or n_rows != text.count("\n")):
        bad_quote = _quote_fault(layout, text)

    last_good_row = n_rows if bad_quote is None else bad_quote.row - 1
    faults = [fault for fault in faults if fault.row <= last_good_row]
    count = int(np.searchsorted(parsed.rows, last_good_row, side="right"))
    table = parsed.table[:count]
    cells = Cells(
        columns=[_as_text(table[str(i)].combine_chunks()) for i in layout.header.positions],
        rows=parsed.rows[:count],
        delimiter=layout.delimiter,
        captions=_as_text(table["0"].combine_chunks()),
    )
    keep = np.ones(count, bool)
    keep[_blank_rows(layout, data, table)] = False
    if layout.header.rows_above == 0 and options.decimal is None and "," in text:
        has_comma = pc.match_substring(cells.captions, ",").fill_null(False)
        keep &= ~has_comma.to_numpy(zero_copy_only=False)
        faults += _comma_faults(cells.where(has_comma))
    return Piece(text, cells if keep.all() else cells.where(keep), n_rows, faults, bad_quote)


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


def _quote_fault(layout: Layout, text: str) -> _Fault | None:
    reader = csv.reader(io.StringIO(text), delimiter=layout.delimiter, strict=True)
    row = 1
    try:
        for _ in reader:
            row += 1
    except csv.Error as error:
        return _Fault(row, UNCLOSED, ends_in_quote(error))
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


def _comma_faults(cells: Cells) -> list[_Fault]:
    advice = "add a header, or give the decimal mark with --decimal"
    return [
        _Fault(row, f"is {reprlib.repr(line)}, which could be one number or two columns; {advice}")
        for row, line in zip(cells.rows.tolist(), cells.columns[0].to_pylist(), strict=True)
    ]
