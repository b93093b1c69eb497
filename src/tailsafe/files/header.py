"""Find the header among a file's first rows, and the wanted columns in it."""

import re
import unicodedata
from typing import NamedTuple

from tailsafe.base import text
from tailsafe.files.cells import FileError
from tailsafe.files.numbers import BOOLEANS, MISSING

HEAD_ROWS = 100  # The header must be among this many rows.
_MEANT_AS_NUMBER = re.compile(r"[^a-z]*\d[^a-z]*(e[-+]?\d+)?|[-+]?inf(inity)?|#.*[!?]")


class Header(NamedTuple):
    """`rows_above` the data, the header's own included, and the wanted columns' positions."""

    rows_above: int
    cells: list[str]
    positions: list[int]

    @property
    def preference(self) -> tuple[bool, int, int]:
        """Least first. A row with one filled cell may be a title that repeats a column's name."""
        return _filled(self.cells) < 2, self.rows_above, -len(self.cells)


def fold(label: str) -> str:
    """A form in which case, padding and the composition of accents make no difference."""
    return unicodedata.normalize("NFC", " ".join(label.split()).casefold())


def positions_in(cells: list[str], wanted: list[str]) -> list[int] | None:
    """Where each wanted name stands, or None if one is absent. An exact spelling wins."""
    folded = [fold(cell) for cell in cells]
    if not set(map(fold, wanted)) <= set(folded):
        return None
    positions = []
    for name in wanted:
        matches = [i for i, cell in enumerate(cells) if cell == name]
        matches = matches or [i for i, cell in enumerate(folded) if cell == fold(name)]
        if len(matches) > 1:
            raise FileError(f"{len(matches)} columns are named {name!r}; rename all but one")
        positions.append(matches[0])
    return positions


def find_header(rows: list[list[str]], wanted: list[str]) -> Header | None:
    """The first row that names the wanted columns. With none wanted, the file has one column."""
    if not wanted:
        return _lone_column(rows)
    best = None
    for count, cells in enumerate(rows, 1):
        if (positions := positions_in(cells, wanted)) is not None:
            best = Header(count, cells, positions)
            if _filled(cells) > 1:
                break
    return best


def _lone_column(rows: list[list[str]]) -> Header | None:
    header = Header(0, [""], [0])
    for count, cells in enumerate(rows, 1):
        cell = fold("".join(cells))
        if len(cells) > 1 and _filled(cells[1:]):
            return None
        if cell and (cell in MISSING or cell in BOOLEANS or _MEANT_AS_NUMBER.fullmatch(cell)):
            return header
        if cell and header.rows_above:
            return None  # Two rows of text: one might be a bad value, so the user must say.
        if cell:
            header = Header(count, cells, [0])
    return None


def no_header(rows: list[list[str]], wanted: list[str]) -> FileError:
    """The error for columns that no row names, which lists those of the likeliest header."""
    names = {fold(name) for name in wanted}

    def likeness(cells: list[str]) -> tuple[int, int]:
        words = sum(any(c.isalpha() for c in cell) for cell in cells)
        return len(names & set(map(fold, cells))), words

    header = [cell.strip() for cell in max(rows, key=likeness, default=[]) if cell.strip()]
    if not header:
        return FileError("it is empty")
    if not likeness(header)[1]:
        return FileError("it has no header; with one number per line, leave the column out")
    absent = [name for name in wanted if fold(name) not in map(fold, header)]
    problem = f"no column {text.listed(absent)}" if absent else "name the column to use"
    return FileError(f"{problem}; the columns are {text.listed(header, 100)}")


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
