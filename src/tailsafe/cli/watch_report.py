"""What `tailsafe watch` prints and draws."""

import sys
import time
from pathlib import Path

import numpy as np

from tailsafe.base import extras
from tailsafe.base.notes import Note, note_lines
from tailsafe.cli import printing
from tailsafe.files.strays import STRAY_LINES
from tailsafe.kernels.limits import Limits
from tailsafe.monitors.changes.detector import ChangeDetector
from tailsafe.monitors.subjects import Look
from tailsafe.plots.band import MOST_POINTS, draw_band

_RECOUNT_SECONDS = 60


class WatchReport:
    """Turns looks into lines, and keeps enough of them for a plot if one is wanted."""

    def __init__(self, *, json: bool, plot: Path | None) -> None:
        if plot:
            extras.require("matplotlib", "plot")  # Now, and not after hours of watching.
        self._json = json
        self._plot = plot
        self._shown: dict[str, Note] = {}  # By code.
        self._reader_notes_shown: list[Note] = []
        self._next_recount = 0.0
        self._history: list[Look] = []  # One look in each `_stride`, and the latest.
        self._stride = 1
        self._n_looks = 0

    def show(self, looks: list[Look], reader_notes: list[Note]) -> None:
        self._recount_strays(reader_notes)
        lines = []
        for look in looks:
            self._remember(look)
            if self._json:
                lines += _json_lines(look, reader_notes)
            else:
                lines += [f"Change: {change}." for change in look.changes]
                lines += [result.line(label) for label, result in look.results.items()]
                lines += note_lines(self._unseen(list(look.notes)))
        if not self._json:
            unseen = self._unseen(reader_notes)
            self._reader_notes_shown += unseen
            lines += note_lines(unseen)
        elif looks:  # Each of their objects has held them all.
            self._reader_notes_shown = reader_notes
        if lines:
            print(*lines, sep="\n", flush=True)

    def finish(self, reader_notes: list[Note]) -> None:
        """Give the notes that are new, or whose counts have grown since they were shown.

        They have no JSON object to go in.
        """
        news = [note for note in reader_notes if note not in self._reader_notes_shown]
        for line in note_lines(news):
            print(line, file=sys.stderr if self._json else sys.stdout)

    def _recount_strays(self, reader_notes: list[Note]) -> None:
        """Let their note be shown again once its count has changed, but not too often."""
        is_due = time.monotonic() > self._next_recount
        for note in reader_notes:
            if note.code == STRAY_LINES and is_due and self._shown.get(note.code, note) != note:
                del self._shown[note.code]
                self._next_recount = time.monotonic() + _RECOUNT_SECONDS

    def draw(self, monitor: object) -> None:
        if not self._plot or not self._history:
            return
        if isinstance(monitor, ChangeDetector):
            printing.save_plot(monitor.plot(), self._plot)
            return
        ax = None
        for label in self._history[-1].results:
            looks = [look for look in self._history if label in look.results]
            limits = Limits.of([look.intervals[label] for look in looks])
            ax = draw_band(ax, np.array([look.n for look in looks]), limits, label)
        if ax is not None:
            printing.save_plot(ax, self._plot)

    def _unseen(self, notes: list[Note]) -> list[Note]:
        """A note that counts something would be new at every look, so it is known by its code."""
        unseen = [note for note in notes if note.code not in self._shown]
        self._shown.update({note.code: note for note in unseen})
        return unseen

    def _remember(self, look: Look) -> None:
        if not self._plot:
            return
        latest_number = self._n_looks - 1
        if latest_number % self._stride:  # It was kept only for being the latest.
            self._history.pop()
        self._history.append(look)
        self._n_looks += 1
        if len(self._history) > MOST_POINTS:
            self._history = [*self._history[:-1:2], look]
            self._stride *= 2


def _json_lines(look: Look, reader_notes: list[Note]) -> list[str]:
    lines = [printing.json_line({"event": "change"} | change.to_dict()) for change in look.changes]
    for arm, result in look.results.items():
        fields = printing.plus_notes(result, reader_notes).to_dict()
        if arm:
            fields = {"arm": arm} | fields
        lines.append(printing.json_line(fields))
    return lines
