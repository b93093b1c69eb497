"""Turn cells into the labels of groups, and into the ids of units."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.data.labels import check_label_count
from tailsafe.files.header import fold
from tailsafe.files.numbers import MISSING

_NO_LABEL = ("NULL", "\\N", "#N/A")  # How databases and spreadsheets write that there is none.
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0")


def label_key(spelling: str) -> str:
    """As `fold`. A whole number is also one label, whether or not it was saved as a float."""
    folded = fold(spelling)
    whole_float = _WHOLE_FLOAT.fullmatch(folded)
    return whole_float[1] if whole_float else folded


class LabelColumn:
    """Gives spellings that have the same `label_key` the first one seen."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._labels: dict[str, str] = {}  # By key.
        self._variants: dict[str, str] = {}  # The label that each other spelling joined.
        self._ranks: dict[str, int] = {}  # By key, if a file has declared an order.

    def follow_order(self, spellings: Iterable[str]) -> None:
        for spelling in spellings:
            self._ranks.setdefault(label_key(spelling), len(self._ranks))

    def in_order(self) -> list[str]:
        """The labels in the order that a file declared, or else as numbers or as text."""
        labels = text.in_order(self.labels)
        return sorted(labels, key=lambda label: self._ranks.get(label_key(label), len(self._ranks)))

    def convert(self, cells: pa.Array) -> pa.Array:
        """The labels, with null for an empty cell. `NA` and `None` are labels like any other."""
        encoded = pc.dictionary_encode(cells)
        labels = [self.label_for(spelling) for spelling in encoded.dictionary.to_pylist()]
        check_label_count(len(self._labels))
        return pa.array(labels, pa.string()).take(encoded.indices)

    def label_for(self, spelling: str) -> str | None:
        trimmed = spelling.strip()
        if not trimmed or trimmed in _NO_LABEL:
            return None
        label = self._labels.setdefault(label_key(spelling), trimmed)
        if trimmed != label:
            self._variants[spelling] = label
        return label

    @property
    def labels(self) -> list[str]:
        return list(self._labels.values())

    def notes(self) -> list[Note]:
        if not self._variants:
            return []
        spelling, label = next(iter(self._variants.items()))
        sentence = (
            f"In column {self.name!r}, {text.counted(len(self._variants), 'other spelling')} "
            f"joined an earlier label: {spelling!r} counts as {label!r}."
        )
        return [Note("other-spellings", sentence)]


def unit_ids(cells: pa.Array) -> pa.Array:
    """Ids exactly as written, with null for any spelling of a missing one."""
    bare = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    return pc.if_else(pc.is_in(bare, pa.array([*MISSING, "none"])), None, cells)
