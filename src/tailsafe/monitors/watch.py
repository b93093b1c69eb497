"""Feed a reader's rows to a monitor, look at regular counts, and keep the state safe on the way."""

import contextlib
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.files.batch import Batch
from tailsafe.files.reader import Reader
from tailsafe.monitors.feed import Feed
from tailsafe.monitors.resume import Checkpoint
from tailsafe.monitors.subjects import Counts, Look, Subject
from tailsafe.monitors.thresholds import Cleared, Thresholds

_LOOKS_PER_SAVE = 1000
_ROWS_PER_CHECK = 128  # For a change to stop at. No two are found closer than this.


class Watch:
    """One run over the input. `cleared` says which threshold, if any, has ended it."""

    def __init__(
        self,
        subject: Subject,
        reader: Reader,
        thresholds: Thresholds,
        *,
        every: int,
        state: Path | None,
    ) -> None:
        self.cleared: Cleared | None = None
        self._subject = subject
        self._reader = reader
        self._thresholds = thresholds
        self._every = every
        self._state = state
        self._feed = Feed(reader, is_saved=state is not None)
        self._counts_at_last_look: Counts | None = None

    def notes(self) -> list[Note]:
        """On the reading, so far."""
        return [*self._feed.notes(), *self._unmatched_notes()]

    def _unmatched_notes(self) -> list[Note]:
        """Only once a look has come up empty, as the first rows of a log may all be others."""
        conditions = self._reader.options.where
        if not conditions or self._counts_at_last_look != Counts(n=0, missing=0):
            return []
        if self._subject.counts != self._counts_at_last_look:
            return []
        sentence = f"No row so far has {text.printable(' and '.join(conditions))}."
        return [Note("no-match", sentence)]

    def looks(
        self, uninterrupted: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
    ) -> Generator[list[Look], None, None]:
        """The looks of each batch, which is saved before they are given, and a last one.

        Counting a batch and saving it happen inside `uninterrupted()`.
        """
        with contextlib.ExitStack() as cleanup:
            checkpoint = None
            if self._state is not None:
                from tailsafe.base.state_lock import exclusive

                cleanup.enter_context(exclusive(self._state))
                checkpoint = Checkpoint(self._state, self._subject, self._reader, self._feed)
                checkpoint.resume()
            batches = cleanup.enter_context(contextlib.closing(self._in_pieces()))
            for batch in () if self._has_cleared_already() else batches:
                with uninterrupted():
                    looks, counted = self._count(batch)
                    if checkpoint is not None and not batch.is_pause:
                        self._feed.advance(counted)
                        checkpoint.save()
                yield looks
                if self.cleared:
                    break
            if self._state is None or self._subject.counts.n > 0:  # A new log may yet be empty.
                self._require_values()
            yield self._look_if_new()

    def _require_values(self) -> None:
        counts = self._subject.counts
        if counts.n == 0:
            raise self._reader.no_values(n_missing=counts.missing)
        self._subject.require_result()

    def _has_cleared_already(self) -> bool:
        """Whether the saved state is past a threshold, so that no row need be read."""
        if self._subject.counts.n == 0:
            return False
        return self._thresholds.cleared_by(self._subject.look()) is not None

    def _in_pieces(self) -> Generator[Batch, None, None]:
        size = _LOOKS_PER_SAVE * self._every
        for batch in self._feed.batches():
            for start in range(0, max(len(batch), 1), size):  # An empty batch may hold a place.
                yield batch[start : start + size]

    def _count(self, batch: Batch) -> tuple[list[Look], Batch]:
        """Add the batch, up to a look that clears a threshold. Return the looks and those rows."""
        if batch.is_pause:
            return self._look_if_new(), batch
        until_look = self._every - self._subject.counts.n % self._every
        ends_of_values = np.flatnonzero(~np.isnan(batch.values)) + 1
        look_stops = set(ends_of_values[until_look - 1 :: self._every].tolist())
        stops = set(look_stops)
        if self._thresholds.at_change:
            stops.update(range(_ROWS_PER_CHECK, len(batch), _ROWS_PER_CHECK))
        looks = []
        done = 0
        for stop in sorted(stops):
            self._subject.add(batch[done:stop])
            if stop in look_stops or self._subject.has_news:
                looks.append(self._look())
            done = stop
            if self.cleared:
                return looks, batch[:done]
        self._subject.add(batch[done:])
        if self._subject.has_news:
            looks.append(self._look())
        return looks, batch

    def _look_if_new(self) -> list[Look]:
        return [] if self._counts_at_last_look == self._subject.counts else [self._look()]

    def _look(self) -> Look:
        look = self._subject.look()
        self._counts_at_last_look = self._subject.counts
        self.cleared = self._thresholds.cleared_by(look)
        return look
