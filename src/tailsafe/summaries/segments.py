"""Passes over rows that belong to segments, whose labels are found along the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.frames import numbers
from tailsafe.data.labels import check_label_count, factorize
from tailsafe.summaries.summary import Summaries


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
    skipped: Ints | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def summarise(self, values: Floats, kept: int) -> Summaries:
        """A summary for each row of `keys`, of one value for each observation."""
        summaries = Summaries.of_groups(values, self.codes, len(self.keys), kept)
        if self.skipped is None:
            return summaries
        return summaries.plus_missing(self.skipped)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The names of the columns that play each part."""

    value: str
    by: Sequence[str] = ()
    denominator: str | None = None
    covariate: str | None = None
    unit: str | None = None

    @property
    def names(self) -> list[str]:
        optional = (self.denominator, self.covariate, self.unit)
        return [self.value, *self.by, *(name for name in optional if name is not None)]

    def observe(self, table: pa.Table) -> Observations:
        value = numbers(table, self.value)
        denominator = covariate = None
        if self.denominator is not None:
            denominator = numbers(table, self.denominator)
            if np.isnan(denominator).any():
                value = np.where(np.isnan(denominator), np.nan, value)
        if self.covariate is not None:
            covariate = numbers(table, self.covariate)
        codes, keys = self.segments(table)
        return Observations(keys, codes, value, denominator, covariate)

    def segments(self, table: pa.Table) -> tuple[Array, pa.Table]:
        """Each row's segment, and the segments' keys."""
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


def rows_in(known: pa.Table, keys: pa.Table) -> Array:
    """The row of each of `keys` in a table of distinct keys that has them all."""
    rows, _ = _join(known, keys)
    return rows


def _join(known: pa.Table, new: pa.Table) -> tuple[Array, pa.Table]:
    """The rows of the `new` keys, once any that are not `known` have been added at the end."""
    # An empty block's types may be anything.
    if len(known) == 0:
        return np.arange(len(new)), new
    if len(new) == 0:
        return np.arange(0), known
    codes, keys = factorize(pa.concat_tables([known, new], promote_options="permissive"))
    return codes[len(known) :], keys
