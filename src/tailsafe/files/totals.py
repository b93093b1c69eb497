"""Refuse or drop the rows of one file that sum up other rows. `evidence` has the rules."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.files.batch import Batch
from tailsafe.files.captions import Caption, Words, caption_of, empties_of
from tailsafe.files.cells import Cells, has_bytes
from tailsafe.files.errors import FileError, row_error
from tailsafe.files.evidence import Ledger, Row, Sum, Verdict

# Whole rows are looked at only this near either end, or once a summary has been found. Elsewhere
# the first cell must say "total", as looking at every cell would double the time.
_HEAD_ROWS = 10_000
_TAIL_ROWS = 1000
_HELD_ROWS = 100_000  # So that the end of a file, and all of most exports, is judged at once.
_LISTED = 20
_ADVICE = "if it is a totals row pass --totals drop, and if not, --totals keep"


class Found(NamedTuple):
    """A row that may be a summary. `text` is its caption."""

    row: int
    value: float
    text: str

    @property
    def reason(self) -> str:
        if self.text:
            return f"is marked {self.text!r}"
        return f"holds {self.value:.10g}, the sum of other values"


class Totals:
    """`policy` is that of `--totals`."""

    def __init__(self, policy: str | None) -> None:
        self.dropped: list[Found] = []
        self.doubted: list[Found] = []  # These are kept.
        self._policy = policy
        self._ledger = Ledger()
        self._n_rows = 0
        self._usual_empties: frozenset[int] | None = None  # Those of the latest ordinary row.
        self._top: Found | None = None  # A first row that may prove to be the sum of the others.

    def excuses(self, cells: Cells, fault: FileError) -> bool:
        """Whether a row that cannot be read is a summary, and is now dropped."""
        if self._policy == "keep" or fault.row is None or cells.row_at is None:
            return False
        caption = caption_of(cells.row_at(fault.row) or [])
        if caption is None or caption.words < (Words.ALONE if caption.is_first else Words.CERTAIN):
            return False
        self._settle([Found(fault.row, np.nan, caption.text)])
        return True

    def whole(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """The batches of a file that has an end."""
        if self._policy == "keep":
            yield from batches
            return
        held: collections.deque[Batch] = collections.deque()
        n_held = 0
        try:
            for batch in batches:
                held.append(batch)
                n_held += len(batch)
                while n_held - len(held[0]) >= _HELD_ROWS:
                    n_held -= len(held[0])
                    yield from self._judged([held.popleft()], is_last=False)
        except FileError:
            yield from self._judged(list(held), is_last=False)  # A watch saves these.
            raise
        yield from self._judged(list(held), is_last=True)

    def live(self, batch: Batch) -> tuple[Batch, list[FileError]]:
        """With no end in sight, only words that are plain count. Return the faults too."""
        if self._policy == "keep" or not _says_total(batch):
            return batch, []
        captions = self._captions([batch], np.flatnonzero(_has_total(batch.captions)))
        found = [
            Found(int(batch.row_numbers[position]), np.nan, caption.text)
            for position, (caption, _) in captions.items()
            if caption.words >= Words.ALONE
        ]
        rest = batch.without_rows([each.row for each in found])
        if self._policy == "drop":
            self.dropped += found
            return rest, []
        return rest, list(map(_refusal, found))

    def _judged(self, batches: list[Batch], *, is_last: bool) -> Iterator[Batch]:
        if not batches:
            return
        summaries = self._summaries(batches, is_last=is_last)
        if summaries and self._policy is None:
            first_row = min(found.row for found in summaries)
            yield from (
                batch.before_row(first_row) for batch in batches if batch.begins_by(first_row)
            )
        self._settle(summaries)
        yield from (batch.without_rows([found.row for found in summaries]) for batch in batches)

    def _settle(self, summaries: list[Found]) -> None:
        if summaries and self._policy != "drop":
            raise _refusal(min(summaries))
        self.dropped += summaries

    def _summaries(self, batches: list[Batch], *, is_last: bool) -> list[Found]:
        positions = self._worth_a_look(batches, is_last=is_last)
        self._n_rows += sum(map(len, batches))
        if len(positions) == 0 and not is_last:
            for batch in batches:
                self._ledger.ordinary = self._ledger.ordinary.plus(batch.values)
            return []
        values = np.concatenate([batch.values for batch in batches])
        rows = np.concatenate([batch.row_numbers for batch in batches])
        captions = self._captions(batches, positions)
        is_plain = ~np.isnan(values)
        is_plain[list(captions)] = False
        last_plain = len(values) - 1 - is_plain[::-1].argmax() if is_plain.any() else -1
        ledger = self._ledger
        summaries: list[Found] = []
        by_place: list[Found] = []
        done = 0
        for position, (caption, has_gaps) in captions.items():
            ledger.ordinary = ledger.ordinary.plus(values[done:position])
            done = position + 1
            found = Found(int(rows[position]), float(values[position]), caption.text)
            unsure = np.array([each.value for each in by_place])
            if np.any(unsure > 0) and _includes(ledger.ordinary, unsure, found.value):
                ledger.ordinary = ledger.ordinary.plus(unsure)
                by_place = []
            is_on_top = ledger.ordinary.n == 0
            is_at_end = is_last and position > last_plain
            row = Row(caption.words, found.value, caption.is_first, has_gaps, is_on_top, is_at_end)
            verdict = ledger.verdict(row)
            if verdict == Verdict.DOUBTFUL:
                (summaries if self._policy is None else self.doubted).append(found)
            if verdict in (Verdict.ORDINARY, Verdict.DOUBTFUL):
                ledger.ordinary = ledger.ordinary.plus(values[position:done])
                self._top = self._top or (found if is_on_top else None)
            else:
                (summaries if verdict == Verdict.SUMMARY else by_place).append(found)
                ledger.mark()
        before_last = max(done, last_plain)
        ledger.ordinary = ledger.ordinary.plus(values[done:before_last])
        if is_last and last_plain >= done and _is_final_sum(ledger, values[: last_plain + 1]):
            summaries.append(Found(int(rows[last_plain]), float(values[last_plain]), ""))
        else:
            ledger.ordinary = ledger.ordinary.plus(values[before_last:])
        return sorted([*summaries, *by_place, *(self._total_on_top(rows) if is_last else [])])

    def _total_on_top(self, rows: Ints) -> list[Found]:
        top = self._top
        if top is None:
            return []
        others = self._ledger.ordinary.minus(Sum().plus(np.array([top.value])))
        if not others.gives(top.value, 2):
            return []
        if top.row < rows[0]:
            raise row_error(top.row, f"{top.reason}; remove it, or pass --totals keep")
        return [top]

    def _worth_a_look(self, batches: list[Batch], *, is_last: bool) -> Ints:
        """Positions among the batches' rows."""
        count = sum(map(len, batches))
        if self._ledger.n_summaries or any(map(_says_total, batches)):
            return np.arange(count)
        head = np.arange(min(count, _HEAD_ROWS - self._n_rows))
        return np.union1d(head, np.arange(max(count - _TAIL_ROWS, 0), count)) if is_last else head

    def _captions(self, batches: list[Batch], positions: Ints) -> dict[int, tuple[Caption, bool]]:
        """By position, with whether it is empty where the nearest ordinary row is not."""
        captions: dict[int, tuple[Caption, frozenset[int] | None]] = {}
        first_usual = None
        ordinary = None
        start = 0
        for batch in batches:
            own = positions[(positions >= start) & (positions < start + len(batch))]
            for position, row in zip(
                own.tolist(), batch.row_numbers[own - start].tolist(), strict=True
            ):
                cells = (batch.row_at and batch.row_at(row)) or []
                caption = caption_of(cells)
                if caption is None:
                    ordinary = cells
                    first_usual = empties_of(cells) if first_usual is None else first_usual
                else:
                    if ordinary is not None:
                        self._usual_empties = empties_of(ordinary)
                    captions[position] = (caption, self._usual_empties)
            start += len(batch)
        return {
            position: (
                caption,
                bool(caption.empties - (first_usual or set() if usual is None else usual)),
            )
            for position, (caption, usual) in captions.items()
        }


def notes_on_totals(files: list[Totals]) -> list[Note]:
    dropped = [found for totals in files for found in sorted(totals.dropped)]
    doubted = [found for totals in files for found in totals.doubted]
    sentence = f"{text.counted(len(dropped), 'totals row')} dropped{_listed(dropped)}."
    if doubted:
        sentence += f" Kept, as nothing shows that it sums others{_listed(doubted)}."
    return [Note("totals-dropped", sentence)]


def _listed(rows: list[Found]) -> str:
    named = [f"row {each.row} ({each.text or f'{each.value:.10g}'!r})" for each in rows[:_LISTED]]
    if len(rows) > _LISTED:
        named.append(f"and {len(rows) - _LISTED:,} more")
    return f": {', '.join(named)}" if rows else ""


def _refusal(found: Found) -> FileError:
    return row_error(found.row, f"{found.reason}; {_ADVICE}")


def _includes(ordinary: Sum, unsure: Floats, total: float) -> bool:
    """Whether a total adds up only with these rows, which are then no summaries."""
    return ordinary.plus(unsure).gives(total, 2) and not ordinary.gives(total, 1)


def _is_final_sum(ledger: Ledger, values: Floats) -> bool:
    is_largest = abs(values[-1]) > np.nanmax(np.abs(values[:-1]), initial=0)
    return bool(is_largest) and ledger.is_sum_of_all(float(values[-1]))


def _says_total(batch: Batch) -> bool:
    """Whether any first cell does, by a quick look at their bytes."""
    captions = batch.captions
    hints = (b"otal", b"OTAL", b"Sum", b"SUM", b"sum")
    if captions is None or not any(has_bytes(chunk, *hints) for chunk in captions.chunks):
        return False
    return bool(_has_total(captions).any())


def _has_total(captions: pa.ChunkedArray) -> Array:
    words = r"(?i)^\W*((grand|sub)\W?)?(totals?|sum)\W*($|: )"
    flags = pc.match_substring_regex(captions, words).fill_null(False)
    return np.asarray(flags.to_numpy(zero_copy_only=False))
