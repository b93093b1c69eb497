"""Know a log's file again after it has been renamed or copied, and find the one that follows it."""

import contextlib
import filecmp
import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tailsafe.files.place import Place

_CHECKED_BYTES = 2**20  # At each end.
_File = tuple[Path, os.stat_result]


class Ends(NamedTuple):
    """The first and the last of the bytes that have been read."""

    head: bytes = b""
    tail: bytes = b""

    @classmethod
    def of(cls, file: BinaryIO, stop: int) -> "Ends":
        size = min(stop, _CHECKED_BYTES)
        return cls(read_at(file, 0, size), read_at(file, stop - size, size))

    def extended(self, data: bytes) -> "Ends":
        head = self.head + data[: _CHECKED_BYTES - len(self.head)]
        return Ends(head, (self.tail + data)[-_CHECKED_BYTES:])

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.tail, zlib.crc32(self.head))


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def open_log(path: Path) -> BinaryIO:
    return path.open("rb", buffering=0)  # A buffer would hide a truncation.


def holds(file: BinaryIO, place: Place) -> bool:
    """Whether the file begins with the bytes that were read."""
    is_long_enough = os.fstat(file.fileno()).st_size >= place.offset
    return is_long_enough and Ends.of(file, place.offset).checksum == place.checksum


def renamed(path: Path, place: Place) -> list[Path]:
    """The file that was read, under any name in the log's folder."""
    return [name for name, status in _beside(path) if status.st_ino == place.inode]


def copies(path: Path, place: Place) -> list[Path]:
    """Files that may have been copied from the log before it was truncated, the oldest first."""
    files = sorted(_beside(path), key=_age)
    if place.offset > 0:
        is_alike = re.compile(re.escape(path.stem)).match
        return [
            name
            for name, status in files
            if is_alike(name.name) and status.st_mtime_ns >= place.modified
        ]
    # Any file begins with no bytes, so here only the name and the time can tell.
    is_numbered = re.compile(rf"{re.escape(path.name)}[.-]\d+").fullmatch
    return [
        name
        for name, status in files
        if is_numbered(name.name)
        and status.st_mtime_ns > place.modified
        and status.st_ino != place.earlier_inode
    ]


def first_that_holds(names: list[Path], place: Place) -> BinaryIO | None:
    for name in names:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            file = open_log(name)
            if holds(file, place):
                return file
            file.close()
    return None


def successor(path: Path, file: BinaryIO, place: Place) -> BinaryIO | None:
    """The file that the writer has moved on to, if it has."""
    own = os.fstat(file.fileno())
    with contextlib.suppress(FileNotFoundError):  # A rotation is under way.
        current = path.stat()
        if os.path.samestat(current, own):
            return None
        name, status = next(iter(_rotated_since(path, own, place)), (path, current))
        if status.st_size == 0:  # Until it writes here, the writer may still have the old file.
            return None
        following = open_log(name)
        if os.path.samestat(os.fstat(following.fileno()), status):
            return following
        following.close()
    return None


def _rotated_since(path: Path, own: os.stat_result, place: Place) -> list[_File]:
    """Newer files that were numbered as our own was, the oldest first. Copies of it are no news."""
    files = _beside(path)
    own_names = [name for name, status in files if os.path.samestat(status, own)]
    patterns = [_numbering(name, path) for name in own_names]
    # Clocks are coarse, so the next file may have our time, if that is later than any we have seen.
    earliest = own.st_mtime_ns if own.st_mtime_ns > place.modified else own.st_mtime_ns + 1
    newer = [
        (name, status)
        for name, status in files
        if name not in own_names
        and _numbering(name, path) in patterns
        and status.st_mtime_ns >= earliest
        and status.st_size > 0
        and status.st_ino != place.earlier_inode
        and not (own.st_size > 0 and filecmp.cmp(name, own_names[0], shallow=False))
    ]
    return sorted(newer, key=_age)


def _numbering(name: Path, log: Path) -> str:
    """Its name with the digits masked, except the log's own: `web2.log.1` is no `web1.log.1`."""
    return re.sub(r"\d+", "0", name.name.replace(log.stem, "/", 1))


def _age(file: _File) -> int:
    return file[1].st_mtime_ns


def _beside(path: Path) -> list[_File]:
    files = []
    for name in path.parent.iterdir():
        with contextlib.suppress(OSError):
            if name != path and name.is_file():
                files.append((name, name.stat()))
    return files
