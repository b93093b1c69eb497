"""Take a stream's rows in order, and find its changes."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from tailsafe.base import text
from tailsafe.base.results import Result
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array, Floats
from tailsafe.intervals import clipped
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import changes as loops
from tailsafe.kernels.changes import LEVELS, STEP, WINDOW_BLOCKS, Reference, Screen
from tailsafe.kernels.jit import read_only
from tailsafe.monitors.changes.alarm import Alarm
from tailsafe.monitors.changes.location import locate
from tailsafe.monitors.changes.pieces import Pieces, edges_between
from tailsafe.summaries.as_json import summaries_from_json, summaries_to_json
from tailsafe.summaries.summary import Summaries

_RECENT_ROWS = 1024  # Kept as they came, so that a sharp change is placed at its very row.
_FIRST_REFERENCE = 2 * WINDOW_BLOCKS * STEP  # Rows.
_GROWTH = 4  # The reference is renewed whenever the rows have grown by this factor.


@dataclass(frozen=True, repr=False)
class Change(Result):
    """A change in the mean. Rows count from 0, and include those whose value is missing.

    Attributes:
        row: The first row after the change, as near as can be told.
        detected_at: How many rows had come when it was found.
        before: The mean from the change before this one up to `row`.
        after: The mean from `row` up to `detected_at`. It tends to overstate the change, as it was
            this that raised the alarm.
    """

    row: int
    detected_at: int
    before: float
    after: float

    def __repr__(self) -> str:
        gap = abs(self.after - self.before)
        before, after = (text.number(mean, gap) for mean in (self.before, self.after))
        verb = "rose" if self.after > self.before else "fell"
        return (
            f"the mean {verb} from {before} to {after} at row {self.row:,} "
            f"(found at row {self.detected_at:,})"
        )


class Search:
    """Every decision falls on a whole step, from row 0. The rows of an unfinished one wait."""

    def __init__(self, settings: Settings) -> None:
        self.changes: tuple[Change, ...] = ()
        self._settings = settings
        self._alarm = Alarm(settings)
        self._pieces = Pieces.starting_at(0, settings.kept)
        self._recent = np.empty(0)  # The last rows of the pieces.
        self._waiting = np.empty(0)
        self._reference = Reference(0.0, 0.0, 1.0)
        self._screen = Screen(np.zeros((LEVELS, WINDOW_BLOCKS, 3)), np.zeros(LEVELS))

    @property
    def since_change(self) -> Summaries:
        pieces = self._pieces
        return pieces.between([pieces.start, pieces.stop]).extended(self._waiting)

    @property
    def older_half(self) -> Summaries:
        """Of the rows since the last change: those that hardly hold one that is yet to be found."""
        return self._pieces.older_half()

    def extended(self, values: Array) -> Self:
        """A search that has also taken these rows, which are finite or NaN."""
        search = copy.copy(self)
        search._screen = copy.deepcopy(self._screen)
        rows = np.asarray(values, np.float64)
        if len(self._waiting):
            rows = np.concatenate([self._waiting, rows])
        n_whole = len(rows) - len(rows) % STEP
        search._take(np.ascontiguousarray(rows[:n_whole]))
        search._waiting = rows[n_whole:].copy()
        return search

    def _take(self, values: Floats) -> None:
        while len(values):
            renewal = self._next_renewal()
            suspects = np.zeros(LEVELS, bool)
            taken = loops.screen_windows(
                read_only(values[: renewal - self._pieces.stop]),
                (self._pieces.start, self._pieces.stop),
                self._reference,
                self._alarm.bars,
                self._screen,
                suspects,
            )
            self._pieces = self._pieces.extended(values[:taken])
            latest = values[:taken][-_RECENT_ROWS:]
            self._recent = np.concatenate([self._recent, latest])[-_RECENT_ROWS:]
            values = values[taken:]
            has_changed = any(self._test(level) for level in np.flatnonzero(suspects).tolist())
            if has_changed or self._pieces.stop == renewal:
                reference = self._alarm.reference(self.older_half)
                self._screen = loops.restated(self._screen, self._reference, reference)
                self._reference = reference

    def _next_renewal(self) -> int:
        origin = self._pieces.start - self._pieces.start % STEP
        length = _FIRST_REFERENCE
        while origin + length <= self._pieces.stop:
            length *= _GROWTH
        return origin + length

    def _test(self, level: int) -> bool:
        """Test one level's window and, if it differs, start afresh from the change."""
        pieces = self._pieces
        block = STEP << level
        window_start = pieces.stop - WINDOW_BLOCKS * block
        parts = pieces.between([pieces.start, window_start - block, window_start, pieces.stop])
        baseline_and_window = parts.take(np.array([0, 2]))
        direction = self._alarm.direction(baseline_and_window, level)
        if direction == 0:
            return False
        windows = self._alarm.windows(baseline_and_window, level)
        extremes = baseline_and_window.all_extremes
        floor = max(windows.low.min(), extremes.min())
        ceiling = min(windows.high.max(), extremes.max())
        row = locate(pieces, self._recent, direction, floor, ceiling)
        before_and_after = self._restart(row)
        before, after = clipped.windows(before_and_after, self._settings).estimate.tolist()
        if np.sign(after - before) != direction:  # The test has clipped more wild values than this.
            before, after = self._alarm.windows(before_and_after, level).estimate.tolist()
        self.changes += (Change(row, pieces.stop, before, after),)
        return True

    def _restart(self, row: int) -> Summaries:
        """Forget the rows before this one. Return their summary, and that of the others."""
        pieces = self._pieces
        last_edge = int(pieces.edges[pieces.edges <= row][-1])
        before = pieces.between([pieces.start, last_edge])
        if last_edge == row:
            self._pieces = pieces.since(row)
        else:
            before = before.extended(self._recent[last_edge - pieces.stop : row - pieces.stop])
            afresh = Pieces.starting_at(row, self._settings.kept)
            self._pieces = afresh.extended(self._recent[row - pieces.stop :])
        self._screen.records[:] = 0
        after = self._pieces.between([row, pieces.stop])
        return Summaries.stack([before, after])

    def to_json(self) -> Document:
        return {
            "changes": [change.to_dict() for change in self.changes],
            "rows": [self._pieces.start, self._pieces.stop],
            "pieces": summaries_to_json(self._pieces.summaries),
            "recent": _spelt(self._recent),
            "waiting": _spelt(self._waiting),
            "reference": _spelt(np.array(self._reference)),
            "blocks": _spelt(self._screen.blocks),
            "records": _spelt(self._screen.records),
        }

    @classmethod
    def from_json(cls, content: Document, settings: Settings) -> Self:
        search = cls(settings)
        search.changes = tuple(Change(**fields) for fields in content["changes"])
        start, stop = map(int, content["rows"])
        edges = edges_between(start, stop)
        summaries = summaries_from_json(content["pieces"], settings.kept, rows=len(edges) - 1)
        search._pieces = Pieces(edges, summaries)
        search._recent = _read(content["recent"]).reshape(min(stop, _RECENT_ROWS))
        search._waiting = _read(content["waiting"])
        if stop % STEP or len(search._waiting) >= STEP:
            raise ValueError("its rows are inconsistent")
        search._reference = Reference(*_read(content["reference"]).tolist())
        search._screen = Screen(
            _read(content["blocks"]).reshape(search._screen.blocks.shape),
            _read(content["records"]).reshape(LEVELS),
        )
        return search


def _spelt(values: Floats) -> str:
    """As text, because JSON has no NaN or infinity."""
    return " ".join(map(repr, values.ravel().tolist()))


def _read(spelt: str) -> Floats:
    return np.array(spelt.split(), np.float64)
