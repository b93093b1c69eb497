"""The files of a watch, each read from where an earlier run left it."""

import dataclasses
from collections.abc import Iterator

from tailsafe.base.errors import InputError, StateError
from tailsafe.base.notes import Note
from tailsafe.base.state_files import Document
from tailsafe.files.batch import Batch
from tailsafe.files.formats import is_pipe, is_plain_text
from tailsafe.files.log import Log
from tailsafe.files.numbers import Conventions
from tailsafe.files.place import Place
from tailsafe.files.reader import Reader
from tailsafe.monitors.bookmark import Bookmark


class Feed:
    """A plain text file has a `Place`, any other a `Bookmark`, and a pipe neither."""

    def __init__(self, reader: Reader, *, is_saved: bool) -> None:
        self._reader = reader
        self.has_pipe = any(map(is_pipe, reader.paths))
        self._has_marks = reader.follow or (is_saved and not self.has_pipe)
        self._marks = [self._first_mark(path) for path in reader.paths]
        self._current = 0
        self._logs: dict[int, Log] = {}
        if reader.follow and isinstance(self._marks[-1], Bookmark):
            raise InputError("--follow needs plain text, such as CSV or JSON Lines, not compressed")

    def _first_mark(self, path: str) -> Place | Bookmark | None:
        if not self._has_marks or is_pipe(path):
            return None
        if is_plain_text(path, self._reader.options):
            return Place()
        return Bookmark(self._reader.labels)

    def batches(self) -> Iterator[Batch]:
        try:
            for number, mark in enumerate(self._marks):  # Any refusal comes before any counting.
                if isinstance(mark, Place):
                    self._logs[number] = self._reader.open_log(number, mark)
            for number, mark in enumerate(self._marks):
                self._current = number
                batches = self._reader.batches_of(number, self._logs.get(number))
                yield from mark.resume(batches) if isinstance(mark, Bookmark) else batches
        finally:
            for log in self._logs.values():
                log.close()

    def advance(self, counted: Batch) -> None:
        """Past these rows, which are the next of the latest batch."""
        mark = self._marks[self._current]
        if isinstance(mark, Bookmark):
            mark.advance(counted)
        elif counted.origin is not None:
            self._marks[self._current] = counted.origin.place

    def notes(self) -> list[Note]:
        of_logs = [note for log in self._logs.values() for note in log.notes]
        return [*self._reader.notes(), *of_logs]

    def to_json(self) -> list[Document]:
        return [
            {"mark": _as_json(mark), "numbers": dataclasses.asdict(conventions)}
            for mark, conventions in zip(self._marks, self._reader.conventions, strict=True)
        ]

    def restore(self, files: list[Document]) -> None:
        if len(files) > len(self._marks):
            raise StateError(f"the state has counted {len(files)} files; name them all, in order")
        for number, file in enumerate(files):
            self._reader.conventions[number] = Conventions(**file["numbers"])
            mark = self._marks[number]
            if isinstance(mark, Place) != ("offset" in file["mark"]):
                raise StateError(f"{self._reader.paths[number]} was counted in another format")
            if isinstance(mark, Bookmark):
                mark.expect(file["mark"])
            else:
                self._marks[number] = Place(**file["mark"])

    def restore_format_1(self, saved: Document) -> None:
        """It has one bookmark for all the files, which are read again to give each its own."""
        whole = Bookmark(self._reader.labels)
        whole.expect(saved)
        reader = dataclasses.replace(self._reader)
        for number, mark in enumerate(self._marks):
            own = Bookmark(self._reader.labels)
            for batch in reader.batches_of(number) if whole.n_unchecked else ():
                counted = batch[: whole.n_unchecked]
                whole.advance(counted)
                own.advance(counted)
                if isinstance(mark, Place) and len(counted):
                    self._marks[number] = Place(counted_row=int(counted.row_numbers[-1]))
                if not whole.n_unchecked:
                    break
            if isinstance(mark, Bookmark):
                mark.expect(own.to_json())
        whole.check()


def _as_json(mark: Place | Bookmark | None) -> Document:
    if mark is None:
        return {}
    return mark.to_json() if isinstance(mark, Bookmark) else dataclasses.asdict(mark)
