"""Print results as text or JSON. Users' labels are never read as markup or escape codes."""

import dataclasses
import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tailsafe.core import text

Noted = TypeVar("Noted")


def json_line(fields: dict[str, Any]) -> str:
    return json.dumps(_finite(fields), allow_nan=False)


def _finite(value: Any) -> Any:
    """JSON has no infinity, so an unbounded limit is null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def plus_notes(result: Noted, notes: Iterable[str]) -> Noted:
    return dataclasses.replace(result, notes=(*result.notes, *notes))  # type: ignore[attr-defined, type-var]


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    print("\n".join(text.table(header, rows, labels)))


def save_table(table: Any, path: Path | None) -> None:
    if path:
        from tailsafe.files.export import write_table

        write_table(table, path)


def save_plot(axes: Any, path: Path) -> None:
    axes.figure.savefig(path, dpi=150, bbox_inches="tight")
    print(f"Wrote {text.printable(path)}", file=sys.stderr)


def discard_output() -> None:
    """After the reader of our output has gone, so that Python's last flush does not complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
