"""What every result can do."""

import dataclasses
import html
from collections.abc import Iterable
from typing import Any

import numpy as np


class Result:
    """Prints as plain text, in a terminal or a notebook, and converts to a dictionary."""

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, as plain Python values."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {
            field.name: _plain(getattr(self, field.name))
            for field in fields
            if field.name[0] != "_"
        }

    def _repr_html_(self) -> str:
        return f'<pre style="overflow-x: auto">{html.escape(repr(self))}</pre>'


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def with_notes(lines: Iterable[str], notes: Iterable[str]) -> str:
    return "\n".join([*lines, *(f"Note: {note}" for note in notes)])
