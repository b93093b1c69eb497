"""Passes over rows that belong to segments, whose labels are found along the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.blocks.frames import numbers
from tailsafe.blocks.labels import check_label_count, factorize
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Array, Floats


@dataclass(frozen=True)
class Observations:
    """A block of rows, or of units. Row `i` has the labels in row `codes[i]` of `keys`.

    `skipped` counts, for each row of `keys`, missing rows that were left out in forming units.
    """

    keys: pa.Table
    codes: Array
    value: Floats
    denominator: Floats | None = None
    covariate: Floats | None = None
    skipped: Floats | None = None

    def __len__(self) -> int:
        return len(self.codes)


class Columns(NamedTuple):
    """The names of the columns that play each part."""

    value: str
    by: Sequence[str]
    denominator: str | None = None
    covariate: str | None = None
    unit: str | None = None

    @property
    def names(self) -> list[str]:
        optional = (self.denominator, self.covariate, self.unit)
        return [self.value, *self.by, *(name for name in optional if name is not None)]

    def observe(self, table: pa.Table) -> Observations:
        value = numbers(table, self.value)
        denominator, covariate = (
            None if n is None else numbers(table, n) for n in (self.denominator, self.covariate)
        )
        if denominator is not None and np.isnan(denominator).any():
            value = np.where(np.isnan(denominator), np.nan, value)
        codes, keys = self.segments(table)
        return Observations(keys, codes, value, denominator, covariate)

    def segments(self, table: pa.Table) -> tuple[Array, pa.Table]:
        if self.by:
            return factorize(table.select(list(map(str, self.by))))
        return np.zeros(len(table), np.int32), pa.table({"": [0]})


class Segments(NamedTuple):
    """Distinct keys, with a summary and a row of plain totals for each."""

    keys: pa.Table
    summaries: Summaries
    totals: Floats

    def merge(self, other: "Segments") -> "Segments":
        rows, keys = _join(self.keys, other.keys)
        check_label_count(len(keys))
        totals = np.zeros((len(keys), self.totals.shape[1]))
        totals[: len(self.totals)] = self.totals
        totals[rows] += other.totals
        return Segments(keys, self.summaries.merge(other.summaries, rows.astype(np.int64)), totals)


def summariser(
    kept: int,
    values: Callable[[Observations], Floats] = lambda block: block.value,
    totals: Callable[[Observations], Floats] = lambda block: np.empty((len(block.keys), 0)),
) -> Callable[[Observations, int | None], Segments]:
    def summarise(block: Observations, _: int | None) -> Segments:
        summaries = Summaries.of_groups(values(block), block.codes, len(block.keys), kept)
        if block.skipped is not None:
            summaries.bulks[:, -1] += block.skipped
        return Segments(block.keys, summaries, totals(block))

    return summarise


def rows_in(known: pa.Table, keys: pa.Table) -> Array:
    """The row of each of `keys` in a table of distinct keys that has them all."""
    return _join(known, keys)[0]


def _join(known: pa.Table, new: pa.Table) -> tuple[Array, pa.Table]:
    """The rows of the `new` keys, once any that are not `known` have been added at the end."""
    if len(new) == 0 or len(known) == 0:  # An empty block's types may be anything.
        return np.arange(len(new)), known if len(known) else new
    codes, keys = factorize(pa.concat_tables([known, new], promote_options="permissive"))
    return codes[len(known) :], keys
