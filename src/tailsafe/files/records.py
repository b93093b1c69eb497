"""Divide a log's lines into rows, so that one stray quote cannot swallow those after it."""

import csv
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Ints

UNCLOSED = "has a quote that is not closed"
_MOST_LINES_AWAITED = 20  # A quote that is open for longer is a stray one.


class Records(NamedTuple):
    """Whole rows, and the lines at which they begin and end. Those `unclosed` are made blank."""

    text: str
    line_edges: Ints
    unclosed: list[int]


def whole_records(text: str, delimiter: str, *, may_wait: bool) -> Records:
    """With `may_wait`, a last row whose quote is still open is left for later."""
    if '"' not in text:
        return Records(text, np.arange(text.count("\n") + 1), [])
    lines = [line + "\n" for line in text.split("\n")[:-1]]
    edges = [0]
    unclosed = []
    while edges[-1] < len(lines):
        first = edges[-1]
        remaining = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(remaining, delimiter=delimiter, strict=True)
        try:
            for _ in reader:
                edges.append(first + reader.line_num)
        except csv.Error as error:
            is_short = len(lines) - edges[-1] <= _MOST_LINES_AWAITED
            if may_wait and is_short and ends_in_quote(error):
                break
            lines[edges[-1]] = "\n"
            unclosed.append(len(edges))
            edges.append(edges[-1] + 1)
    return Records("".join(lines[: edges[-1]]), np.array(edges), unclosed)


def ends_in_quote(error: csv.Error) -> bool:
    return "end of data" in str(error)  # `csv` has one type for all its errors.
