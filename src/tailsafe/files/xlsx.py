"""Read an xlsx workbook."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import Any, TypeAlias

import pyarrow.compute as pc

from tailsafe.base import extras, text
from tailsafe.files.cells import Cells, NumberedRow, ReadOptions, batched, cell_text
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.header import HEAD_ROWS, Header, find_header, fold, no_header

# openpyxl is an extra, and has no types.
_Workbook: TypeAlias = Any
_Sheet: TypeAlias = Any

_FORMULA = "f"  # openpyxl's types of cell.
_NUMBER = "n"


def read_xlsx(
    stream: io.BufferedIOBase, wanted: list[str], options: ReadOptions
) -> Iterator[Cells]:
    sheet, header = _find_sheet(_open(stream, data_only=True), wanted, options)
    has_gaps = False
    for batch in batched(_data_rows(sheet, header, options)):
        *columns, captions = batch.columns
        has_gaps = has_gaps or any(pc.any(pc.equal(column, "")).as_py() for column in columns)
        yield Cells(columns, batch.rows, captions=captions)
    if has_gaps:
        formulas = _open(stream, data_only=False)[sheet.title]
        _refuse_unsaved_formulas(sheet, formulas, header.positions)


@contextlib.contextmanager
def _damage_as_file_error() -> Iterator[None]:
    """Put only openpyxl's calls in here: on a damaged file, it may raise any type of error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise FileError(f"it is not an xlsx workbook: {error}") from error


def _open(stream: io.BufferedIOBase, *, data_only: bool) -> _Workbook:
    openpyxl = extras.require("openpyxl", "xlsx")
    with _damage_as_file_error():
        return openpyxl.load_workbook(stream, read_only=True, data_only=data_only)


def _rows(sheet: _Sheet, *, values_only: bool) -> Iterator[tuple[Any, ...]]:
    with _damage_as_file_error():
        sheet.reset_dimensions()  # Some programs write a wrong size, which would hide rows.
        yield from sheet.iter_rows(values_only=values_only)


def _text_rows(sheet: _Sheet, options: ReadOptions) -> Iterator[list[str]]:
    for values in _rows(sheet, values_only=True):
        yield [cell_text(value, options) for value in values]


def _find_sheet(book: _Workbook, wanted: list[str], options: ReadOptions) -> tuple[_Sheet, Header]:
    """The one sheet that has the wanted columns, and its header."""
    sheets = book.worksheets
    if options.sheet is not None:
        sheets = [sheet for sheet in sheets if fold(sheet.title) == fold(options.sheet)]
    if not sheets:
        titles = text.listed(book.sheetnames)
        raise FileError(f"no sheet {options.sheet!r}; the sheets are {titles}")
    every_head_row = []
    fitting = []
    for sheet in sheets:
        head = list(itertools.islice(_text_rows(sheet, options), HEAD_ROWS))
        every_head_row += head
        header = find_header(head, wanted)
        if header is not None:
            fitting.append((sheet, header))
    if not fitting:
        raise no_header(every_head_row, wanted)
    if len(fitting) > 1:
        titles = text.listed([sheet.title for sheet, _ in fitting])
        raise FileError(f"the sheets {titles} all fit; choose one with --sheet")
    return fitting[0]


def _data_rows(sheet: _Sheet, header: Header, options: ReadOptions) -> Iterator[NumberedRow]:
    """The wanted cells of each row that is not blank, and then its first cell, the caption."""
    positions = [*header.positions, 0]
    for row, cells in enumerate(_text_rows(sheet, options), 1):
        if row > header.rows_above and any(map(str.strip, cells)):
            yield row, [cells[i] if i < len(cells) else "" for i in positions]


def _refuse_unsaved_formulas(values: _Sheet, formulas: _Sheet, positions: list[int]) -> None:
    """A program that writes formulas without computing them leaves cells that look empty."""
    pairs = zip(_rows(values, values_only=False), _rows(formulas, values_only=False), strict=True)
    for row, (saved, written) in enumerate(pairs, 1):
        for i in positions:
            is_empty = i < len(saved) and saved[i].value is None and saved[i].data_type == _NUMBER
            if is_empty and written[i].data_type == _FORMULA:
                raise row_error(
                    row, "has a formula with no saved value; open and save the workbook"
                )
