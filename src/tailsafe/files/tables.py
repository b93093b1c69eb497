"""Find where a table ends, when another table or a footnote stands below it."""

from collections.abc import Iterator

from tailsafe.files.cells import Cells
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.header import filled, is_value, positions_in

_MOST_TITLE_ROWS = 10


def end_of_table(
    cells: Cells, fault: FileError, value_name: str, later: Iterator[Cells]
) -> int | None:
    """The blank row that ends the table, if the row at fault is among titles just below one.

    Those must lead to a header, or to the end of the file. Otherwise the table may well go on.
    """
    row_at = cells.row_at
    if fault.row is None or row_at is None:
        return None
    blank = fault.row
    while (found := row_at(blank)) is not None and _is_title(found):
        blank -= 1
    if blank == fault.row or found is None or filled(found):
        return None
    for row in range(fault.row, fault.row + _MOST_TITLE_ROWS):
        found = row_at(row)
        if found is None:
            return None if any(piece.reaches(1) for piece in later) else blank
        if not filled(found):
            continue
        if not _is_title(found):
            return None
        if len(filled(found)) > 1:
            if positions_in(found, [value_name]) is None:
                return blank
            advice = f"to read only the first, pass --last-row {blank - 1}"
            raise row_error(row, f"begins a second table that has {value_name!r} too; {advice}")
    return None


def _is_title(cells: list[str]) -> bool:
    return bool(filled(cells)) and not any(map(is_value, filled(cells)))
