"""Read JSON: one object on each line, or an array of them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tailsafe.files.cells import BATCH_ROWS, Cells, ReadOptions, as_cells
from tailsafe.files.chunks import as_text
from tailsafe.files.errors import ENCODING_ADVICE, FileError, row_error
from tailsafe.files.header import fold, names_in, no_header, positions_in

# Limits on what is remembered, for a file in which every line has keys of its own.
_MOST_KEY_LISTS = 1000
_MOST_KEYS = 10_000


def read_json_lines(
    chunks: Iterator[bytes], wanted: list[str], options: ReadOptions
) -> Iterator[Cells]:
    """An absent key is a missing value, unless no line has it."""
    parser = JsonParser(wanted, options)
    rows_above = 0
    for chunk in chunks:
        yield parser.parse(as_text(chunk), rows_above)
        rows_above += chunk.count(b"\n")
    parser.require_wanted_keys()


def read_json_array(data: bytes, wanted: list[str], options: ReadOptions) -> Iterator[Cells]:
    """It is held in memory whole. Its rows are its records."""
    parser = JsonParser(wanted, options)
    text = data.decode(options.encoding, "surrogateescape").removeprefix("\ufeff")
    try:
        records = parser.decoder.decode(text)
    except (ValueError, RecursionError) as error:
        raise FileError(f"it begins as a JSON array, and is not one: {error}") from error
    for start in range(0, len(records), BATCH_ROWS):
        numbered = enumerate(records[start : start + BATCH_ROWS], start + 1)
        yield as_cells([(row, _checked(parser.pick(record, row), row)) for row, record in numbered])
    parser.require_wanted_keys()


class JsonParser:
    """Picks the wanted cells out of each line, however that line spells their keys.

    The name `http.latency` is that key, or else the key `latency` within the key `http`.
    """

    def __init__(self, wanted: list[str], options: ReadOptions) -> None:
        self.n_lines = 0
        self._wanted = wanted
        self._wants_nested = any("." in name for name in wanted)
        # Numbers stay text, or the labels 1.1 and 1.10 would merge.
        self.decoder = json.JSONDecoder(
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
            record = self.decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise row_error(row, f"is not a line of JSON: {error}") from error
        cells = self.pick(record, row)
        return cells if line.isascii() and "\\u" not in line else _checked(cells, row)

    def pick(self, record: Any, row: int) -> list[str]:
        if isinstance(record, list):
            raise row_error(row, "holds a JSON array, where an object is expected")
        if not isinstance(record, dict):
            record = {"value": record}
        if self._wants_nested:
            record = _flattened(record)
        keys = tuple(record)
        if keys not in self._spellings:
            self._learn_spellings(record)
        values = map(record.get, self._spellings[keys])
        return ["" if value is None else str(value) for value in values]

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


def _checked(cells: list[str], row: int) -> list[str]:
    """Bytes that are not UTF-8, and JSON's escapes, can give half of a character."""
    try:
        "".join(cells).encode()
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        problem = f"holds {half!r}, which is only half of a character"
        raise row_error(row, f"{problem}; if the file is not UTF-8, {ENCODING_ADVICE}") from error
    return cells
