"""The one rule that turns cells into numbers."""

import reprlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.files.cells import FileError

MISSING = ("", "na", "n/a", "null", "nan", "#n/a", "<na>", "\\n")
BOOLEANS = ("false", "true")
_COMMON_MISSING = ["", "NA", "N/A", "null", "NULL", "#N/A"]
_CURRENCIES = "$€£¥₹"
_GAPS = " '’\u00a0\u202f"  # noqa: RUF001 - all of these separate thousands


def _pattern(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}((\{separator}\d{{2,3}})*\{separator}\d{{3}}|([{_GAPS}]\d{{3}})+)"
    return rf"^[-+]?(({grouped}|\d+)(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_OTHER = {".": ",", ",": "."}


def is_mostly_text(cells: pa.Array) -> bool:
    """Whether a column holds labels. A stray word among numbers is a fault, not a category."""
    if cells.type != pa.string():
        return False
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(cells.drop_null()))
    present = folded.filter(pc.invert(pc.is_in(folded, pa.array(MISSING))))
    signs, digits = rf"[-+(\x{{2212}}{_CURRENCIES} ]*", rf"\.?\d[\d.,{_GAPS}]*(e[-+]?\d+)?"
    numeric = rf"^({signs}{digits}[ {_CURRENCIES})%]*|true|false)$"
    return 2 * int(_flags(pc.match_substring_regex(present, numeric)).sum()) < len(present)


class NumberColumn:
    """Converts one column of one file, a batch at a time, and remembers its conventions."""

    def __init__(self, name: str, decimal: str | None) -> None:
        self._name = name
        self._given = decimal
        self._mark = decimal
        self._currency: str | None = None
        self._has_missing = False
        self._is_boolean: bool | None = None

    def convert(self, cells: pa.Array, rows: Ints, delimiter: str = "") -> Floats:
        """The cells as floats, with NaN for the missing ones."""

        def refuse(bad: Array, problem: str) -> None:
            if bad.any():
                i = int(bad.argmax())
                column = f", column {self._name!r}" if self._name else ""
                raise FileError(
                    f"{column}: {reprlib.repr(cells[i].as_py())} {problem}", int(rows[i])
                )

        if cells.type != pa.string():
            values = cells.cast(pa.float64(), safe=False)
        elif self._is_boolean or (values := self._convert_plain(cells, delimiter)) is None:
            values = self._convert_formatted(cells, delimiter, refuse)
        numbers: Floats = values.to_numpy(zero_copy_only=False)
        refuse(np.isinf(numbers), "is not a finite number")
        if self._is_boolean is None and not np.isnan(numbers).all():
            self._is_boolean = False
        return numbers

    def _convert_plain(self, cells: pa.Array, delimiter: str) -> pa.Array | None:
        """The quick way, for bare numbers whose reading is certain."""
        has_point = self._mark != "." and _occurs(cells, ".")
        if has_point and (self._mark == "," or delimiter == ";"):
            return None
        if self._mark == ",":
            cells = pc.replace_substring(cells, ",", ".")
        values = None if self._has_missing else _cast(cells)
        if values is None:
            self._has_missing = True
            values = _cast(pc.if_else(pc.is_in(cells, pa.array(_COMMON_MISSING)), None, cells))
        if values is not None and has_point:
            self._mark = "."
        return values

    def _convert_formatted(
        self, cells: pa.Array, delimiter: str, refuse: Callable[..., None]
    ) -> pa.Array:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.fill_null("")))
        text = pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)
        truth = pc.index_in(text, pa.array(BOOLEANS))
        if self._is_boolean is None and truth.null_count == text.null_count < len(text):
            self._is_boolean = True
        if self._is_boolean:
            refuse(_flags(pc.and_not(text.is_valid(), truth.is_valid())), "is not true or false")
            return truth.cast(pa.float64())
        text = self._without_decoration(text, refuse)
        fits = {mark: _flags(pc.match_substring_regex(text, p)) for mark, p in _PATTERNS.items()}
        present = _flags(text.is_valid())
        refuse(present & ~fits["."] & ~fits[","], "is not a number")
        if self._given is None and delimiter != ";":  # There, 23.149 always has a decimal point.
            fits[","] &= ~(fits["."] & _flags(pc.match_substring(text, ".")))
        if self._mark is None and (telling := fits["."] != fits[","]).any():
            self._mark = "." if fits["."][telling.argmax()] else ","
        if self._mark is None:
            refuse(
                _flags(pc.match_substring_regex(text, "[.,]")),
                "could have a decimal mark or a thousands separator; "
                "give the decimal mark with --decimal . or --decimal ,",
            )
        mark = self._mark or "."
        source = "--decimal gives" if self._given else "other cells use; see --decimal"
        refuse(present & ~fits[mark], f"does not fit the decimal mark {mark!r} that {source}")
        for character in _OTHER[mark] + _GAPS:
            if _occurs(text, character):
                text = pc.replace_substring(text, character, "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64())

    def _without_decoration(self, text: pa.Array, refuse: Callable[..., None]) -> pa.Array:
        """Drop one currency sign, and spell a minus sign or accountants' brackets as a hyphen."""
        if _occurs(text, "\u2212"):
            text = pc.replace_substring(text, "\u2212", "-")
        for sign in _CURRENCIES:
            if _occurs(text, sign):
                signed = _flags(pc.match_substring(text, sign))
                self._currency = self._currency or sign
                refuse(
                    signed & (sign != self._currency), f"is not in {self._currency}, as others are"
                )
                edge = rf"^([-+(]?)[{sign}][{_GAPS}]*|[{_GAPS}]*[{sign}](\)?)$"
                text = pc.replace_substring_regex(text, edge, r"\1\2")
        if _occurs(text, "("):
            text = pc.replace_substring_regex(text, r"^\(([^-+].*)\)$", r"-\1")
        return text


def _cast(cells: pa.Array) -> pa.Array | None:
    try:
        cells[:256].cast(pa.float64())  # Arrow is slow to refuse a batch, so try a sample first.
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _flags(booleans: pa.Array) -> Array:
    flags: Array = booleans.fill_null(False).to_numpy(zero_copy_only=False)
    return flags


def _occurs(cells: pa.Array, character: str) -> bool:
    """Whether the character occurs in the cells, by one search through their bytes."""
    _, offsets, data = cells.buffers()
    if len(cells) == 0 or data is None:
        return False
    first, last = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return character.encode() in data[first:last].to_pybytes()
