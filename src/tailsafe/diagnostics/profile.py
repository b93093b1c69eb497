"""Two passes over a column that gather what a diagnosis and a backtest need, in bounded memory."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import require_values
from tailsafe.diagnostics.row_order import RowOrder
from tailsafe.intervals.readout import Readout, read_out
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import clipping
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.columns import summarise_column
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries

_N_FARTHEST = 5  # The most rows that a diagnosis can call dominant.
_KEPT = 1024  # Extremes at each end.
_SAMPLE_SIZE = 10**6


class Rows(NamedTuple):
    """Some values, and their positions in the column."""

    positions: Ints
    values: Floats


@dataclass(frozen=True)
class Profile:
    """What is known of a column.

    Attributes:
        summary: Its counts, moments and extremes.
        sample: Its values in rising order, or a random sample of them if they are many.
        zeros: How many values are 0.
        at_maximum: How many equal the largest.
        farthest: The few rows farthest from the mean, the farthest first.
        order: Sums that depend on the order of the rows.
    """

    summary: Summaries
    sample: Floats
    zeros: int
    at_maximum: int
    farthest: Rows
    order: RowOrder

    @property
    def n(self) -> int:
        return int(self.summary.n[0])

    @property
    def missing(self) -> int:
        return int(self.summary.missing[0])

    @property
    def extremes(self) -> Floats:
        """The least and the greatest values, in rising order."""
        return self.summary.parts().extremes

    @functools.cached_property
    def default_mean(self) -> Readout:
        """What `mean` makes of the column, and of its order."""
        return read_out(self.summary, Settings())

    @property
    def differing(self) -> float:
        """How many values differ from the most common one."""
        return _differing(self.summary)


def profile_of(x: Any) -> Profile:
    if isinstance(x, Profile):
        return x
    if isinstance(x, Iterator):
        raise TypeError("x is an iterator, but this needs two passes over it; pass an array")
    source: Source[Array] = vector_source(x, "x")
    blocks = iter(source)  # Before the first pass, so that a source with no row order fails early.
    summary = summarise_column(source, "x", _KEPT)
    require_values(int(summary.n[0]), "x", int(summary.missing[0]))
    return _second_pass(blocks, summary)


def _second_pass(blocks: Iterator[Array], summary: Summaries) -> Profile:
    n = int(summary.n[0])
    mean = summary.plain_means()[0]
    extremes = summary.parts().extremes
    # Clipped at about the 1% points, so that the tests on order hold their level on heavy tails.
    n_clipped = int(min(n / 100, _differing(summary) / 4, _KEPT - 1))
    order = RowOrder(n, floor=extremes[n_clipped], ceiling=extremes[-1 - n_clipped])
    farthest = Rows(positions=np.empty(0, int), values=np.empty(0))
    rng = np.random.default_rng(0)
    samples = []
    zeros = 0
    at_maximum = 0
    start = 0
    for block in blocks:
        present = np.flatnonzero(~np.isnan(block))
        values = block[present].astype(np.float64)
        zeros += int(np.count_nonzero(values == 0))
        at_maximum += int(np.count_nonzero(values == extremes[-1]))
        if n <= _SAMPLE_SIZE:
            samples.append(values)
        else:
            samples.append(values[rng.random(len(values)) < _SAMPLE_SIZE / n])
        farthest = _farthest(farthest, Rows(start + present, values), extremes, mean)
        order.update(values)
        start += len(block)
    return Profile(
        summary=summary,
        sample=np.sort(np.concatenate(samples)),
        zeros=zeros,
        at_maximum=at_maximum,
        farthest=farthest,
        order=order,
    )


def _differing(summary: Summaries) -> float:
    return float(clipping.differing_counts(summary.arrays, 0)[0])


def _farthest(so_far: Rows, block: Rows, extremes: Floats, mean: float) -> Rows:
    """The rows of both that lie farthest from the mean."""
    count = min(_N_FARTHEST, len(extremes))
    is_outer = (block.values <= extremes[count - 1]) | (block.values >= extremes[-count])
    positions = np.concatenate((so_far.positions, block.positions[is_outer]))
    values = np.concatenate((so_far.values, block.values[is_outer]))
    half_distances = np.abs(values / 2 - mean / 2)  # Whole ones could overflow.
    chosen = np.argsort(-half_distances, kind="stable")[:_N_FARTHEST]
    return Rows(positions[chosen], values[chosen])
