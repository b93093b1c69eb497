"""Save a watch with its place in the input, and go on from there."""

from pathlib import Path

from tailsafe.base import state_files
from tailsafe.base.errors import StateError
from tailsafe.base.state_files import Document
from tailsafe.files.header import fold
from tailsafe.files.reader import Reader
from tailsafe.monitors.feed import Feed
from tailsafe.monitors.subjects import Subject


class Checkpoint:
    """The state file of one watch. A pipe cannot be read again, so it has no place."""

    def __init__(self, path: Path, subject: Subject, reader: Reader, feed: Feed) -> None:
        self._path = path
        self._subject = subject
        self._reader = reader
        self._feed = feed

    def save(self) -> None:
        files = None if self._feed.has_pipe else self._feed.to_json()
        own = {
            "watch": self._description(),
            "files": files,
            "is_blank": self._subject.counts.n == 0,
        }
        content = self._subject.to_json() | own
        state_files.save(self._path, self._subject.monitor.KIND, content)

    def resume(self) -> None:
        """Restore the subject and the feed, if they were saved."""
        if not self._path.exists():
            return
        bookmark = state_files.load(self._path, self._subject.monitor.KIND, self._restore)
        if bookmark is not None:
            self._feed.restore_format_1(bookmark)

    def _description(self) -> Document:
        """What a resumed run must share with the run that saved the state."""
        return {
            "columns": [fold(name) for name in (*self._reader.numbers, *self._reader.labels)],
            "--missing": self._reader.options.missing or "skip",
            "--where": self._reader.selection.labels,
            "input": "pipe" if self._feed.has_pipe else "file",
        }

    def _restore(self, content: Document) -> Document | None:
        """Take up a saved state. Return any bookmark of format 1, for which files must be read."""
        # A run that found no value, perhaps for a mistyped name, binds no later one.
        if content.get("is_blank") and content["watch"] != self._description():
            return None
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
        if self._feed.has_pipe:
            return None
        if "bookmark" in content:
            return {
                "rows": int(content["bookmark"]["rows"]),
                "digest": content["bookmark"]["digest"],
            }
        self._feed.restore(content["files"])
        return None
