"""Read a text file that may be growing, from a saved place, and through its rotations."""

import functools
import os
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from tailsafe.base.errors import StateError
from tailsafe.base.notes import Note
from tailsafe.base.types import Ints
from tailsafe.files import chunks, rotation
from tailsafe.files.cells import Cells, no_cells
from tailsafe.files.log_lines import LogLines
from tailsafe.files.place import Origin, Place
from tailsafe.files.rotation import Ends, open_log, read_at

_POLL_SECONDS = 0.2
_POLLS_TO_PAUSE = 5
_REREAD_BYTES = 1024  # With each read, to notice a file that was truncated and has grown again.

_UNENDED = Note("unended-line", "The last line has no end yet, so it waits for a later run.")
_SPLIT = Note(
    "split-line",
    "The log was rotated within a line. That was joined to the next file's first if they fit, "
    "and is otherwise lost.",
)
_GAP = Note(
    "rotation-gap",
    "The log was truncated or replaced, and its old rows are nowhere beside it. Any that had not "
    "been read are lost.",
)


class Log:
    """Its cells know their `Origin`. Only a log that `may_rotate` is sought by other names."""

    def __init__(
        self, path: str, lines: LogLines, place: Place, *, follow: bool, may_rotate: bool
    ) -> None:
        self.notes: list[Note] = []
        self.is_read_whole = not follow and place == Place()
        self._path = Path(path).absolute()
        self._lines = lines
        self._place = place
        self._follow = follow
        self._may_rotate = may_rotate
        self._unended = b""
        lines.restore(place.layout)
        self._file = self._found_again()
        self._ends = Ends.of(self._file, self._place.offset)

    def close(self) -> None:
        self._file.close()

    def cells(self) -> Iterator[Cells]:
        """Cells with no rows say that the place has changed, or that the writer has paused."""
        yield self._announced()
        n_idle_polls = 0
        while True:
            # Looking first means that nothing can be added to this file after its last read.
            following = self._successor()
            has_grown = yield from self._to_the_end()
            if following is not None:
                self._move_to(following)
                yield self._announced()
            elif not self._follow:
                break
            else:
                n_idle_polls = 0 if has_grown else n_idle_polls + 1
                if n_idle_polls == _POLLS_TO_PAUSE:
                    yield replace(no_cells(), is_pause=True)
                time.sleep(_POLL_SECONDS)
        if self._unended.strip() or self._place.carried:
            self.notes.append(_UNENDED)
        if self.is_read_whole:
            self._lines.require_wanted()

    def _found_again(self) -> BinaryIO:
        """The file that holds the place. If none does, the place becomes the log's start."""
        place = self._place
        if place.inode is None:
            return open_log(self._path)
        renamed = rotation.renamed(self._path, place) if self._may_rotate else []
        copies = rotation.copies(self._path, place) if self._follow else []
        if place.offset == 0:
            names = [*renamed, *copies, self._path]
        elif self._follow:
            names = [*renamed, self._path, *copies]
        else:  # The renamed file may be an editor's backup of the same rows.
            names = [self._path, *renamed]
        found = rotation.first_that_holds(names, place)
        if found is not None:
            return found
        size = self._path.stat().st_size
        if not (self._follow or (self._may_rotate and size == 0)):
            fate = "truncated" if size < place.offset else "changed"
            raise StateError(
                f"{self._path.name} does not begin with the rows that the state has counted: it "
                f"was {fate} or replaced. If it was rotated, --follow goes on from its start"
            )
        self.notes = [_GAP]
        self._start_file(carried=b"")
        return open_log(self._path)

    def _to_the_end(self) -> Generator[Cells, None, bool]:
        """Every whole row that is there now. Return whether there were any."""
        has_grown = False
        size = chunks.CHUNK_BYTES
        while True:
            place = self._place
            known = self._ends.tail[-_REREAD_BYTES:]
            data = read_at(self._file, place.offset - len(known), len(known) + size)
            if not data.startswith(known):
                self._file.close()
                self._file = self._found_again()
                yield self._announced()
                continue
            data = data[len(known) :]
            if data == self._unended and len(data) < size:
                return has_grown
            cells, edges = self._lines.parse(data, place.n_rows, bytes.fromhex(place.carried))
            self._unended = data[edges[-1] :]
            if edges[-1] == 0:
                size = max(size, 2 * len(data))
                continue
            start = replace(self._stamped(), layout=self._lines.layout)
            place_after = functools.partial(_place_after, start, self._ends, data, edges)
            origin = Origin(place_after, last_row=place.n_rows + len(edges) - 1)
            self._place = origin.place
            self._ends = self._ends.extended(data[: edges[-1]])
            has_grown = True
            yield replace(cells.after_row(place.counted_row), origin=origin)

    def _announced(self) -> Cells:
        place = self._stamped()
        self._place = place
        return replace(no_cells(), origin=Origin(lambda _: place, place.n_rows))

    def _stamped(self) -> Place:
        status = os.fstat(self._file.fileno())
        return replace(self._place, inode=status.st_ino, modified=status.st_mtime_ns)

    def _successor(self) -> BinaryIO | None:
        if not self._may_rotate:
            return None
        return rotation.successor(self._path, self._file, self._place)

    def _move_to(self, following: BinaryIO) -> None:
        place = self._place
        is_unlinked = os.fstat(self._file.fileno()).st_nlink == 0
        is_rewrite = is_unlinked and place.offset > 0 and rotation.holds(following, place)
        self._file.close()
        self._file = following
        if not is_rewrite:
            self._start_file(carried=bytes.fromhex(place.carried) + self._unended)
            if self._place.carried and _SPLIT not in self.notes:
                self.notes.append(_SPLIT)

    def _start_file(self, carried: bytes) -> None:
        place = self._place
        self._place = Place(earlier_inode=place.inode, carried=carried.hex(), layout=place.layout)
        self._ends = Ends()
        self._unended = b""


def _place_after(start: Place, ends: Ends, data: bytes, edges: Ints, row: int) -> Place:
    """`data` begins at `start`, and its rows at the `edges`."""
    n_bytes = int(edges[max(row - start.n_rows, 0)])
    if n_bytes == 0:
        return start
    checksum = ends.extended(data[:n_bytes]).checksum
    return replace(start, offset=start.offset + n_bytes, n_rows=row, checksum=checksum, carried="")
