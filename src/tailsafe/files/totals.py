"""Refuse or drop the rows of one file that sum up other rows. `evidence` has the rules."""

import collections
from collections.abc import Iterator

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.files.batch import CAPTION, ROW, Batch
from tailsafe.files.captions import Words, caption_of
from tailsafe.files.cells import Cells
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.ledger import Found, Ledger
from tailsafe.files.suspects import Lookout, rows_that_say_total

_HELD_ROWS = 100_000  # So that the end of a file, and all of most exports, is judged at once.
_LISTED = 20
_ADVICE = "if it is a totals row pass --totals drop, and if not, --totals keep"


class Totals:
    """`policy` is that of `--totals`."""

    def __init__(self, policy: str | None) -> None:
        self.dropped: list[Found] = []
        self.doubted: list[Found] = []  # These are kept.
        self._policy = policy
        self._lookout = Lookout()
        self._ledger = Ledger()

    def in_place_of(self, fault: FileError, cells: Cells) -> FileError | None:
        """The fault of a row that cannot be read, if it is no summary. None if it is dropped."""
        if self._policy == "keep" or fault.row is None or cells.row_at is None:
            return fault
        caption = caption_of(cells.row_at(fault.row) or [])
        if caption is None or caption.words < (Words.ALONE if caption.is_first else Words.CERTAIN):
            return fault
        refusals = self._settled([Found(fault.row, np.nan, caption.text)])
        return refusals[0] if refusals else None

    def live(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, list[FileError]]]:
        """Each batch and its refusals. With no end to judge by, only a first cell's words count."""
        for batch in batches:
            rows = [] if self._policy == "keep" else rows_that_say_total(batch).to_pylist()
            summaries = [Found(row[ROW], np.nan, row[CAPTION].strip()) for row in rows]
            yield batch.without_rows([found.row for found in summaries]), self._settled(summaries)

    def whole(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, list[FileError]]]:
        """The same, for a file that has an end."""
        for group, is_last in _held_back(batches):
            summaries = [] if self._policy == "keep" else self._summaries(group, is_last=is_last)
            refusals = self._settled(summaries)
            for batch in group:
                last_row = batch.row_numbers.max(initial=0)
                own = [refusal for refusal in refusals if (refusal.row or 0) <= last_row]
                refusals = refusals[len(own) :]
                yield batch.without_rows([found.row for found in summaries]), own

    def _summaries(self, group: list[Batch], *, is_last: bool) -> list[Found]:
        is_wary = self._ledger.has_seen_summary
        suspects = self._lookout.suspects(group, is_last=is_last, is_wary=is_wary)
        values = np.concatenate([batch.values for batch in group])
        rows = np.concatenate([batch.row_numbers for batch in group])
        summaries, doubted = self._ledger.judge(values, rows, suspects, is_last=is_last)
        if summaries and summaries[0].row < rows[0]:  # A total on top, long since passed on.
            top = summaries[0]
            raise row_error(top.row, f"{top.reason}; remove it, or pass --totals keep")
        if self._policy is None:
            return sorted(summaries + doubted)
        self.doubted += doubted
        return summaries

    def _settled(self, summaries: list[Found]) -> list[FileError]:
        """Count them as dropped, or else return their refusals."""
        if self._policy == "drop":
            self.dropped += summaries
            return []
        return [row_error(found.row, f"{found.reason}; {_ADVICE}") for found in summaries]


def _held_back(batches: Iterator[Batch]) -> Iterator[tuple[list[Batch], bool]]:
    """Single batches, and then the last rows together, with whether they end the file."""
    held: collections.deque[Batch] = collections.deque()
    n_held = 0
    try:
        for batch in batches:
            held.append(batch)
            n_held += len(batch)
            while n_held - len(held[0]) >= _HELD_ROWS:
                n_held -= len(held[0])
                yield [held.popleft()], False
    except FileError:
        if held:
            yield list(held), False  # A watch saves the rows before a fault.
        raise
    if held:
        yield list(held), True


def notes_on_totals(files: list[Totals]) -> list[Note]:
    dropped = [found for totals in files for found in sorted(totals.dropped)]
    doubted = [found for totals in files for found in totals.doubted]
    sentence = f"{text.counted(len(dropped), 'totals row')} dropped{_listed(dropped)}."
    if doubted:
        sentence += f" Kept, as nothing shows that it sums others{_listed(doubted)}."
    return [Note("totals-dropped", sentence)]


def _listed(rows: list[Found]) -> str:
    named = [f"row {found.row} ({found.shown})" for found in rows[:_LISTED]]
    if len(rows) > _LISTED:
        named.append(f"and {len(rows) - _LISTED:,} more")
    return f": {', '.join(named)}" if rows else ""
