"""Turn a log's bytes into cells, as far as its rows are whole."""

import codecs
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.types import Ints
from tailsafe.files import records
from tailsafe.files.cells import LONGEST_LINE, Cells, ReadOptions, no_cells
from tailsafe.files.chunks import as_bytes, as_text, is_utf8, with_line_feeds
from tailsafe.files.delimited import parse_piece
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.header import Header
from tailsafe.files.json_lines import JsonParser
from tailsafe.files.layout import Layout, begins_with_row, read_layout

_TITLE_LINES = 5  # A live log that has more lines than this, and no header, will never have one.
_LINES_FOR_A_KEY = 1000


class Lines(NamedTuple):
    """Some rows' cells, and how many bytes lie before each row, and before the next to come."""

    cells: Cells
    edges: Ints


_NO_LINES = Lines(no_cells(), np.zeros(1, np.int64))


class LogLines:
    """A parser that can start at any row, given the `layout`. It reports faults by row."""

    def __init__(
        self, wanted: list[str], options: ReadOptions, *, is_json: bool, follow: bool
    ) -> None:
        self.layout: Layout | None = None
        self._wanted = wanted
        self._options = options
        self._follow = follow
        self._json = JsonParser(wanted, options) if is_json else None
        self._ends_lines_with_return = False

    def restore(self, layout: Any) -> None:
        """From a layout as JSON has it."""
        if layout is not None:
            header, delimiter, width = layout
            self.layout = Layout(Header._make(header), delimiter, width)

    def parse(self, data: bytes, rows_above: int, carried: bytes) -> Lines:
        """`carried` is the start of the first line, unless that is a header."""
        edges = self._line_edges(data)
        if len(edges) == 1:
            return _NO_LINES if len(data) <= LONGEST_LINE else _too_long(data, rows_above)
        text = self._as_utf8(data[: edges[-1]])
        joined = self._as_utf8(carried + data[: edges[-1]]) if carried else text
        if self._json is not None:
            return Lines(self._of_json(text, joined, rows_above), edges)
        if rows_above > 0:
            return self._rows(text, edges, rows_above)
        return self._first_rows(text, joined, edges)

    def require_wanted(self) -> None:
        """After a read of the whole log."""
        if self._json is not None and self._json.n_lines:
            self._json.require_wanted_keys()

    def _line_edges(self, data: bytes) -> Ints:
        """A return that ends the data ends no line, unless returns alone do in this file."""
        if b"\n" not in data and data.count(b"\r") > 1:
            self._ends_lines_with_return = True
        after_last = b" " if self._ends_lines_with_return else b"\n"
        codes = np.frombuffer(data + after_last, np.uint8)
        is_feed = codes == ord("\n")
        is_lone_return = (codes[:-1] == ord("\r")) & ~is_feed[1:]
        return np.append(0, np.flatnonzero(is_feed[:-1] | is_lone_return) + 1)

    def _as_utf8(self, data: bytes) -> bytes:
        encoding = self._options.encoding
        if not is_utf8(encoding):
            data = data.decode(encoding, "replace" if self._follow else "strict").encode()
        data = with_line_feeds(data.removeprefix(codecs.BOM_UTF8))
        # A writer that does not append leaves zeros where a truncated file's bytes were.
        return data.lstrip(b"\0") if self._follow else data

    def _of_json(self, text: bytes, joined: bytes, rows_above: int) -> Cells:
        assert self._json is not None
        cells = self._json.parse(as_text(joined), rows_above)
        carried = joined.removesuffix(text)
        if carried.rstrip().endswith(b"}") and text.startswith(b"{"):  # It lacked only its end.
            apart = self._json.parse(as_text(carried + b"\n" + text), rows_above - 1)
            cells = replace(apart, rows=apart.rows.clip(min=rows_above + 1))
        if self._follow and rows_above < _LINES_FOR_A_KEY <= self._json.n_lines:
            self._json.require_wanted_keys()
        return cells

    def _first_rows(self, text: bytes, joined: bytes, edges: Ints) -> Lines:
        """Those of a file, which may begin with a header. There are none until that is clear."""
        try:
            layout, body = read_layout(iter([text]), self._wanted, self._options)
        except FileError:
            if self.layout is not None and begins_with_row(self.layout, joined):
                return self._rows(joined, edges, rows_above=0)
            if self.layout is not None and begins_with_row(self.layout, text):
                return self._rows(text, edges, rows_above=0)
            if text.strip() and (len(edges) > _TITLE_LINES + 1 or not self._follow):
                raise
            return _NO_LINES
        if self._follow and not re.search(rb"\d", body):  # The header may yet prove a title.
            return _NO_LINES
        self.layout = layout
        header_rows = layout.header.rows_above
        if header_rows == 0:
            return self._rows(joined, edges, rows_above=0)
        header_lines = text.count(b"\n") - body.count(b"\n")
        cells, body_edges = self._rows(body, edges[header_lines:], header_rows)
        return Lines(cells, np.append(np.zeros(header_rows, np.int64), body_edges))

    def _rows(self, text: bytes, edges: Ints, rows_above: int) -> Lines:
        assert self.layout is not None
        whole = records.whole_rows(as_text(text), self.layout, may_wait=self._follow)
        cells = parse_piece(self.layout, self._options, as_bytes(whole.text)).below(rows_above)
        stray_quotes = [
            row_error(rows_above + row, record.complaint(rows_above + row))
            for row, record in whole.faulty.items()
        ]
        return Lines(replace(cells, faults=(*cells.faults, *stray_quotes)), edges[whole.line_edges])


def _too_long(data: bytes, rows_above: int) -> Lines:
    fault = row_error(rows_above + 1, f"is longer than the limit of {LONGEST_LINE:,} bytes")
    return Lines(replace(no_cells(), faults=(fault,)), np.array([0, len(data)]))
