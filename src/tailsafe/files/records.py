"""Divide lines into rows strictly. Arrow forgives a stray quote, by merging rows or cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Ints
from tailsafe.files.header import is_value
from tailsafe.files.layout import Layout

_UNCLOSED = "has a quote that is not closed"
_MOST_LINES_AWAITED = 20  # In a live log, a quote that is open for longer is a stray one.
_AFTER_QUOTE = b'"\n '


class Record(NamedTuple):
    """A row, which ends before the line `stop`. One with a `problem` is taken to be one line."""

    cells: list[str]
    stop: int
    problem: str = ""
    is_open: bool = False  # The text ends within its quotes.
    n_swallowed: int = 0

    def complaint(self, row: int) -> str:
        if not self.n_swallowed:
            return self.problem
        return (
            f"opens a quote that row {row + self.n_swallowed} closes, and the rows between would "
            "vanish; remove both quotes, or quote each cell properly"
        )


def lines_of(text: str) -> list[str]:
    return [line + "\n" for line in text.split("\n")[:-1]]


def records(lines: list[str], layout: Layout) -> Iterator[Record]:
    start = 0
    while start < len(lines):
        first = start
        remaining = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(remaining, delimiter=layout.delimiter)
        for cells in reader:
            stop = first + reader.line_num
            record = _judged(lines[start:stop], cells, stop, layout)
            if record.problem:
                start += 1
                yield record._replace(stop=start, is_open=record.is_open and stop == len(lines))
                break
            start = stop
            yield record


def _judged(lines: list[str], cells: list[str], stop: int, layout: Layout) -> Record:
    """Loose quoting within one line is harmless, except in a cell that is used."""
    if len(lines) == 1 and not (cells and cells[-1].endswith("\n")):
        if '"' in lines[0] and _has_glued_number(lines[0], layout):
            return Record(cells, stop, "has a number that goes on after its closing quote")
        return Record(cells, stop)
    try:
        list(csv.reader(lines, delimiter=layout.delimiter, strict=True))
    except csv.Error as error:  # `csv` has one type for all its errors.
        return Record(cells, stop, _UNCLOSED, is_open="end of data" in str(error))
    if layout.width > 1 and all(_is_whole_row(line, layout) for line in lines if line.strip()):
        return Record(cells, stop, _UNCLOSED, n_swallowed=len(lines) - 1)
    return Record(cells, stop)


def _has_glued_number(line: str, layout: Layout) -> bool:
    """Such as `"1"2`."""
    delimiter = re.escape(layout.delimiter)
    for match in re.finditer(rf'(?:^|(?<={delimiter}))"[^"a-zA-Z]*"[\d.]', line):
        [cells] = csv.reader([line[: match.start()] + "x"], delimiter=layout.delimiter)
        if len(cells) - 1 in layout.header.positions and cells[-1] == "x":
            return True
    return False


def _is_whole_row(line: str, layout: Layout) -> bool:
    cells = line.split(layout.delimiter)
    return len(cells) == layout.width and is_value(cells[layout.header.positions[0]].strip('"\n'))


def has_plain_quoting(data: bytes, delimiter: str) -> bool:
    """A quick check that every second quote ends its cell, or is doubled."""
    codes = np.frombuffer(data, np.uint8)
    closing = np.flatnonzero(codes == ord('"'))[1::2]
    return not codes[closing + 1].tobytes().translate(None, _AFTER_QUOTE + delimiter.encode())


class WholeRows(NamedTuple):
    """The lines at which rows begin and end. Rows with a stray quote are made blank."""

    text: str
    line_edges: Ints
    faulty: dict[int, Record]


def whole_rows(text: str, layout: Layout, *, may_wait: bool) -> WholeRows:
    """For a log. With `may_wait`, a last row whose quote is still open is left for later."""
    if '"' not in text:
        return WholeRows(text, np.arange(text.count("\n") + 1), {})
    lines = lines_of(text)
    edges = [0]
    faulty = {}
    for record in records(lines, layout):
        if may_wait and record.is_open and len(lines) - edges[-1] <= _MOST_LINES_AWAITED:
            break
        if record.problem:
            lines[edges[-1]] = "\n"
            faulty[len(edges)] = record
        edges.append(record.stop)
    return WholeRows("".join(lines[: edges[-1]]), np.array(edges), faulty)
