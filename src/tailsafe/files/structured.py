"""Formats that name and type their own cells: Parquet, JSON Lines and xlsx."""

import datetime
import io
import itertools
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base import extras, text
from tailsafe.files.cells import BATCH_ROWS, Cells, FileError, ReadOptions, batched
from tailsafe.files.header import HEAD_ROWS, find_header, fold, no_header, positions_in


def read_parquet(stream: io.BufferedIOBase, wanted: list[str]) -> Iterator[Cells]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    names = _names_in(file.schema_arrow.names, wanted)
    start = 1
    for batch in file.iter_batches(4 * BATCH_ROWS, columns=list(set(names)), use_threads=False):
        yield Cells(
            [_plain(batch[name], name) for name in names], np.arange(start, start + len(batch))
        )
        start += len(batch)


def _plain(column: pa.Array, name: str) -> pa.Array:
    """Numbers stay as they are, and anything else becomes text."""
    kind = column.type
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if pa.types.is_duration(kind) or pa.types.is_nested(kind):
        raise FileError(f"column {name!r} holds {kind}; convert it to plain numbers or text")
    return column.cast(pa.string())


def _names_in(names: list[str], wanted: list[str]) -> list[str]:
    positions = positions_in(names, wanted) if wanted else [0] if len(names) == 1 else None
    if positions is None:
        raise no_header([names], wanted)
    return [names[i] for i in positions]


def read_json_lines(
    chunks: Iterator[str], wanted: list[str], options: ReadOptions
) -> Iterator[Cells]:
    """One object per line. An absent key is a missing value, unless no line has it."""
    # Numbers stay text, or the labels 1.1 and 1.10 would merge.
    decode = json.JSONDecoder(
        parse_float=lambda digits: digits.replace(".", options.decimal or "."),
        parse_int=str,
        parse_constant=lambda name: "" if name == "NaN" else name,
    ).decode
    spellings: dict[tuple[str, ...], list[str | None]] = {}
    seen: dict[str, None] = {}

    def cells_of(line: str, row: int) -> list[str]:
        nonlocal wanted
        try:
            record = decode(line)
        except (ValueError, RecursionError) as error:
            raise FileError(f" is not a line of JSON: {error}", row) from error
        if isinstance(record, list):
            raise FileError(" holds a JSON array; write one object on each line", row)
        record = record if isinstance(record, dict) else {"value": record}
        if (keys := tuple(record)) not in spellings:
            if len(spellings) > 1000:
                spellings.clear()
            seen.update(dict.fromkeys(keys if len(seen) < 10_000 else ()))
            wanted = wanted or _names_in(list(keys), [])
            found = (positions_in(list(keys), [name]) for name in wanted)
            spellings[keys] = [keys[positions[0]] if positions else None for positions in found]
        return [_cell_text(record.get(key), options) for key in spellings[keys]]

    rows_above = 0
    for chunk in chunks:
        lines = chunk.split("\n")[:-1]
        numbered = enumerate(lines, rows_above + 1)
        yield from batched((row, cells_of(line, row)) for row, line in numbered if line.strip())
        rows_above += len(lines)
    if not seen or not set(map(fold, wanted)) <= set(map(fold, seen)):
        raise no_header([list(seen)], wanted)


def read_xlsx(
    stream: io.BufferedIOBase, wanted: list[str], options: ReadOptions
) -> Iterator[Cells]:
    openpyxl = extras.require("openpyxl", "xlsx")
    try:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise FileError(f"it is not an xlsx workbook: {error}") from error
    sheets = [
        s for s in book.worksheets if options.sheet is None or fold(s.title) == fold(options.sheet)
    ]
    if not sheets:
        raise FileError(
            f"no sheet {options.sheet!r}; the sheets are {text.listed(book.sheetnames)}"
        )
    heads = {sheet: list(itertools.islice(_rows(sheet, options), HEAD_ROWS)) for sheet in sheets}
    found = {s: header for s, rows in heads.items() if (header := find_header(rows, wanted))}
    if not found:
        raise no_header([row for rows in heads.values() for row in rows], wanted)
    if len(found) > 1:
        titles = text.listed([sheet.title for sheet in found])
        raise FileError(f"the sheets {titles} all fit; choose one with --sheet")
    [(sheet, header)] = found.items()
    records = (
        (row, [cells[i] if i < len(cells) else "" for i in (*header.positions, 0)])
        for row, cells in enumerate(_rows(sheet, options), 1)
        if row > header.rows_above and any(map(str.strip, cells))
    )
    has_gaps = False
    for cells in batched(records):
        *columns, captions = cells.columns
        has_gaps = has_gaps or any(pc.any(pc.equal(column, "")).as_py() for column in columns)
        yield Cells(columns, cells.rows, captions=captions)
    if has_gaps:
        formulas = openpyxl.load_workbook(stream, read_only=True)[sheet.title]
        _refuse_unsaved_formulas(sheet, formulas, header.positions)


def _refuse_unsaved_formulas(values: Any, formulas: Any, positions: list[int]) -> None:
    """A program that writes formulas without computing them leaves cells that look empty."""
    formulas.reset_dimensions()
    for row, (saved, written) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        for i in (i for i in positions if i < len(saved)):
            if written[i].data_type == "f" and saved[i].value is None and saved[i].data_type == "n":
                raise FileError(
                    " has a formula with no saved value; open and save the workbook", row
                )


def _rows(sheet: Any, options: ReadOptions) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would hide rows.
    for cells in sheet.iter_rows(values_only=True):
        yield [_cell_text(cell, options) for cell in cells]


def _cell_text(cell: object, options: ReadOptions) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", options.decimal or ".")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)
