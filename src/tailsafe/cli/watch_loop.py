"""Feed batches to a monitor, look at regular counts, and keep the state safe on the way."""

import contextlib
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Self

import numpy as np
import pyarrow as pa

from tailsafe.cli.printing import discard_output, save_plot
from tailsafe.cli.watch_subjects import Look, Subject, Thresholds
from tailsafe.core import extras
from tailsafe.files.bookmark import Bookmark
from tailsafe.files.formats import is_pipe
from tailsafe.files.header import fold
from tailsafe.files.reader import Reader
from tailsafe.state import documents, lock
from tailsafe.state.documents import Document, StateError

_LOOKS_PER_SAVE = 1000
_POINTS_PLOTTED = 4000
_COUNT = re.compile(r"\d[\d,]* [a-z ]+?s?\b(?= (counted|joined|with no|skipped|dropped))")


class _Interruptions:
    """Ends the process on Ctrl-C or SIGTERM, but never between counting rows and saving them."""

    def __init__(self) -> None:
        self._holding, self._received = False, 0

    def __enter__(self) -> Self:
        self._previous = {
            n: signal.signal(n, self._handle) for n in (signal.SIGINT, signal.SIGTERM)
        }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self._received = number
        if not self._holding:
            sys.exit(128 + number)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._received:
            sys.exit(128 + self._received)


class Watch:
    def __init__(
        self, subject: Subject, reader: Reader, thresholds: Thresholds, every: int, json: bool
    ) -> None:
        self._subject, self._reader, self._thresholds = subject, reader, thresholds
        self._every, self._json = every, json
        self._bookmark = None if any(map(is_pipe, reader.paths)) else Bookmark()
        self._status = 0
        self._last_look: tuple[int, int] | None = None
        self._notes_shown: set[str] = set()
        self._history: list[Look] | None = None

    def run(self, state: Path | None, plot: Path | None) -> int:
        """Read to the end, or until a threshold is cleared, and return the exit status."""
        if plot:
            extras.require("matplotlib", "plot")
            self._history = []
        with (
            _Interruptions() as interruptions,
            lock.exclusive(state) if state else contextlib.nullcontext(),
        ):
            try:
                for batch in self._batches(state):
                    with interruptions.held():
                        lines = self._count(batch)
                        if state:
                            documents.save(state, self._subject.monitor.KIND, self._to_json())
                    print(*lines, sep="\n", end="\n" * bool(lines), flush=True)
                    if self._status:
                        break
                self._subject.require_values()
                if self._last_look != self._subject.counts:
                    print(*self._look(), sep="\n", flush=True)
            except BrokenPipeError:
                discard_output()
            finally:
                if plot and self._history:
                    save_plot(self._subject.draw(self._history), plot)
        return self._status

    def _batches(self, state: Path | None) -> Iterator[pa.Table]:
        batches = self._reader.batches()
        if state and state.exists():
            batches = self._resume(state, batches)
            if self._subject.counts[0] and self._thresholds.status(self._subject.look([])):
                return
        size = _LOOKS_PER_SAVE * self._every
        for batch in batches:
            yield from (batch[start : start + size] for start in range(0, len(batch), size))

    def _count(self, batch: pa.Table) -> list[str]:
        """Add the batch, up to a look that clears a threshold, and return the lines to print."""
        values = batch.column(1).to_numpy()
        labels = self._subject.labels(batch)
        due = -self._subject.counts[0] % self._every or self._every
        stops = np.flatnonzero(~np.isnan(values))[due - 1 :: self._every] + 1
        lines, done = [], 0
        for stop in stops.tolist():
            self._subject.add(values[done:stop], labels[done:stop])
            lines += self._look()
            done = stop
            if self._status:
                break
        else:
            self._subject.add(values[done:], labels[done:])
            done = len(batch)
        if self._bookmark:
            self._bookmark.advance(batch[:done])
        return lines

    def _look(self) -> list[str]:
        look = self._subject.look(self._reader.notes() if self._json else [])
        self._last_look, self._status = self._subject.counts, self._thresholds.status(look)
        if self._history is not None:
            self._history.append(look)
            if len(self._history) > _POINTS_PLOTTED:
                del self._history[len(self._history) // 2 :: 2]
        if self._json:
            return look.json_lines()
        # A note that counts something would be new at every look, so it is known by its wording.
        notes = {_COUNT.sub("", note): note for note in (*look.notes, *self._reader.notes())}
        fresh = [f"Note: {note}" for key, note in notes.items() if key not in self._notes_shown]
        self._notes_shown.update(notes)
        return [*look.text_lines(), *fresh, *self._thresholds.explain(self._status)]

    def _description(self) -> Document:
        """What a resumed run must share with the run that saved the state."""
        return {
            "columns": [fold(name) for name in (*self._reader.numbers, *self._reader.labels)],
            "--missing": self._reader.options.missing,
            "--control": self._subject.control,
            "input": "file" if self._bookmark else "pipe",
        }

    def _to_json(self) -> Document:
        place = self._bookmark and {"rows": self._bookmark.rows, "digest": self._bookmark.digest}
        return self._subject.to_json() | {"watch": self._description(), "bookmark": place}

    def _resume(self, state: Path, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        def restore(content: Document) -> tuple[int, str]:
            differences = [self._subject.restore(content, self._reader)]
            saved = content.get("watch", {"input": "pipe"})  # Python's `save` keeps no place.
            for key, value in self._description().items():
                if saved.get(key, value) != value:
                    differences.append(f"{key} is {saved[key]!r} and {value!r}")
            if any(differences):
                raise StateError(
                    f"{state} and this run differ: {', '.join(filter(None, differences))}. "
                    "Use the saved settings, or another state file"
                )
            place: Document = content["bookmark"] if self._bookmark else {"rows": 0, "digest": ""}
            return int(place["rows"]), str(place["digest"])

        place = documents.load(state, self._subject.monitor.KIND, restore)
        return self._bookmark.resume(batches, *place) if self._bookmark else batches
