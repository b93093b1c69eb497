"""Work out from the first lines of delimited text where its header is, and what separates cells."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tailsafe.base import text
from tailsafe.files.cells import LONGEST_LINE, ReadOptions
from tailsafe.files.chunks import as_bytes, as_text
from tailsafe.files.errors import FileError
from tailsafe.files.header import (
    HEAD_ROWS,
    Header,
    find_header,
    is_value,
    no_header,
    numbered_header,
)

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # In a file of one column, a comma belongs to the number.
_CHECKED_FOR_NUL = 1000  # Characters at the start of the file.

csv.field_size_limit(LONGEST_LINE)


class Layout(NamedTuple):
    """`width` is that of the rows. The header's differs if only one ends in a separator."""

    header: Header
    delimiter: str
    width: int


def read_layout(
    chunks: Iterator[bytes], wanted: list[str], options: ReadOptions
) -> tuple[Layout, bytes]:
    """The layout, and what was read beyond the header."""
    head = ""
    layout = None
    rest = ""
    rows_by_delimiter: dict[str, list[list[str]]] = {}
    for chunk in chunks:
        head += as_text(chunk)
        if "\0" in head[:_CHECKED_FOR_NUL]:
            raise FileError("it is not text in this encoding; for UTF-16, pass --encoding utf-16")
        lines = io.StringIO(head)
        for delimiter in _NO_DELIMITER + _DELIMITERS:
            lines.seek(0)
            rows_by_delimiter[delimiter] = _take_rows(lines, delimiter, HEAD_ROWS)
        best = _best_layout(rows_by_delimiter, wanted, options)
        if best is not None:
            layout = best
            lines.seek(0)
            _take_rows(lines, layout.delimiter, layout.header.rows_above)
            rest = lines.read()
        # Until a number follows it, what looks like the header may be a title.
        if any(map(str.isdigit, rest)) or head.count("\n") >= HEAD_ROWS:
            break
    if layout is None and options.no_header:
        raise FileError(f"with --no-header, its first rows have no column {text.listed(wanted)}")
    if layout is None:
        raise no_header([row for rows in rows_by_delimiter.values() for row in rows], wanted)
    return layout, as_bytes(rest)


def begins_with_row(layout: Layout, data: bytes) -> bool:
    """Whether text with no header goes on in the columns of an earlier file."""
    [cells] = _take_rows(io.StringIO(as_text(data)), layout.delimiter, 1)
    if len(cells) != layout.width:
        return False
    value = cells[layout.header.positions[0]].strip()
    return is_value(value) or value[0].isdigit()


def _best_layout(
    rows_by_delimiter: dict[str, list[list[str]]], wanted: list[str], options: ReadOptions
) -> Layout | None:
    layouts = {}
    for delimiter, rows in rows_by_delimiter.items():
        header = numbered_header(rows, wanted) if options.no_header else find_header(rows, wanted)
        if header is not None:
            layouts[delimiter] = Layout(header, delimiter, _width(header, rows))
    if options.no_header:  # Beside any other separator, a comma is a decimal mark.
        ranked = sorted(layouts.values(), key=lambda each: (each.width < 2, each.delimiter == ","))
        return next(iter(ranked), None)
    if not wanted and _NO_DELIMITER in layouts:
        one_column = layouts[_NO_DELIMITER]
        names_several = any(delimiter in one_column.header.cells[0] for delimiter in _DELIMITERS)
        return None if names_several else one_column
    return min(layouts.values(), key=lambda layout: layout.header.preference, default=None)


def _width(header: Header, rows: list[list[str]]) -> int:
    first = next((cells for cells in rows[header.rows_above :] if "".join(cells).strip()), None)
    if first is None or abs(len(first) - len(header.cells)) != 1:
        return len(header.cells)
    longer = max(first, header.cells, key=len)
    return len(header.cells) if longer[-1].strip() else len(first)


def _take_rows(lines: io.StringIO, delimiter: str, count: int) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return list(itertools.islice(reader, count))
    except csv.Error as error:
        raise FileError(
            f"its first rows cannot be read, so look for an open quote: {error}"
        ) from error
