"""Save a watch with its place in the input, and go on from there."""

from collections.abc import Iterator
from pathlib import Path

from tailsafe.base import state_files
from tailsafe.base.errors import StateError
from tailsafe.base.state_files import Document
from tailsafe.files.batch import Batch
from tailsafe.files.formats import is_pipe
from tailsafe.files.header import fold
from tailsafe.files.reader import Reader
from tailsafe.monitors.bookmark import Bookmark
from tailsafe.monitors.subjects import Subject


class Checkpoint:
    """The state file of one watch. A pipe cannot be read again, so it has no bookmark."""

    def __init__(self, path: Path, subject: Subject, reader: Reader) -> None:
        self._path = path
        self._subject = subject
        self._reader = reader
        self._bookmark = None if any(map(is_pipe, reader.paths)) else Bookmark(reader.labels)

    def save_after(self, counted: Batch) -> None:
        """Save the subject, which has just taken in these rows."""
        place = None
        if self._bookmark is not None:
            self._bookmark.advance(counted)
            place = self._bookmark.to_json()
        content = self._subject.to_json() | {"watch": self._description(), "bookmark": place}
        state_files.save(self._path, self._subject.monitor.KIND, content)

    def resume(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Restore the subject if it was saved, and return the batches that it has not counted."""
        if not self._path.exists():
            return batches
        rows, digest = state_files.load(self._path, self._subject.monitor.KIND, self._restore)
        if self._bookmark is None:
            return batches
        return self._bookmark.resume(batches, rows, digest)

    def _description(self) -> Document:
        """What a resumed run must share with the run that saved the state."""
        return {
            "columns": [fold(name) for name in (*self._reader.numbers, *self._reader.labels)],
            "--missing": self._reader.options.missing,
            "--control": self._subject.control,
            "input": "pipe" if self._bookmark is None else "file",
        }

    def _restore(self, content: Document) -> tuple[int, str]:
        """Take up a saved state, and return its bookmark's rows and digest."""
        wanted = self._subject.monitor.settings
        differences = [self._subject.restore(content).differences(wanted)]
        saved = content.get("watch", {"input": "pipe"})  # A monitor's own `save` keeps no place.
        for key, value in self._description().items():
            if saved.get(key, value) != value:
                differences.append(f"{key} is {saved[key]!r} and {value!r}")
        if any(differences):
            raise StateError(
                f"{self._path} and this run differ: {', '.join(filter(None, differences))}. "
                "Use the saved settings, or another state file"
            )
        if self._bookmark is None:
            return 0, ""
        return int(content["bookmark"]["rows"]), str(content["bookmark"]["digest"])
