"""Rows of a table as observations: a value, a segment, and perhaps a denominator or a weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.frames import numbers
from tailsafe.data.labels import factorize

Per: TypeAlias = Literal["row", "unit"]

# The keys of data that have no segments. Nulls, as a list would have PyArrow load pandas.
ONE_SEGMENT = pa.Table.from_arrays([pa.nulls(1)], [""])


@dataclass(frozen=True, kw_only=True)
class Observations:
    """A block of rows, or of units. Observation `i` has the labels in row `codes[i]` of `keys`.

    `raw` is the metric as it came, and `value` is that times any weight. For units, `skipped` and
    `n_rows` count, for each row of `keys`, their rows without a value and with one.
    """

    keys: pa.Table
    codes: Array
    raw: Floats
    value: Floats
    denominator: Floats | None = None
    covariate: Floats | None = None
    skipped: Ints | None = None
    n_rows: Ints | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def over(self, denominator: Floats) -> "Observations":
        """With a denominator. A row that lacks it is missing."""
        is_lacking = np.isnan(denominator)
        if not is_lacking.any():
            return replace(self, denominator=denominator)
        value = np.where(is_lacking, np.nan, self.value)
        raw = np.where(is_lacking, np.nan, self.raw)
        return replace(self, raw=raw, value=value, denominator=denominator)

    def weighted(self, weights: Floats, name: str) -> "Observations":
        """With the value and the denominator both times a weight, which must be above 0."""
        try:
            with np.errstate(over="raise"):
                value = self.value * weights
                denominator = weights if self.denominator is None else self.denominator * weights
        except FloatingPointError as error:
            raise InputError(f"the values times {name} are too large for a float") from error
        return replace(self, value=value).over(denominator)


def counted_rows(weights: Floats, name: str) -> Array | None:
    """Which rows to keep, as one with no weight is no observation. None means all of them."""
    least = np.fmin.reduce(weights, initial=np.inf)
    if least < 0:
        raise InputError(f"{name} must be at least 0, got {least:g}")
    return weights != 0 if least == 0 else None


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The names of the columns that play each part, and what the mean is taken `per`."""

    value: str
    by: Sequence[str] = ()
    denominator: str | None = None
    weights: str | None = None
    covariate: str | None = None
    unit: str | None = None
    per: Per = "row"

    def __post_init__(self) -> None:
        checks.one_of("per", self.per, ("row", "unit"))
        if self.per == "row":
            return
        if self.unit is None:
            raise InputError("per='unit' needs unit, the column that names each row's unit")
        for option in ("denominator", "weights"):
            if getattr(self, option) is not None:
                raise InputError(
                    f"per='unit' cannot be used with {option}: it divides by the number of units"
                )

    @property
    def names(self) -> list[str]:
        optional = (self.denominator, self.weights, self.covariate, self.unit)
        return [self.value, *self.by, *(name for name in optional if name is not None)]

    @property
    def is_ratio(self) -> bool:
        """Whether the metric is one total over another."""
        is_per_row_of_units = self.unit is not None and self.per == "row"
        return is_per_row_of_units or self.denominator is not None or self.weights is not None

    def counted(self, table: pa.Table) -> pa.Table:
        """The rows that are observations."""
        if self.weights is None:
            return table
        is_counted = counted_rows(numbers(table, self.weights), f"column {self.weights!r}")
        return table if is_counted is None else table.filter(is_counted)

    def observe(self, table: pa.Table) -> Observations:
        value = numbers(table, self.value)
        codes, keys = self.segments(table)
        covariate = None if self.covariate is None else numbers(table, self.covariate)
        rows = Observations(keys=keys, codes=codes, raw=value, value=value, covariate=covariate)
        if self.denominator is not None:
            rows = rows.over(numbers(table, self.denominator))
        if self.weights is not None:
            rows = rows.weighted(numbers(table, self.weights), f"column {self.weights!r}")
        return rows

    def segments(self, table: pa.Table) -> tuple[Array, pa.Table]:
        """Each row's segment, and the segments' keys."""
        if self.by:
            return factorize(table.select(list(map(str, self.by))))
        return np.zeros(len(table), np.int32), ONE_SEGMENT
