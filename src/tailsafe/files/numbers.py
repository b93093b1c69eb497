"""The one rule that turns cells into numbers."""

import reprlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.notes import Note
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.files import durations
from tailsafe.files.cells import ReadOptions, has_bytes, spelt
from tailsafe.files.errors import FileError

MISSING = ("", "na", "n/a", "null", "nan", "#n/a", "<na>", "\\n")
BOOLEANS = ("false", "true", "no", "yes", "f", "t")  # In pairs, for 0 and 1.
_DASHES = ("-", "--", "\u2013", "\u2014")  # These may mean 0, or that there is no value.
_COMMON_MISSING = ["", "NA", "N/A", "null", "NULL", "#N/A"]
_CURRENCIES = "$€£¥₹"
_GAPS = " '’\u00a0\u202f"  # noqa: RUF001 - all of these separate thousands
_MINUS = "\u2212"
_OTHER_MARK = {".": ",", ",": "."}
_TRIAL_CELLS = 256


def _number_pattern(mark: str) -> str:
    """A number with this decimal mark, whose thousands the other mark or a gap may separate."""
    point = f"[{mark}]"
    separator = f"[{_OTHER_MARK[mark]}]"
    marked_groups = rf"({separator}\d{{2,3}})*{separator}\d{{3}}"  # India groups in twos.
    spaced_groups = rf"([{_GAPS}]\d{{3}})+"
    whole_part = rf"([1-9]\d{{0,2}}({marked_groups}|{spaced_groups})|\d+)"
    return rf"^[-+]?({whole_part}({point}\d*)?|{point}\d+)(e[-+]?\d+)?$"


_NUMBER_PATTERNS = {mark: _number_pattern(mark) for mark in ".,"}


def is_mostly_text(cells: pa.Array) -> bool:
    """Whether a column holds labels. A stray word among numbers is a fault, not a category."""
    if pa.types.is_struct(cells.type) or pa.types.is_temporal(cells.type):
        cells = spelt(cells)
    if cells.type != pa.string():
        return False
    prefix = rf"[-+({_MINUS}{_CURRENCIES} ]*"
    digits = rf"\.?\d[\d.,{_GAPS}]*(e[-+]?\d+)?"
    suffix = rf"[ {_CURRENCIES})%]*"
    text = _normalised(cells)
    n_numeric = int(_matches(text, rf"^({prefix}{digits}{suffix}|true|false)$").sum())
    return n_numeric < len(text.drop_null()) / 2


def _is_mostly(text: pa.Array, pattern: str) -> bool:
    """Among the cells that are neither missing nor 0."""
    telling = text.filter(pc.not_equal(text, "0"))
    return len(telling) > 0 and _matches(telling, pattern).mean() > 0.5


@dataclass(frozen=True)
class _Written:
    """A batch of cells as the file has them, to quote in an error."""

    column: str
    cells: pa.Array
    rows: Ints

    def refuse(self, is_bad: Array, problem: str) -> None:
        """Raise for the first bad cell, if there is one."""
        if not is_bad.any():
            return
        position = int(is_bad.argmax())
        row = int(self.rows[position])
        place = f"row {row}"
        if self.column:
            place += f", column {self.column!r}"
        cell = reprlib.repr(self.cells[position].as_py())
        raise FileError(f"{place}: {cell} {problem}", row)


@dataclass
class Conventions:
    """What a column's cells have shown so far. None is not yet known."""

    mark: str | None = None
    currency: str | None = None
    kind: Literal["number", "boolean", "duration", "percentage"] | None = None


class NumberColumn:
    """Converts one column of one file, a batch at a time, and remembers its conventions."""

    def __init__(self, name: str, options: ReadOptions, known: Conventions | None = None) -> None:
        self._name = name
        self.known = known or Conventions()
        self.known.mark = options.decimal or self.known.mark
        self._is_mark_given = options.decimal is not None
        self._are_dashes_missing = options.missing is not None
        self._has_missing = False

    @property
    def is_boolean(self) -> bool:
        return self.known.kind == "boolean"

    def notes(self) -> list[Note]:
        subject = f"Column {self._name!r} holds" if self._name else "The values are"
        if self.known.kind == "duration":
            return [Note("durations", f"{subject} durations, which are read in ms.")]
        if self.known.kind == "percentage":
            return [Note("percentages", f"{subject} percentages, which are read as 0.12 for 12%.")]
        return []

    def convert(self, cells: pa.Array, rows: Ints, delimiter: str = "") -> Floats:
        """The cells as floats, with NaN for the missing ones."""
        written = _Written(self._name, cells, rows)
        if pa.types.is_struct(cells.type):
            return self._convert_mixed(cells, rows)
        values = None
        if cells.type != pa.string():
            values = self._convert_typed(written)
        elif self.known.kind in (None, "number"):
            values = self._convert_plain(cells, delimiter)
        if values is None:
            values = self._convert_formatted(written, delimiter)
        numbers: Floats = values.to_numpy(zero_copy_only=False)
        written.refuse(np.isinf(numbers), "is not a finite number")
        # Zeros alone may yet prove to be durations or percentages.
        if self.known.kind is None and np.any(np.abs(numbers) > 0):
            self.known.kind = "number"
        return numbers

    def _convert_mixed(self, cells: pa.Array, rows: Ints) -> Floats:
        """A workbook's column, in which only the cells that are not numbers are read as text."""
        typed: Floats = cells.field("number").to_numpy(zero_copy_only=False)
        is_typed = ~np.isnan(typed)
        if np.any(np.abs(typed) > 0):
            self.known.kind = self.known.kind or "number"
            problem = f"is a plain number, but other cells are {self.known.kind}s"
            if self.known.kind != "number":
                _Written(self._name, spelt(cells), rows).refuse(is_typed, problem)
        return np.where(is_typed, typed, self.convert(pc.if_else(is_typed, "", spelt(cells)), rows))

    def _convert_typed(self, written: _Written) -> pa.Array:
        cells = written.cells
        if pa.types.is_duration(cells.type):
            self.known.kind = "duration"
            return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "ms"))
        if pa.types.is_temporal(cells.type):
            written.refuse(_flags(cells.is_valid()), "is a date or a time, and not a number")
            return pa.nulls(len(cells), pa.float64())
        self.known.kind = "boolean" if cells.type == pa.bool_() else "number"
        return cells.cast(pa.float64(), safe=False)

    def _convert_plain(self, cells: pa.Array, delimiter: str) -> pa.Array | None:
        """The quick way, for bare numbers whose reading is certain. None for any others."""
        has_unsettled_point = self.known.mark != "." and _occurs(cells, ".")
        if has_unsettled_point:  # It may separate thousands.
            trial = _normalised(cells[:_TRIAL_CELLS]).drop_null()
            might_be_thousands = _matches(trial, _NUMBER_PATTERNS[","]).all()
            if self.known.mark == "," or delimiter == ";" or might_be_thousands:
                return None
        if self.known.mark == ",":
            cells = pc.replace_substring(cells, ",", ".")
        values = None if self._has_missing else _cast(cells)
        if values is None:
            self._has_missing = True
            is_missing = pc.is_in(cells, pa.array(_COMMON_MISSING))
            values = _cast(pc.if_else(is_missing, None, cells))
        if values is not None and has_unsettled_point:
            self.known.mark = "."
        return values

    def _convert_formatted(self, written: _Written, delimiter: str) -> pa.Array:
        text = _normalised(written.cells)
        is_dash = pc.is_in(text, pa.array(_DASHES))
        if not self._are_dashes_missing:
            advice = "pass --missing zero if it means 0, or --missing skip if it means no value"
            written.refuse(_flags(is_dash), f"is not a number; {advice}")
        text = pc.if_else(is_dash, None, text)
        booleans = pc.bit_wise_and(pc.index_in(text, pa.array(BOOLEANS)), 1)  # Null for others.
        has_only_booleans = booleans.null_count == text.null_count < len(text)
        if self.known.kind is None and has_only_booleans:
            self.known.kind = "boolean"
        if self.is_boolean:
            is_other = _flags(pc.and_not(text.is_valid(), booleans.is_valid()))
            written.refuse(is_other, "is not true or false")
            return booleans.cast(pa.float64())

        if self.known.kind is None and _is_mostly(text, durations.PATTERN):
            self.known.kind = "duration"
        if self.known.kind == "duration":
            return self._milliseconds(text, written, delimiter)
        if self.known.kind is None and _is_mostly(text, "%$"):
            self.known.kind = "percentage"
        if self.known.kind == "percentage":
            is_other = _flags(text.is_valid()) & ~_matches(text, "%$|^0$")
            written.refuse(is_other, "is not a percentage, as other cells are")
            text = pc.replace_substring_regex(text, rf"[{_GAPS}]*%$", "")
        numbers = self._numbers(self._without_decoration(text, written), written, delimiter)
        return pc.divide(numbers, 100.0) if self.known.kind == "percentage" else numbers

    def _milliseconds(self, text: pa.Array, written: _Written, delimiter: str) -> pa.Array:
        text = pc.if_else(pc.equal(text, "0"), "0s", text)  # Zero needs no unit.
        amounts, factors, shifts = durations.split(text)
        is_other = _flags(pc.and_not(text.is_valid(), amounts.is_valid()))
        written.refuse(is_other, "is not a duration with its unit, as other cells are")
        numbers = self._numbers(amounts, written, delimiter).to_numpy(zero_copy_only=False)
        return pa.array(numbers * factors + shifts)

    def _numbers(self, text: pa.Array, written: _Written, delimiter: str) -> pa.Array:
        mark = self._decimal_mark(text, written, delimiter)
        for separator in _OTHER_MARK[mark] + _GAPS:
            if _occurs(text, separator):
                text = pc.replace_substring(text, separator, "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64())

    def _decimal_mark(self, text: pa.Array, written: _Written, delimiter: str) -> str:
        """The column's mark. The first cell that fits only one settles it, and all must fit it."""
        is_present = _flags(text.is_valid())
        fits = {mark: _matches(text, pattern) for mark, pattern in _NUMBER_PATTERNS.items()}
        written.refuse(is_present & ~fits["."] & ~fits[","], "is not a number")
        if not (self._is_mark_given or self._may_group_with_points(text, delimiter)):
            has_decimal_point = fits["."] & _flags(pc.match_substring(text, "."))
            fits[","] &= ~has_decimal_point

        fits_only_one = fits["."] != fits[","]
        if self.known.mark is None and fits_only_one.any():
            first = fits_only_one.argmax()
            self.known.mark = "." if fits["."][first] else ","
        if self.known.mark is None:
            written.refuse(
                _matches(text, "[.,]"),
                "could have a decimal mark or a thousands separator; "
                "give the decimal mark with --decimal . or --decimal ,",
            )
        mark = self.known.mark or "."
        reason = "--decimal gives" if self._is_mark_given else "other cells use; see --decimal"
        problem = f"does not fit the decimal mark {mark!r} that {reason}"
        written.refuse(is_present & ~fits[mark], problem)
        return mark

    def _may_group_with_points(self, text: pa.Array, delimiter: str) -> bool:
        """Whether 23.149 might mean 23,149: between semicolons, in euros, or beside 950 and 1.200.

        No writer of decimals both pads some with zeros and leaves others with none.
        """
        if delimiter == ";" or self.known.currency == "€":
            return True
        return bool(_matches(text, r"\.\d\d0$").any() and _matches(text, r"^-?[1-9]\d{0,2}$").any())

    def _without_decoration(self, text: pa.Array, written: _Written) -> pa.Array:
        """Drop one currency sign, and spell any minus, or accountants' brackets, as a hyphen."""
        if _occurs(text, _MINUS):
            text = pc.replace_substring(text, _MINUS, "-")
        for currency in _CURRENCIES:
            if not _occurs(text, currency):
                continue
            if self.known.currency is None:
                self.known.currency = currency
            if currency != self.known.currency:
                has_currency = _flags(pc.match_substring(text, currency))
                written.refuse(has_currency, f"is not in {self.known.currency}, as others are")
            leading = rf"^([-+(]?)[{_GAPS}]*[{currency}][{_GAPS}]*"
            trailing = rf"[{_GAPS}]*[{currency}](\)?)$"
            text = pc.replace_substring_regex(text, f"{leading}|{trailing}", r"\1\2")
            text = pc.if_else(pc.equal(text, "-"), "0", text)  # Accountants write $- for zero.
        if _occurs(text, "-"):
            text = pc.replace_substring_regex(text, r"^([\d.,][^-]*)-$", r"-\1")
        if _occurs(text, "("):
            text = pc.replace_substring_regex(text, r"^\(([^-+].*)\)$", r"-\1")
        return text


def _normalised(cells: pa.Array) -> pa.Array:
    """Trimmed and in lower case, with null for the missing ones."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.fill_null("")))
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def _cast(cells: pa.Array) -> pa.Array | None:
    try:
        # Arrow is slow to refuse a batch, so try a few cells first.
        cells[:_TRIAL_CELLS].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _matches(cells: pa.Array, pattern: str) -> Array:
    return _flags(pc.match_substring_regex(cells, pattern))


def _flags(booleans: pa.Array) -> Array:
    flags: Array = booleans.fill_null(False).to_numpy(zero_copy_only=False)
    return flags


def _occurs(cells: pa.Array, character: str) -> bool:
    return has_bytes(cells, character.encode())
