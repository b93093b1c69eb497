"""A first look at a design matrix: rough centres and spreads, and how many rows are tied."""

import operator
from typing import NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats
from tailsafe.summaries.design import Rows
from tailsafe.summaries.sources import Source

_BLOCK_SAMPLE = 63  # Rows enough for a rough median.
_MERGED_SAMPLE = 4 * _BLOCK_SAMPLE


class Survey(NamedTuple):
    """The number of rows that have weight, and an even sample of `[X, y]` from them."""

    n: int
    sample: Floats

    @property
    def centre(self) -> Floats:
        """Rough medians, each a value from the data, so that ties stay exact."""
        middle = (len(self.sample) - 1) // 2
        centre: Floats = np.sort(self.sample, axis=0)[middle]
        return centre

    def inverse_spreads(self) -> Floats:
        """One over each column's median distance from its centre, among values that differ.

        It is 0 for a column that is constant in the sample.
        """
        distances = np.sort(np.abs(self.sample - self.centre), axis=0)
        width = distances.shape[1]
        n_differing = np.count_nonzero(distances, axis=0)
        middles = len(distances) - 1 - n_differing // 2
        spreads = distances[middles, np.arange(width)]
        return np.asarray(np.divide(1, spreads, out=np.zeros(width), where=spreads > 0))


def take_survey(source: Source[Rows]) -> Survey:
    survey = source.reduce(lambda rows, _: _survey_block(rows), _merge)
    if survey.n == 0:
        raise InputError("X has no rows with a weight above zero")
    return survey


def _survey_block(rows: Rows) -> Survey:
    used = np.flatnonzero(rows.weights) if rows.has_weights else range(len(rows))
    step = len(used) // _BLOCK_SAMPLE + 1
    sample = rows[np.array(used[::step], np.int64)].dense()
    if len(sample.y):
        return Survey(len(used), np.column_stack([sample.X, sample.y]))
    return Survey(len(used), sample.X.astype(np.float64))


def _merge(first: Survey, second: Survey) -> Survey:
    if first.n == 0:
        return second
    if second.n == 0:
        return first
    n = first.n + second.n
    rows_per_sampled = n / _MERGED_SAMPLE

    def thinned(survey: Survey) -> Floats:
        step = round(rows_per_sampled * len(survey.sample) / survey.n)
        return survey.sample[:: max(step, 1)]

    return Survey(n, np.concatenate([thinned(first), thinned(second)]))


def count_differing(source: Source[Rows], centre: Floats, enough: int) -> int:
    """How many rows have a `y`, or with no `y` an `X`, off the centre. Exact up to `enough`."""

    def summarise(rows: Rows, _: int | None) -> int:
        count = 0
        for _, chunk in rows.chunks():
            count += int(np.count_nonzero(_differs(chunk, centre)))
            if count >= enough:
                break
        return count

    return min(source.reduce(summarise, operator.add), enough)


def _differs(rows: Rows, centre: Floats) -> Bools:
    if rows.has_target:
        differs = rows.y != centre[-1]
    else:
        differs = (centre != rows.dense().X).any(axis=1)
    if rows.has_weights:
        differs &= rows.weights > 0
    return np.asarray(differs)
