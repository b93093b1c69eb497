"""What every result can do."""

import dataclasses
import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base.notes import Note, note_lines


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Prints as plain text, in a terminal or a notebook, and converts to a dictionary."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields by name, as plain Python values."""
        names = [field.name for field in dataclasses.fields(self)]
        public_names = [name for name in names if not name.startswith("_")]
        return {name: _plain(getattr(self, name)) for name in public_names}

    def _repr_html_(self) -> str:
        return f'<pre style="overflow-x: auto">{html.escape(repr(self))}</pre>'


def _plain(value: object) -> object:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Note):
        return value.text
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def with_notes(lines: Iterable[str], notes: Iterable[str]) -> str:
    """The lines of a printed result, and then its notes."""
    return "\n".join([*lines, *note_lines(notes)])
