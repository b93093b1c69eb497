"""Rows of a table as observations: a value, a segment, and perhaps a denominator or a weight."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.data.frames import numbers
from tailsafe.data.labels import factorize
from tailsafe.summaries.sorting import Sorting

Per: TypeAlias = Literal["row", "unit"]

# The keys of data that have no segments. Nulls, as a list would have PyArrow load pandas.
ONE_SEGMENT = pa.Table.from_arrays([pa.nulls(1)], [""])


@dataclass
class Coded:
    """Observation `i` has the labels in row `codes[i]` of `keys`."""

    codes: Array
    keys: pa.Table
    _sorting: Sorting | None = None

    def sorting(self) -> Sorting:
        # Before Python 3.12, a cached property would make the blocks' threads take turns.
        if self._sorting is None:
            self._sorting = Sorting(self.codes, len(self.keys))
        return self._sorting


class UnitCounts(NamedTuple):
    """For each segment: its rows with a value and without one, and all of its units."""

    rows: Floats
    skipped: Floats
    assigned: Floats


@dataclass(frozen=True, kw_only=True)
class Observations:
    """A block of rows, or of units. A cell is a segment together with a level of each category.

    `raw` is the metric as it came, and `value` is that times any weight.
    """

    segments: Coded
    cells: Coded
    raw: Floats
    value: Floats
    denominator: Floats | None = None
    covariates: tuple[Floats, ...] = ()
    units: UnitCounts | None = None

    def __len__(self) -> int:
        return len(self.value)

    @property
    def codes(self) -> Array:
        return self.segments.codes

    @property
    def keys(self) -> pa.Table:
        return self.segments.keys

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


def unsegmented(values: Floats) -> Observations:
    one_segment = Coded(np.zeros(len(values), np.int32), ONE_SEGMENT)
    return Observations(segments=one_segment, cells=one_segment, raw=values, value=values)


def counted_rows(weights: Floats, name: str) -> Array | None:
    """Which rows to keep, as one with no weight is no observation. None means all of them."""
    least = np.fmin.reduce(weights, initial=np.inf)
    if least < 0:
        raise InputError(f"{name} must be at least 0, got {least:g}")
    return weights != 0 if least == 0 else None


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The names of the columns that play each part, and what the mean is taken `per`.

    `covariates` hold numbers, and `categories` are the covariates that hold labels.
    """

    value: str
    by: tuple[str, ...] = ()
    denominator: str | None = None
    weights: str | None = None
    covariates: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    unit: str | None = None
    per: Per = "row"

    def __post_init__(self) -> None:
        checks.one_of("per", self.per, ("row", "unit"))
        if len(set(self.names)) < len(self.names):
            raise InputError(f"a column is named twice among {text.listed(self.names)}")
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
    def numbers(self) -> list[str]:
        optional = [name for name in (self.denominator, self.weights) if name is not None]
        return [self.value, *optional, *self.covariates]

    @property
    def cells(self) -> tuple[str, ...]:
        return (*self.by, *self.categories)

    @property
    def names(self) -> list[str]:
        units = [] if self.unit is None else [self.unit]
        return [*self.numbers, *self.cells, *units]

    @property
    def is_ratio(self) -> bool:
        """Whether the metric is one total over another."""
        is_per_row_of_units = self.unit is not None and self.per == "row"
        return is_per_row_of_units or self.denominator is not None or self.weights is not None

    @property
    def is_adjusted(self) -> bool:
        return bool(self.covariates or self.categories)

    @property
    def is_derived(self) -> bool:
        return self.is_ratio or self.is_adjusted

    def counted(self, table: pa.Table) -> pa.Table:
        """The rows that are observations."""
        if self.weights is None:
            return table
        is_counted = counted_rows(numbers(table, self.weights), f"column {self.weights!r}")
        return table if is_counted is None else table.filter(is_counted)


class RowBlock:
    """Some rows of a table. Their keys are read once, however many metrics use them."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._coded: dict[tuple[str, ...], Coded] = {}
        self._for_later_passes: dict[Columns, Observations] = {}

    def __call__(self, columns: Columns) -> Observations:
        if columns in self._for_later_passes:
            return self._for_later_passes[columns]
        value = numbers(self.table, columns.value)
        rows = Observations(
            segments=self.coded(columns.by),
            cells=self.coded(columns.cells),
            raw=value,
            value=value,
            covariates=tuple(numbers(self.table, name) for name in columns.covariates),
        )
        if columns.denominator is not None:
            rows = rows.over(numbers(self.table, columns.denominator))
        if columns.weights is not None:
            weights = numbers(self.table, columns.weights)
            rows = rows.weighted(weights, f"column {columns.weights!r}")
        if columns.is_derived:
            self._for_later_passes[columns] = rows
        return rows

    def coded(self, names: tuple[str, ...]) -> Coded:
        if names not in self._coded:
            if names:
                self._coded[names] = Coded(*factorize(self.table.select(list(map(str, names)))))
            else:
                self._coded[names] = Coded(np.zeros(len(self.table), np.int32), ONE_SEGMENT)
        return self._coded[names]
