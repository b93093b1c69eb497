"""Feed a reader's rows to a monitor, look at regular counts, and keep the state safe on the way."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from tailsafe.files.batch import Batch
from tailsafe.files.reader import Reader
from tailsafe.monitors.resume import Checkpoint
from tailsafe.monitors.subjects import Counts, Look, Subject
from tailsafe.monitors.thresholds import Cleared, Thresholds

_LOOKS_PER_SAVE = 1000


class Watch:
    """One run over the input. `cleared` says which threshold, if any, has ended it."""

    def __init__(
        self, subject: Subject, reader: Reader, thresholds: Thresholds, every: int
    ) -> None:
        self.cleared: Cleared | None = None
        self._subject = subject
        self._reader = reader
        self._thresholds = thresholds
        self._every = every
        self._counts_at_last_look: Counts | None = None

    def looks(
        self,
        state: Path | None = None,
        uninterrupted: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> Generator[list[Look], None, None]:
        """The looks of each batch, which is saved before they are given, and a last one.

        Counting a batch and saving it happen inside `uninterrupted()`.
        """
        batches = self._reader.batches()
        with contextlib.ExitStack() as cleanup:
            checkpoint = None
            if state is not None:
                from tailsafe.base.state_lock import exclusive

                cleanup.enter_context(exclusive(state))
                checkpoint = Checkpoint(state, self._subject, self._reader)
                batches = checkpoint.resume(batches)
            if self._subject.counts.n > 0 and self._thresholds.cleared_by(self._subject.look()):
                batches = iter(())
            for batch in self._in_pieces(batches):
                with uninterrupted():
                    looks, counted = self._count(batch)
                    if checkpoint is not None:
                        checkpoint.save_after(counted)
                yield looks
                if self.cleared:
                    break
            self._subject.require_values()
            if self._counts_at_last_look != self._subject.counts:
                yield [self._look()]

    def _in_pieces(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        size = _LOOKS_PER_SAVE * self._every
        for batch in batches:
            for start in range(0, len(batch), size):
                yield batch[start : start + size]

    def _count(self, batch: Batch) -> tuple[list[Look], Batch]:
        """Add the batch, up to a look that clears a threshold. Return the looks and those rows."""
        until_look = self._every - self._subject.counts.n % self._every
        ends_of_values = np.flatnonzero(~np.isnan(batch.values)) + 1
        looks = []
        done = 0
        for stop in ends_of_values[until_look - 1 :: self._every].tolist():
            self._subject.add(batch[done:stop])
            looks.append(self._look())
            done = stop
            if self.cleared:
                return looks, batch[:done]
        self._subject.add(batch[done:])
        return looks, batch

    def _look(self) -> Look:
        look = self._subject.look()
        self._counts_at_last_look = self._subject.counts
        self.cleared = self._thresholds.cleared_by(look)
        return look
