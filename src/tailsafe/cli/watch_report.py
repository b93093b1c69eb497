"""What `tailsafe watch` prints and draws."""

from pathlib import Path

import numpy as np

from tailsafe.base import extras
from tailsafe.base.notes import Note, note_lines
from tailsafe.cli import printing
from tailsafe.kernels.limits import Limits
from tailsafe.monitors.subjects import Look
from tailsafe.plots.band import MOST_POINTS, draw_band


class WatchReport:
    """Turns looks into lines, and keeps enough of them for a plot if one is wanted."""

    def __init__(self, *, json: bool, plot: Path | None) -> None:
        if plot:
            extras.require("matplotlib", "plot")  # Now, and not after hours of watching.
        self._json = json
        self._plot = plot
        self._codes_shown: set[str] = set()
        self._history: list[Look] = []

    def show(self, looks: list[Look], reader_notes: list[Note]) -> None:
        lines = []
        for look in looks:
            self._remember(look)
            if self._json:
                lines += _json_lines(look, reader_notes)
            else:
                lines += [result.line(label) for label, result in look.results.items()]
                lines += note_lines(self._unseen([*look.notes, *reader_notes]))
        if lines:
            print(*lines, sep="\n", flush=True)

    def draw(self) -> None:
        if not self._plot or not self._history:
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
        unseen = [note for note in notes if note.code not in self._codes_shown]
        self._codes_shown.update(note.code for note in unseen)
        return unseen

    def _remember(self, look: Look) -> None:
        if not self._plot:
            return
        self._history.append(look)
        if len(self._history) > MOST_POINTS:  # The band changes slowly by now, so thin it out.
            del self._history[MOST_POINTS // 2 :: 2]


def _json_lines(look: Look, reader_notes: list[Note]) -> list[str]:
    lines = []
    for arm, result in look.results.items():
        fields = printing.plus_notes(result, reader_notes).to_dict()
        if arm:
            fields = {"arm": arm} | fields
        lines.append(printing.json_line(fields))
    return lines
