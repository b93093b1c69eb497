"""Read JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tailsafe.files.cells import Cells, ReadOptions, as_cells, cell_text
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.header import fold, names_in, no_header, positions_in

# Limits on what is remembered, for a file in which every line has keys of its own.
_MOST_KEY_LISTS = 1000
_MOST_KEYS = 10_000


def read_json_lines(
    chunks: Iterator[str], wanted: list[str], options: ReadOptions
) -> Iterator[Cells]:
    """An absent key is a missing value, unless no line has it."""
    parser = JsonParser(wanted, options)
    rows_above = 0
    for chunk in chunks:
        yield parser.parse(chunk, rows_above)
        rows_above += chunk.count("\n")
    parser.require_wanted_keys()


class JsonParser:
    """Picks the wanted cells out of each line, however that line spells their keys.

    The name `http.latency` is that key, or else the key `latency` within the key `http`.
    """

    def __init__(self, wanted: list[str], options: ReadOptions) -> None:
        self.n_lines = 0
        self._wanted = wanted
        self._wants_nested = any("." in name for name in wanted)
        self._options = options
        # Numbers stay text, or the labels 1.1 and 1.10 would merge.
        self._decoder = json.JSONDecoder(
            parse_float=lambda digits: digits.replace(".", options.decimal or "."),
            parse_int=str,
            parse_constant=lambda name: "" if name == "NaN" else name,
        )
        self._spellings: dict[tuple[str, ...], list[str | None]] = {}  # By a line's keys.
        self._seen_keys: dict[str, None] = {}  # A set that keeps its order.

    def parse(self, text: str, rows_above: int) -> Cells:
        records = []
        faults = []
        for row, line in enumerate(text.split("\n"), rows_above + 1):
            try:
                if line.strip():
                    records.append((row, self._cells_of(line, row)))
            except FileError as error:
                if error.row is None:
                    raise
                faults.append(error)
        self.n_lines += len(records)
        return replace(as_cells(records), faults=tuple(faults))

    def _cells_of(self, line: str, row: int) -> list[str]:
        try:
            record = self._decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise row_error(row, f"is not a line of JSON: {error}") from error
        if isinstance(record, list):
            raise row_error(row, "holds a JSON array; write one object on each line")
        if not isinstance(record, dict):
            record = {"value": record}
        if self._wants_nested:
            record = _flattened(record)
        keys = tuple(record)
        if keys not in self._spellings:
            self._learn_spellings(record)
        cells = [cell_text(record.get(key), self._options) for key in self._spellings[keys]]
        if "\\u" in line:
            _refuse_lone_surrogates(cells, row)
        return cells

    def require_wanted_keys(self) -> None:
        seen = set(map(fold, self._seen_keys))
        if not seen or not seen.issuperset(map(fold, self._wanted)):
            raise no_header([list(self._seen_keys)], self._wanted)

    def _learn_spellings(self, record: dict[str, Any]) -> None:
        """Record which of its keys stands for each wanted name, or None if none does."""
        keys = list(record)
        if len(self._spellings) > _MOST_KEY_LISTS:
            self._spellings.clear()
        if len(self._seen_keys) < _MOST_KEYS:
            self._seen_keys.update(dict.fromkeys(_flattened(record)))
        if not self._wanted:
            self._wanted = names_in(keys, wanted=[])
        matches = [positions_in(keys, [name]) for name in self._wanted]
        self._spellings[tuple(keys)] = [keys[match[0]] if match else None for match in matches]


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """With the keys of nested objects joined by dots. A key that has dots of its own wins."""
    flat: dict[str, Any] = {}
    objects = [("", record)]
    for prefix, fields in objects:  # The list grows, and shallower objects come first.
        for key, value in fields.items():
            if isinstance(value, dict):
                objects.append((f"{prefix}{key}.", value))
            else:
                flat.setdefault(prefix + key, value)
    return flat


def _refuse_lone_surrogates(cells: list[str], row: int) -> None:
    """JSON's escapes can spell half of a character, which no text column can hold."""
    try:
        "".join(cells).encode()
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise row_error(row, f"holds {half!r}, which is only half of a character") from error
