"""The error for a file that cannot be read."""

from collections.abc import Iterable

from tailsafe.base.errors import InputError

ENCODING_ADVICE = "give its encoding, such as --encoding cp1252 or --encoding utf-16"


class FileError(InputError):
    """A file cannot be read without guessing. `row` is where, if the fault is in one row."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def row_error(row: int, predicate: str) -> FileError:
    """Such as `row 3 has a quote that is not closed`."""
    return FileError(f"row {row} {predicate}", row)


def earliest(faults: Iterable[FileError]) -> FileError | None:
    return min(faults, key=lambda fault: fault.row or 0, default=None)
