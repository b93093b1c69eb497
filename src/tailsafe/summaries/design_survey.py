"""A first look at a design matrix: a sample of its rows, and the scales that the sample shows."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats, Ints
from tailsafe.kernels.gram import predictions_and_distances
from tailsafe.summaries.design import Matrix, Rows, shifted_sparse, squared_cells
from tailsafe.summaries.sources import Source

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # Its multiples spread evenly, and never fall into a cycle.
_SPREAD_QUANTILE = 0.75
ROUGH_SAMPLE = 64  # Rows enough for a rough median.
_FEWEST_CHUNK_ROWS = 2**14  # Enough that a chunk's call costs little, and few enough to copy.


class Scales(NamedTuple):
    """Each column's median, and one over the upper quartile of its nonzero distances from that.

    A median is a value from the data, so that ties stay exact. A constant column's inverse is 0.
    """

    centre: Floats
    inverse_spreads: Floats

    @classmethod
    def of(cls, X: Matrix) -> "Scales":
        if sparse.issparse(X):
            return _sparse_scales(sparse.csc_array(X, dtype=np.float64))
        columns = np.array(X.T, np.float64, order="C")
        columns.sort()
        centre = columns[:, (len(X) - 1) // 2].copy()
        with np.errstate(over="ignore", invalid="ignore"):
            distances = np.abs(columns - centre[:, None])
        distances.sort()
        ends = len(X) * np.arange(1, len(centre) + 1)
        counts = np.count_nonzero(distances, axis=1)
        return cls(centre, _inverse_quartiles(distances.ravel(), ends, counts))

    @np.errstate(over="ignore", invalid="ignore")
    def measure(self, rows: Rows, slopes: Floats) -> tuple[Floats, Floats]:
        """Each row's `(x - centre) @ slopes`, and its distance from the centre, from 1 up."""
        if rows.is_sparse:
            centred = shifted_sparse(rows.X, self.centre)
            return centred @ slopes, np.sqrt(1 + squared_cells(centred) @ self.inverse_spreads**2)
        predictions = np.empty(len(rows))
        squares = np.empty(len(rows))
        for offset, chunk in rows.chunks(_FEWEST_CHUNK_ROWS):
            span = slice(offset, offset + len(chunk))
            predictions[span], squares[span] = predictions_and_distances(
                chunk.dense().X, self.centre, slopes, self.inverse_spreads
            )
        squares += 1
        return predictions, np.sqrt(squares, out=squares)


def _sparse_scales(X: Matrix) -> Scales:
    centre = np.zeros(X.shape[1])
    is_half_full = 2 * np.diff(X.indptr) >= X.shape[0]  # Any other column's median is 0.
    centre[is_half_full] = Scales.of(X[:, is_half_full].toarray()).centre
    distances = abs(shifted_sparse(X, centre)).tocsc()
    distances.eliminate_zeros()
    counts = np.diff(distances.indptr)
    column_numbers = np.repeat(np.arange(len(centre)), counts)
    rising = distances.data[np.lexsort((distances.data, column_numbers))]
    return Scales(centre, _inverse_quartiles(rising, distances.indptr[1:], counts))


def _inverse_quartiles(rising: Floats, ends: Ints, counts: Ints) -> Floats:
    """For runs of `counts` rising values, each of which stops before its place in `ends`."""
    places = ends - counts + (_SPREAD_QUANTILE * (counts - 1)).astype(int)
    inverses = np.zeros(len(counts))
    inverses[counts > 0] = 1 / np.maximum(rising[places[counts > 0]], np.finfo(float).tiny)
    return inverses


@dataclass(frozen=True)
class Survey:
    """The number of rows that have weight, their total weight, and a sample of them."""

    n: int
    total_weight: float
    sample: Rows
    positions: Ints

    @property
    def is_complete(self) -> bool:
        return len(self.sample) == self.n

    @functools.cached_property
    def features(self) -> Scales:
        return Scales.of(self.sample.X)

    @functools.cached_property
    def target(self) -> Scales:
        return Scales.of(self.sample.y[:, None])

    @property
    def centre(self) -> Floats:
        """Of `[X, y]`."""
        return np.append(self.features.centre, self.target.centre)

    @functools.cached_property
    def usual_weight(self) -> float:
        if not self.sample.has_weights:
            return 1.0
        return usual_weight_of(self.sample.weights)

    def importance(self, rows: Rows) -> Floats | float:
        if not rows.has_weights:
            return 1.0
        return importance_of(rows.weights, self.usual_weight)


def usual_weight_of(weights: Floats) -> float:
    return float(np.quantile(weights, _SPREAD_QUANTILE))


def importance_of(weights: Floats, usual_weight: float) -> Floats:
    """What a row's residual counts for when it is judged.

    A small weight excuses a large residual, as a short exposure does a high rate. A large weight
    does not make an ordinary residual wild.
    """
    return np.minimum(weights / usual_weight, 1.0)


def take_survey(source: Source[Rows], size: int) -> Survey:
    """From `size` to twice as many rows, chosen by position alone, or all if there are fewer."""
    n, total_weight = source.reduce(_count_and_weight, operator.add)
    if n == 0:
        raise InputError("X has no rows with a weight above zero")
    step = max(int(n) // size, 1)
    parts = source.reduce(functools.partial(_sample_of_block, step), operator.add)
    sample = Rows.stacked([rows for rows, _ in parts])
    positions = np.concatenate([block_positions for _, block_positions in parts])
    return Survey(int(n), float(total_weight), sample, positions)


def _count_and_weight(rows: Rows, start: int | None) -> Floats:
    if not rows.has_weights:
        return np.full(2, float(len(rows)))
    total = rows.weights.sum(dtype=float)
    if not np.isfinite(total):
        rows.require_finite(start or 0)
    if rows.weights.min() < 0:
        raise InputError(f"sample_weight must be at least 0, got {rows.weights.min()}")
    return np.array([np.count_nonzero(rows.weights), total])


def _sample_of_block(step: int, rows: Rows, start: int | None) -> list[tuple[Rows, Ints]]:
    """One row from each run of `step`, at a place that varies so that no cycle is missed."""
    start = start or 0
    runs = np.arange(start // step, (start + len(rows)) // step + 1)
    places = (runs * _GOLDEN_RATIO % 1 * step).astype(np.int64)
    chosen = runs * step + places - start
    chosen = chosen[(chosen >= 0) & (chosen < len(rows))]
    if rows.has_weights:
        chosen = chosen[rows.weights[chosen] > 0]
    sample = rows if len(chosen) == len(rows) else rows[chosen]
    cells = sample.X.data if sample.is_sparse else sample.X
    if not all(np.isfinite(part).all() for part in (cells, sample.y, sample.offsets)):
        rows.require_finite(start)
    return [(sample, chosen + start)]


def count_differing(source: Source[Rows], survey: Survey, enough: int) -> int:
    """How many rows have a `y`, or with no `y` an `X`, off the centre. Exact up to `enough`."""
    scales = survey.target if survey.sample.has_target else survey.features
    count_in: Callable[[Rows], int] = functools.partial(_count_off_centre, scales.centre, enough)
    count = count_in(survey.sample)
    if count < enough and not survey.is_complete:
        count = source.reduce(lambda rows, _: count_in(rows), operator.add)
    return min(count, enough)


def _count_off_centre(centre: Floats, enough: int, rows: Rows) -> int:
    if rows.has_target:
        return _count_with_weight(rows, rows.y != centre[0])
    count = 0
    for _, chunk in rows.chunks():
        count += _count_with_weight(chunk, (centre != chunk.dense().X).any(axis=1))
        if count >= enough:
            break
    return count


def _count_with_weight(rows: Rows, flags: Bools) -> int:
    if rows.has_weights:
        flags &= rows.weights > 0
    return int(np.count_nonzero(flags))
