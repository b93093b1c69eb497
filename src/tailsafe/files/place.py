"""How far a log has been read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, kw_only=True)
class Place:
    """The first `offset` bytes of a file, which are `n_rows` rows, are done.

    Attributes:
        checksum: Of both ends of those bytes, by which the file is known again.
        inode: The file's, which a rename keeps.
        modified: When it was last written, in nanoseconds.
        earlier_inode: That of the file which this one replaced.
        carried: The unended last line of that file, in hexadecimal.
        layout: The header of delimited text, as a later file may have none.
        counted_row: Rows up to this are done too. A state of format 1 knows no offset.
    """

    offset: int = 0
    n_rows: int = 0
    checksum: int = 0
    inode: int | None = None
    modified: int = 0
    earlier_inode: int | None = None
    carried: str = ""
    layout: Any = None
    counted_row: int = 0


class Origin(NamedTuple):
    """Some rows of a log, which account for every row up to `last_row`."""

    place_after: Callable[[int], Place]
    last_row: int

    @property
    def place(self) -> Place:
        return self.place_after(self.last_row)

    def before(self, row: int) -> "Origin":
        return self._replace(last_row=row - 1)
