"""CSV and its relatives. Each piece of text is parsed alone, so files and pipes share one path."""

import csv
import io
import itertools
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Array
from tailsafe.files.cells import LONGEST_LINE, Cells, FileError, ReadOptions
from tailsafe.files.header import HEAD_ROWS, Header, find_header, no_header

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # In a file of one column, a comma belongs to the number.

csv.field_size_limit(LONGEST_LINE)


def read_delimited(
    chunks: Iterator[str], wanted: list[str], options: ReadOptions, *, live: bool
) -> Iterator[Cells]:
    layout, rest = _read_head(chunks, wanted)
    chunks = itertools.chain([rest], chunks)
    if not layout.header.rows_above and options.decimal is None:
        chunks = map(_without_commas, chunks)
    rows_above, unclosed = layout.header.rows_above, None
    for piece in map(layout.parse, chunks) if live else map_in_order(layout.parse, chunks):
        if unclosed:  # This piece began inside a quoted cell, so it was parsed wrongly.
            piece = layout.parse(unclosed.text + piece.text)
        unclosed = piece if piece.ends_in_quote else None
        if not unclosed:
            yield replace(piece.cells, rows=piece.cells.rows + rows_above)
            if piece.problem:
                raise FileError(piece.problem, rows_above + piece.n_rows)
            rows_above += piece.n_rows
    if unclosed:
        raise FileError(unclosed.problem, rows_above + unclosed.n_rows)


class _Piece(NamedTuple):
    """The rows of some text, numbered from 1, up to the row with a `problem` if there is one."""

    text: str
    cells: Cells
    n_rows: int
    problem: str = ""
    ends_in_quote: bool = False


@dataclass(frozen=True)
class _Layout:
    header: Header
    delimiter: str

    def parse(self, text: str) -> _Piece:
        data = (text + "\n").encode()  # The extra blank row goes missing after an unclosed quote.
        table, rows, ragged = self._table(data, [0, *self.header.positions])
        n_rows, problem, ends_in_quote = len(table) + len(ragged) - 1, "", False
        for number, row_text, count in ragged:
            if row_text.strip(f' \t"{self.delimiter}'):
                width = len(self.header.cells)
                problem = (
                    f" has {count} fields where the header has {width}: {reprlib.repr(row_text)}"
                )
                n_rows = number
                break
        # Arrow forgives bad quoting by merging rows, so where rows span lines, ask a strict parser.
        if '"' in text and (problem or n_rows != text.count("\n")):
            quoting = self._check_quotes(text, n_rows if problem else None)
            n_rows, problem, ends_in_quote = quoting or (n_rows, problem, False)
        count = int(np.searchsorted(rows, n_rows + (not problem)))
        table, rows = table[:count], rows[:count]
        columns = [table[str(i)].combine_chunks() for i in self.header.positions]
        cells = Cells(
            [_as_text(column) for column in columns],
            rows,
            self.delimiter,
            _as_text(table["0"].combine_chunks()),
        )
        if (blank := self._blank_rows(data, table)) is not None:
            cells = cells.where(~blank)
        return _Piece(text, cells, n_rows, problem, ends_in_quote)

    def _table(self, data: bytes, positions: list[int]) -> tuple[pa.Table, Array, list[Any]]:
        """The columns as bytes, each row's number, and the rows with too few or many fields."""
        ragged = []

        def set_aside(row: Any) -> str:
            ragged.append((row.number, row.text, row.actual_columns))
            return "skip"

        names = [str(i) for i in range(len(self.header.cells))]
        chosen = [names[i] for i in dict.fromkeys(positions)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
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
        return table, np.delete(rows, [row[0] - 1 for row in ragged]) if ragged else rows, ragged

    def _blank_rows(self, data: bytes, table: pa.Table) -> Array | None:
        """Which rows are empty in every column, or None if none is."""
        candidates = np.arange(len(table))
        width = len(self.header.cells)
        for columns in (table.columns, None):
            if columns is None and table.num_columns < width:
                columns = self._table(data, list(range(width)))[0][: len(table)].columns
            for column in columns or ():
                cells = column.combine_chunks()
                cells = _as_text(cells if len(candidates) == len(cells) else cells.take(candidates))
                candidates = candidates[_is_blank(cells, lone=width == 1)]
                if len(candidates) == 0:
                    return None
        blank = np.zeros(len(table), bool)
        blank[candidates] = True
        return blank

    def _check_quotes(self, text: str, last_row: int | None) -> tuple[int, str, bool] | None:
        reader = csv.reader(io.StringIO(text), delimiter=self.delimiter, strict=True)
        row = 1
        try:
            for _ in itertools.islice(reader, last_row):
                row += 1
        except csv.Error as error:
            return row, " has a quote that is not closed", "end of data" in str(error)
        return None


def _as_text(cells: pa.Array) -> pa.Array:
    return cells.view(pa.string())  # The bytes were encoded from text, so they need no check.


def _is_blank(cells: pa.Array, *, lone: bool) -> Array:
    blank = pc.ascii_is_space(cells)
    empty = cells.is_null() if lone else pc.invert(pc.binary_length(cells).cast(pa.bool_()))
    flags: Array = pc.or_kleene(blank, empty).to_numpy(zero_copy_only=False)
    return flags


def _read_head(chunks: Iterator[str], wanted: list[str]) -> tuple[_Layout, str]:
    """Find the header and the delimiter, and return the text that was read beyond the header."""
    head, found = "", None
    readings: dict[str, list[list[str]]] = {}
    for chunk in chunks:
        head += chunk
        if "\0" in head[:1000]:
            raise FileError("it is not text in this encoding; for UTF-16, pass --encoding utf-16")
        readings = {d: _first_rows(head, d, HEAD_ROWS)[0] for d in _NO_DELIMITER + _DELIMITERS}
        if layout := _best_layout(readings, wanted):
            found = layout, head[_first_rows(head, layout.delimiter, layout.header.rows_above)[1] :]
        # Until a number follows it, what looks like the header may be a title.
        if (found and any(map(str.isdigit, found[1]))) or head.count("\n") >= HEAD_ROWS:
            break
    if not found:
        raise no_header([row for rows in readings.values() for row in rows], wanted)
    return found


def _best_layout(readings: dict[str, list[list[str]]], wanted: list[str]) -> _Layout | None:
    layouts = [_Layout(h, d) for d, rows in readings.items() if (h := find_header(rows, wanted))]
    if not wanted and layouts and layouts[0].delimiter == _NO_DELIMITER:
        return None if set(layouts[0].header.cells[0]) & set(_DELIMITERS) else layouts[0]
    return min(layouts, key=lambda layout: layout.header.preference, default=None)


def _first_rows(text: str, delimiter: str, count: int) -> tuple[list[list[str]], int]:
    """The first rows, and the position in the text where they end."""
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return list(itertools.islice(reader, count)), lines.tell()


def _without_commas(text: str) -> str:
    if "," in text:
        line = next(line for line in text.split("\n") if "," in line)
        raise FileError(
            f"with no header, {reprlib.repr(line)} could be one number or two columns; "
            "add a header, or give the decimal mark with --decimal"
        )
    return text
