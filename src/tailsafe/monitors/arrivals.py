"""Remember when each arm of an experiment joined, so that it is compared with rows of its time."""

import functools
from typing import NamedTuple, Self

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array
from tailsafe.summaries.as_json import summaries_from_json, summaries_to_json
from tailsafe.summaries.summary import Summaries

_LATE_ROWS = 1000  # An arm that first appears within this many rows of another joins with it.
_MOST_ARMS = 20  # More labels than this are segments, and nothing is kept for them.
TOO_SOON = "too-few-since-joining"


class Concurrent(NamedTuple):
    """The summaries of a control and an arm to compare, and what to say about them."""

    both: Summaries
    note: Note


class Arrivals:
    """A new period begins whenever an arm joins late. Each but the first has its own summaries."""

    def __init__(self, kept: int) -> None:
        self._kept = kept
        self._periods: list[Summaries] = []
        self._period_of: list[int] = []  # For each arm, from 0 for the first period.
        self._rows_in_period = 0

    def add(self, values: Array, arms: Array, n_arms: int) -> None:
        """The next rows, in order. Arms are numbered as they first appear."""
        if n_arms > _MOST_ARMS:
            self.forget()
            return
        done = 0
        for arm in range(len(self._period_of), n_arms):
            own_rows = np.flatnonzero(arms[done:] == arm)
            first = done + int(own_rows[0]) if len(own_rows) else len(arms)
            self._extend(values[done:first], arms[done:first])
            done = first
            if self._rows_in_period >= _LATE_ROWS:
                self._periods.append(Summaries.empty(self._kept, _MOST_ARMS))
                self._rows_in_period = 0
            self._period_of.append(len(self._periods))
        self._extend(values[done:], arms[done:])

    def _extend(self, values: Array, arms: Array) -> None:
        self._rows_in_period += len(values)
        if self._periods:
            self._periods[-1] = self._periods[-1].extended_by_code(values, arms, _MOST_ARMS)

    def forget(self, n_arms: int = _MOST_ARMS) -> None:
        """For rows that came in no known order: these arms now count as having joined together."""
        self._periods = []
        self._period_of = [0] * min(n_arms, _MOST_ARMS)

    def concurrent(
        self, rows: list[int], labels: list[object], every: Summaries
    ) -> Concurrent | None:
        """For a control and an arm, unless they joined together. `every` has all the rows."""
        if not self._periods:
            return None
        periods = [self._period_of[row] for row in rows]
        if periods[0] == periods[1]:
            return None
        early, late = np.argsort(periods)
        since = functools.reduce(Summaries.merge, self._periods[max(periods) - 1 :])
        n_since = since.n[rows[early]]
        n_all = every.n[rows[early]]
        early_name = text.printable(labels[early])
        late_name = text.printable(labels[late])
        if 2 * n_since >= n_all:
            sentence = (
                f"{late_name} joined late, and is compared only with the values of {early_name} "
                "that came after that."
            )
            return Concurrent(since.take(np.array(rows)), Note("joined-late", sentence))
        sentence = (
            f"Under half of the values of {early_name} came after {late_name} joined, as in a file "
            "sorted by arm, so all are used. A drift over time would pass for an effect."
        )
        code = TOO_SOON if n_since else "sorted-by-arm"
        return Concurrent(every.take(np.array(rows)), Note(code, sentence))

    def to_json(self) -> Document:
        return {
            "periods": [summaries_to_json(period) for period in self._periods],
            "period_of": self._period_of,
            "rows_in_period": self._rows_in_period,
        }

    @classmethod
    def from_json(cls, content: Document, kept: int, n_arms: int) -> Self:
        arrivals = cls(kept)
        periods = content["periods"]
        arrivals._periods = [summaries_from_json(period, kept, _MOST_ARMS) for period in periods]
        arrivals._period_of = list(map(int, content["period_of"]))
        are_known = all(0 <= period <= len(periods) for period in arrivals._period_of)
        if not are_known or (periods and len(arrivals._period_of) != n_arms):
            raise ValueError("its arms are inconsistent")
        arrivals._rows_in_period = int(content["rows_in_period"])
        return arrivals
