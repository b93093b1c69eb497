"""The error for a file that cannot be read."""

from tailsafe.base.errors import InputError


class FileError(InputError):
    """A file cannot be read without guessing. `row` is where, if the fault is in one row."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def row_error(row: int, predicate: str) -> FileError:
    """Such as `row 3 has a quote that is not closed`."""
    return FileError(f"row {row} {predicate}", row)
