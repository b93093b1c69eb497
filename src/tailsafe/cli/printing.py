"""Print results as text or JSON. Users' labels are never read as markup or escape codes."""

import dataclasses
import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tailsafe.base import text
from tailsafe.base.notes import Note, note_lines

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.axes import Axes

Noted = TypeVar("Noted")


def json_line(fields: dict[str, Any]) -> str:
    return json.dumps(_finite(fields), allow_nan=False, default=str)  # A label may be a date.


def _finite(value: object) -> object:
    """JSON has no infinity, so an unbounded limit is null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def plus_notes(result: Noted, notes: Iterable[Note]) -> Noted:
    """A copy of any result that has `notes`, with more of them."""
    original: Any = result
    extended: Noted = dataclasses.replace(original, notes=(*original.notes, *notes))
    return extended


def print_notes(notes: Iterable[Note]) -> None:
    for line in note_lines(notes):
        print(line)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    print("\n".join(text.table(header, rows, labels)))


def save_table(table: "pa.Table", path: Path) -> None:
    from tailsafe.files.export import write_table

    write_table(table, path)


def save_page(page: str, path: Path) -> None:
    path.write_text(page, encoding="utf-8")
    print(f"Wrote {text.printable(path)}", file=sys.stderr)


def save_plot(axes: "Axes", path: Path) -> None:
    figure: Any = axes.figure
    figure.savefig(path, dpi=150, bbox_inches="tight")
    print(f"Wrote {text.printable(path)}", file=sys.stderr)


def discard_output() -> None:
    """After the reader of our output has gone, so that Python's last flush does not complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
