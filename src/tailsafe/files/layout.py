"""Work out from the first lines of delimited text where its header is, and what separates cells."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tailsafe.files.cells import LONGEST_LINE
from tailsafe.files.errors import FileError
from tailsafe.files.header import HEAD_ROWS, Header, find_header, fold, no_header
from tailsafe.files.numbers import BOOLEANS, MISSING

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # In a file of one column, a comma belongs to the number.
_CHECKED_FOR_NUL = 1000  # Characters at the start of the file.

csv.field_size_limit(LONGEST_LINE)


class Layout(NamedTuple):
    header: Header
    delimiter: str


def read_layout(chunks: Iterator[str], wanted: list[str]) -> tuple[Layout, str]:
    """The layout, and the text that was read beyond the header."""
    head = ""
    layout = None
    rest = ""
    rows_by_delimiter: dict[str, list[list[str]]] = {}
    for chunk in chunks:
        head += chunk
        if "\0" in head[:_CHECKED_FOR_NUL]:
            raise FileError("it is not text in this encoding; for UTF-16, pass --encoding utf-16")
        for delimiter in _NO_DELIMITER + _DELIMITERS:
            rows_by_delimiter[delimiter] = _take_rows(io.StringIO(head), delimiter, HEAD_ROWS)
        best = _best_layout(rows_by_delimiter, wanted)
        if best is not None:
            layout = best
            rest = _below_header(head, layout)
        # Until a number follows it, what looks like the header may be a title.
        if any(map(str.isdigit, rest)) or head.count("\n") >= HEAD_ROWS:
            break
    if layout is None:
        raise no_header([row for rows in rows_by_delimiter.values() for row in rows], wanted)
    return layout, rest


def begins_with_row(layout: Layout, text: str) -> bool:
    """Whether text with no header goes on in the columns of an earlier file."""
    [cells] = _take_rows(io.StringIO(text), layout.delimiter, 1)
    if len(cells) != len(layout.header.cells):
        return False
    value = fold(cells[layout.header.positions[0]])
    return value in (*MISSING, *BOOLEANS) or not value[0].isalpha()


def _best_layout(rows_by_delimiter: dict[str, list[list[str]]], wanted: list[str]) -> Layout | None:
    layouts = {}
    for delimiter, rows in rows_by_delimiter.items():
        header = find_header(rows, wanted)
        if header is not None:
            layouts[delimiter] = Layout(header, delimiter)
    if not wanted and _NO_DELIMITER in layouts:
        one_column = layouts[_NO_DELIMITER]
        names_several = any(delimiter in one_column.header.cells[0] for delimiter in _DELIMITERS)
        return None if names_several else one_column
    return min(layouts.values(), key=lambda layout: layout.header.preference, default=None)


def _below_header(text: str, layout: Layout) -> str:
    lines = io.StringIO(text)
    _take_rows(lines, layout.delimiter, layout.header.rows_above)
    return lines.read()


def _take_rows(lines: io.StringIO, delimiter: str, count: int) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return list(itertools.islice(reader, count))
    except csv.Error as error:
        raise FileError(
            f"its first rows cannot be read, so look for an open quote: {error}"
        ) from error
