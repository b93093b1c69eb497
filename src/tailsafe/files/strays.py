"""Count the lines of a live log that cannot be read, and give up if they become common."""

import collections

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.files.errors import FileError

STRAY_LINES = "stray-lines"
_LATEST_LINES = 1000
_TOO_MANY = 100  # Among the latest lines.


class Strays:
    def __init__(self) -> None:
        self._count = 0
        self._first = ""
        self._latest: collections.deque[FileError] = collections.deque(maxlen=_TOO_MANY)
        self._complaint = ""

    def add(self, faults: list[FileError]) -> None:
        for fault in sorted(faults, key=_row):
            self._count += 1
            self._first = self._first or str(fault)
            if self._latest and _row(fault) < _row(self._latest[-1]):  # The log has been rotated.
                self._latest.clear()
            self._latest.append(fault)
            is_full = len(self._latest) == _TOO_MANY
            if is_full and _row(fault) - _row(self._latest[0]) < _LATEST_LINES:
                self._complaint = self._complaint or str(fault)

    def require_rare(self) -> None:
        if self._complaint:
            raise FileError(
                f"{_TOO_MANY} of the last {_LATEST_LINES:,} lines or fewer cannot be read, so its "
                f"format may have changed. The latest: {self._complaint}"
            )

    def notes(self) -> list[Note]:
        if not self._count:
            return []
        lines = text.counted(self._count, "stray line")
        return [Note(STRAY_LINES, f"{lines} skipped. The first: {self._first}.")]


def _row(fault: FileError) -> int:
    return fault.row or 0
