"""The rows since the last change, as summaries of pieces that grow longer with their age."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.changes import STEP, WINDOW_BLOCKS
from tailsafe.summaries.summary import Summaries

_LATEST_BLOCKS = np.arange(WINDOW_BLOCKS + 2)  # The edges of a window, and of the gap before it.


class Pieces(NamedTuple):
    """Summary `i` is of the rows from `edges[i]` up to `edges[i + 1]`."""

    edges: Ints
    summaries: Summaries

    @classmethod
    def starting_at(cls, row: int, kept: int) -> "Pieces":
        return cls(np.array([row]), Summaries.none(kept))

    @property
    def start(self) -> int:
        return int(self.edges[0])

    @property
    def stop(self) -> int:
        return int(self.edges[-1])

    def extended(self, values: Floats) -> "Pieces":
        """With the next rows, which end on a whole step."""
        if len(values) == 0:
            return self
        stop = self.stop + len(values)
        cuts = edges_between(self.stop, stop)
        arrivals = Summaries.of(values, self.summaries.kept, cuts - self.stop)
        both = Pieces(np.append(self.edges, cuts[1:]), Summaries.stack([self.summaries, arrivals]))
        edges = edges_between(self.start, stop)
        return Pieces(edges, both.between(edges))

    def between(self, edges: Ints | list[int]) -> Summaries:
        """A summary from each of these edges to the next."""
        return self.summaries.joined(np.searchsorted(self.edges, edges))

    def since(self, edge: int) -> "Pieces":
        [later] = np.nonzero(self.edges >= edge)
        return Pieces(self.edges[later], self.summaries.take(later[:-1]))

    def older_half(self) -> Summaries:
        middle = self.edges[np.searchsorted(self.edges, (self.start + self.stop) // 2)]
        return self.between([self.start, middle])


def edges_between(start: int, stop: int) -> Ints:
    """Every edge that a window or a baseline can come to need.

    Each piece is a whole block of some level, except at `start`. Such blocks merge exactly, so the
    pieces do not depend on how their rows were batched.
    """
    lengths = STEP << np.arange(max(stop // STEP, 1).bit_length() + 1)
    earliest = (start + lengths - 1) // lengths * lengths  # `start`, rounded up to each length.
    latest = (stop // lengths - _LATEST_BLOCKS[:, None]) * lengths
    edges = np.unique(np.concatenate([[start], earliest, latest.ravel()]))
    return edges[(edges >= start) & (edges <= stop)]
