"""Find the header among a file's first rows, and the wanted columns in it."""

import re
import unicodedata
from typing import NamedTuple

from tailsafe.base import text
from tailsafe.files.errors import ENCODING_ADVICE, FileError
from tailsafe.files.numbers import BOOLEANS, MISSING

HEAD_ROWS = 100  # The header must be among this many rows.
_ROWS_THAT_AGREE = 3
_MOST_LISTED = 100  # Column names in an error.
_BY_POSITION = "pass --no-header and name the columns by position, from 1"
_MEANT_AS_NUMBER = re.compile(
    r"[^a-z]*\d[^a-z]*(e[-+]?\d+)?"  # Digits, and no letter but an exponent's.
    r"|[-+]?inf(inity)?"
    r"|#.*[!?]"  # A spreadsheet's error, such as #DIV/0!
)


class Header(NamedTuple):
    """`rows_above` the data, the header's own included, and the wanted columns' positions."""

    rows_above: int
    cells: list[str]
    positions: list[int]

    @property
    def preference(self) -> tuple[bool, int, int]:
        """Least first. A row with one filled cell may be a title that repeats a column's name."""
        may_be_title = len(filled(self.cells)) < 2
        return may_be_title, self.rows_above, -len(self.cells)


def fold(label: str) -> str:
    """A form in which case, padding and the composition of accents make no difference."""
    return unicodedata.normalize("NFC", " ".join(label.split()).casefold())


def is_value(cell: str) -> bool:
    """Whether it is meant as a number, or as a missing one."""
    bare = fold(cell)
    return bare in MISSING or bare in BOOLEANS or bool(_MEANT_AS_NUMBER.fullmatch(bare))


def positions_in(cells: list[str], wanted: list[str]) -> list[int] | None:
    """Where each wanted name stands, or None if one is absent. An exact spelling wins."""
    folded = [fold(cell) for cell in cells]
    if not set(map(fold, wanted)) <= set(folded):
        return None
    positions = []
    for name in wanted:
        matches = [i for i, cell in enumerate(cells) if cell == name]
        if not matches:
            matches = [i for i, cell in enumerate(folded) if cell == fold(name)]
        if len(matches) > 1:
            raise FileError(f"{len(matches)} columns are named {name!r}; rename all but one")
        positions.append(matches[0])
    return positions


def names_in(names: list[str], wanted: list[str]) -> list[str]:
    """The wanted names as a file spells them. With none wanted, it must have one column."""
    if not wanted and len(names) == 1:
        return names
    positions = positions_in(names, wanted)
    if not positions:
        raise no_header([names], wanted)
    return [names[i] for i in positions]


def find_header(rows: list[list[str]], wanted: list[str]) -> Header | None:
    """The first row that names the wanted columns. With none wanted, the file has one column."""
    if not wanted:
        return _lone_column(rows)
    # A name such as "0" may stand among the values too, so it is sought only above the first.
    is_like_values = all(map(is_value, wanted))
    best = None
    for count, cells in enumerate(rows, 1):
        positions = positions_in(cells, wanted)
        if positions is not None:
            best = Header(rows_above=count, cells=cells, positions=positions)
            if len(filled(cells)) > 1 or is_like_values:
                break
        elif is_like_values and any(map(is_value, filled(cells))):
            break
    return best


def numbered_header(rows: list[list[str]], wanted: list[str]) -> Header | None:
    """For `--no-header`: the columns are named 1, 2 and so on, if the rows agree on how many."""
    widths = [len(cells) for cells in rows if filled(cells)][:_ROWS_THAT_AGREE]
    if len(set(widths)) != 1:
        return None
    names = [str(number) for number in range(1, widths[0] + 1)]
    positions = positions_in(names, wanted) if wanted or len(names) > 1 else [0]
    return Header(rows_above=0, cells=names, positions=positions) if positions else None


def _lone_column(rows: list[list[str]]) -> Header | None:
    """The header, if any, above the first value. None if the rows are not one column of values."""
    header = Header(rows_above=0, cells=[""], positions=[0])
    for count, cells in enumerate(rows, 1):
        if filled(cells[1:]):
            return None
        cell = fold("".join(cells))
        if not cell:
            continue
        if is_value(cell):
            return header
        if header.rows_above:
            return None  # Two rows of text: one might be a bad value, so the user must say.
        header = Header(rows_above=count, cells=cells, positions=[0])
    return None


def no_header(rows: list[list[str]], wanted: list[str]) -> FileError:
    """The error for columns that no row names, which lists those of the likeliest header."""
    folded_wanted = set(map(fold, wanted))

    def likeness(cells: list[str]) -> tuple[int, int]:
        n_wanted = len(folded_wanted.intersection(map(fold, cells)))
        return n_wanted, _with_letters(cells)

    likeliest = max(rows, key=likeness, default=[])
    names = [cell.strip() for cell in likeliest if cell.strip()]
    if not names:
        return FileError("it is empty")
    if not _with_letters(names):
        return FileError(f"it has no header; {_BY_POSITION}, or leave out a lone column's name")
    absent = [name for name in wanted if fold(name) not in map(fold, names)]
    problem = f"no column {text.listed(absent)}" if absent else "name the column to use"
    message = f"{problem}; the columns are {text.listed(names, _MOST_LISTED)}"
    if any("\udc80" <= character <= "\udcff" for name in names for character in name):
        message += f". It is not UTF-8, so {ENCODING_ADVICE}"
    elif any(map(is_value, names)):
        message += f". If that is no header, {_BY_POSITION}"
    return FileError(message)


def filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _with_letters(cells: list[str]) -> int:
    return sum(1 for cell in cells if any(map(str.isalpha, cell)))
