"""Two passes over a column that gather what a diagnosis and a backtest need, in bounded memory."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import require_values
from tailsafe.kernels import clipping
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.columns import summarise_column
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries

STRETCHES = 10  # The rows are cut into this many consecutive parts, to look for drift.
MOST_DOMINANT = 5
_KEPT = 1024
_SAMPLE = 10**6


@dataclass
class Profile:
    """Counts and sums over a column. Those on order use clipped values, scaled to [-1, 1]."""

    summary: Summaries
    sample: Floats
    zeros: int
    at_maximum: int
    rises: int
    falls: int
    far_positions: Ints
    far_values: Floats
    stretch_sums: Floats
    stretch_counts: Floats
    squares: float
    lag_products: float

    @property
    def n(self) -> int:
        return int(self.summary.n[0])

    @property
    def extremes(self) -> Floats:
        return self.summary.parts().extremes

    @property
    def differing(self) -> float:
        return float(clipping.differing_counts(self.summary.arrays, 0)[0])


def profile(x: Any) -> Profile:
    if isinstance(x, Profile):
        return x
    if isinstance(x, Iterator):
        raise TypeError("x is an iterator, but this needs two passes over it; pass an array")
    source: Source[Array] = vector_source(x, "x")
    blocks = iter(source)
    summary = summarise_column(source, "x", _KEPT)
    require_values(int(summary.n[0]), "x", int(summary.missing[0]))
    empty = np.empty(0)
    found = Profile(
        summary,
        empty,
        0,
        0,
        0,
        0,
        empty.astype(int),
        empty,
        np.zeros(STRETCHES),
        np.zeros(STRETCHES),
        0.0,
        0.0,
    )
    # Clipped at about the 1% points, so that the tests on order hold their level on heavy tails.
    depth = int(min(found.n / 100, found.differing / 4, _KEPT - 1))
    floor, ceiling, centre = (
        found.extremes[depth],
        found.extremes[-1 - depth],
        summary.plain_means()[0],
    )
    standardise = functools.partial(_standardised, floor=floor, ceiling=ceiling)
    rng, samples, start, seen, last = np.random.default_rng(0), [], 0, 0, empty
    for block in blocks:
        present = np.flatnonzero(~np.isnan(block))
        values = block[present].astype(np.float64)
        found.zeros += int(np.count_nonzero(values == 0))
        found.at_maximum += int(np.count_nonzero(values == found.extremes[-1]))
        samples.append(
            values if found.n <= _SAMPLE else values[rng.random(len(values)) < _SAMPLE / found.n]
        )
        _keep_farthest(found, present + start, values, centre)
        chain, unit = np.concatenate((last, values)), standardise(values)
        found.rises += int(np.count_nonzero(chain[1:] > chain[:-1]))
        found.falls += int(np.count_nonzero(chain[1:] < chain[:-1]))
        linked = np.concatenate((standardise(last), unit))
        found.lag_products += float(linked[1:] @ linked[:-1])
        found.squares += float(unit @ unit)
        stretches = np.arange(seen, seen + len(values)) * STRETCHES // found.n
        found.stretch_sums += np.bincount(stretches, unit, STRETCHES)
        found.stretch_counts += np.bincount(stretches, minlength=STRETCHES)
        start, seen, last = start + len(block), seen + len(values), chain[-1:]
    found.sample = np.sort(np.concatenate(samples))
    return found


def _standardised(values: Floats, floor: float, ceiling: float) -> Floats:
    half_range = ceiling / 2 - floor / 2
    return np.asarray((values.clip(floor, ceiling) - (floor + half_range)) / (half_range or 1.0))


def _keep_farthest(found: Profile, positions: Ints, values: Floats, centre: float) -> None:
    extremes = found.extremes
    depth = min(MOST_DOMINANT, len(extremes)) - 1
    outer = (values <= extremes[depth]) | (values >= extremes[-1 - depth])
    positions = np.concatenate((found.far_positions, positions[outer]))
    values = np.concatenate((found.far_values, values[outer]))
    order = np.argsort(-np.abs(values / 2 - centre / 2), kind="stable")[:MOST_DOMINANT]
    found.far_positions, found.far_values = positions[order], values[order]
