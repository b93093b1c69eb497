"""Read an xlsx workbook."""

import contextlib
import datetime
import io
import itertools
import zipfile
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tailsafe.base import extras, text
from tailsafe.files.cells import BATCH_ROWS, Cells, ReadOptions
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.header import HEAD_ROWS, Header, find_header, fold, no_header, numbered_header

# openpyxl is an extra, and has no types.
_Workbook: TypeAlias = Any
_Sheet: TypeAlias = Any

_FORMULA = "f"  # openpyxl's types of cell.
_NUMBER = "n"
_BOOK = "xl/workbook.xml"
_UNSAVED = "has a formula with no saved value; open and save the workbook"


def read_xlsx(
    stream: io.BufferedIOBase, wanted: list[str], options: ReadOptions
) -> Iterator[Cells]:
    sheet, header = _find_sheet(_open(stream, data_only=True), wanted, options)
    placeholders: tuple[object, ...] = (None, 0) if _awaits_calculation(stream) else (None,)
    has_placeholders = False
    rows = itertools.islice(enumerate(_rows(sheet, values_only=True), 1), header.rows_above, None)
    while batch := dict(itertools.islice(rows, BATCH_ROWS)):
        texts = {row: list(map(_spelt, values)) for row, values in batch.items()}
        filled = [row for row, cells in texts.items() if any(map(str.strip, cells))]
        columns = []
        for i in header.positions:
            values = [batch[row][i] if i < len(batch[row]) else None for row in filled]
            has_placeholders = has_placeholders or any(value in placeholders for value in values)
            columns.append(_typed(values))
        captions = pa.array([texts[row][0] for row in filled], pa.string())
        yield Cells(columns, np.array(filled, np.int64), captions=captions, row_at=texts.get)
    if has_placeholders:
        formulas = _open(stream, data_only=False)[sheet.title]
        _refuse_unsaved_formulas(sheet, formulas, header.positions, placeholders)


def _typed(values: list[Any]) -> pa.Array:
    """Each cell's text, for a label, and its number if the workbook holds it as one."""
    numbers = [float(value) if type(value) in (int, float) else None for value in values]
    fields = [pa.array(map(_spelt, values), pa.string()), pa.array(numbers, pa.float64())]
    return pa.StructArray.from_arrays(fields, ["text", "number"])


def _spelt(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():.6f}s"
    return "" if value is None else str(value)


def _awaits_calculation(stream: io.BufferedIOBase) -> bool:
    """XlsxWriter saves each formula as 0, and asks for all to be computed. openpyxl hides that."""
    with _damage_as_file_error(), zipfile.ZipFile(stream) as archive:
        has_book = _BOOK in archive.namelist()
        return has_book and b'fullCalcOnLoad="1"' in archive.read(_BOOK)


@contextlib.contextmanager
def _damage_as_file_error() -> Iterator[None]:
    """Put only openpyxl's calls in here: on a damaged file, it may raise any type of error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise FileError(f"it is damaged, or is not an xlsx workbook: {error}") from error


def _open(stream: io.BufferedIOBase, *, data_only: bool) -> _Workbook:
    openpyxl = extras.require("openpyxl", "xlsx")
    with _damage_as_file_error():
        return openpyxl.load_workbook(stream, read_only=True, data_only=data_only)


def _rows(sheet: _Sheet, *, values_only: bool) -> Iterator[tuple[Any, ...]]:
    with _damage_as_file_error():
        sheet.reset_dimensions()  # Some programs write a wrong size, which would hide rows.
        yield from sheet.iter_rows(values_only=values_only)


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
        first_rows = itertools.islice(_rows(sheet, values_only=True), HEAD_ROWS)
        head = [list(map(_spelt, values)) for values in first_rows]
        every_head_row += head
        header = numbered_header(head, wanted) if options.no_header else find_header(head, wanted)
        if header is not None:
            fitting.append((sheet, header))
    if not fitting:
        raise no_header(every_head_row, wanted)
    if len(fitting) > 1:
        titles = text.listed([sheet.title for sheet, _ in fitting])
        raise FileError(f"the sheets {titles} all fit; choose one with --sheet")
    return fitting[0]


def _refuse_unsaved_formulas(
    values: _Sheet, formulas: _Sheet, positions: list[int], placeholders: tuple[object, ...]
) -> None:
    """A program that writes formulas without computing them leaves them empty, or all 0."""
    first_zeros: dict[int, int] = {}
    computed = set()
    pairs = zip(_rows(values, values_only=False), _rows(formulas, values_only=False), strict=True)
    for row, (saved, written) in enumerate(pairs, 1):
        for i in positions:
            if i >= len(saved) or written[i].data_type != _FORMULA:
                continue
            if saved[i].data_type != _NUMBER or saved[i].value not in placeholders:
                computed.add(i)
            elif saved[i].value is None:
                raise row_error(row, _UNSAVED)
            else:
                first_zeros.setdefault(i, row)
    for i, row in first_zeros.items():
        if i not in computed:
            raise row_error(row, _UNSAVED)
