"""A user's lazy frame, under plain names and types, and the summing of its columns."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.summaries.engines.adapters import engine_for
from tailsafe.summaries.observations import ONE_SEGMENT, Columns

Query: TypeAlias = nw.LazyFrame[Any]

MOST_SEGMENTS = 100_000
UNIT = "unit"
_NO_KEY = "no_key"  # A constant, to group and join by where there are no segments.


class Table:
    """Numbers are floats, with null for NaN. `failures` says which columns cannot be numbers."""

    def __init__(self, frame: Query, metrics: list[Columns]) -> None:
        self.engine = engine_for(frame)
        self.schema = frame.collect_schema()
        self.failures: dict[str, TypeError] = {}
        numbers = dict.fromkeys(name for metric in metrics for name in metric.numbers)
        for name in numbers:
            if not (self.schema[name].is_numeric() or self.schema[name] == nw.Boolean):
                complaint = f"column {name!r} must hold real numbers, got {self.schema[name]}"
                self.failures[name] = TypeError(complaint)
        usable = [name for name in numbers if name not in self.failures]
        keys = dict.fromkeys(name for metric in metrics for name in metric.cells)
        self.numbers = {name: f"x{i}" for i, name in enumerate(usable)}
        self._keys = {name: f"k{i}" for i, name in enumerate(keys)}
        self.unit = metrics[0].unit

        labels = {alias: name for name, alias in self._keys.items()}
        if self.unit is not None:
            labels[UNIT] = self.unit
        sources = labels | {alias: name for name, alias in self.numbers.items()}
        positions = {alias: self.schema.names().index(name) for alias, name in sources.items()}
        # A query needs a column, even if none is usable.
        renamed: Query = nw.from_native(self.engine.renamed(positions or {"any": 0}))
        typed = renamed.with_columns(
            *(_as_label(alias, self.schema[name]) for alias, name in labels.items()),
            *(_as_number(alias, self.schema[name]) for name, alias in self.numbers.items()),
            nw.lit(0, nw.Int32).alias(_NO_KEY),
        )
        # Each segment has a checksum of its own, so its keys need not be hashed.
        categories = [self._keys[name] for metric in metrics for name in metric.categories]
        hashed = [*self.numbers.values(), *dict.fromkeys(categories)]
        if self.unit is not None:
            hashed.append(UNIT)
        sealed = self.engine.sealed(typed.to_native(), hashed or [_NO_KEY])
        self.rows: Query = nw.from_native(sealed)
        weights = metrics[0].weights
        if weights in self.numbers:  # A row with no weight is no observation.
            self.rows = self.rows.filter(self.number(weights).fill_null(1.0) != 0)

    def number(self, name: str) -> nw.Expr:
        return nw.col(self.numbers[name])

    def aliases(self, keys: Sequence[str]) -> list[str]:
        return [self._keys[name] for name in keys if name in self._keys] or [_NO_KEY]

    def keys_in(self, result: pa.Table, keys: Sequence[str]) -> pa.Table:
        """The key columns of a result, under the user's names."""
        if not keys:
            return pa.table([pa.nulls(len(result))], ONE_SEGMENT.column_names)
        return result.select(self.aliases(keys)).rename_columns(list(keys))

    def collect(self, query: Query, most_rows: int = MOST_SEGMENTS) -> pa.Table:
        result = self.engine.collect(query.head(most_rows + 1))
        if len(result) > most_rows:
            raise InputError(
                f"a lazy frame may have at most {MOST_SEGMENTS:,} segments; use coarser keys, "
                "or collect the frame first"
            )
        return result


def _as_number(alias: str, dtype: nw.dtypes.DType) -> nw.Expr:
    if dtype == nw.Boolean:
        return nw.col(alias).cast(nw.Int32).cast(nw.Float64)
    floats = nw.col(alias).cast(nw.Float64)
    return floats if dtype.is_integer() else nw.when(~floats.is_nan()).then(floats).alias(alias)


def _as_label(alias: str, dtype: nw.dtypes.DType) -> nw.Expr:
    """In a type that can come back to the engine as a constant."""
    if dtype.is_float():
        return _as_number(alias, dtype)
    if dtype.is_numeric() or dtype in (
        nw.String,
        nw.Boolean,
        nw.Date,
        nw.Datetime,
        nw.Time,
        nw.Duration,
        nw.Binary,
    ):
        return nw.col(alias)
    return nw.col(alias).cast(nw.String)


def ones(condition: nw.Expr) -> nw.Expr:
    """To sum as a count: 1 where it holds, 0 where it fails, and null where it is null."""
    return condition.cast(nw.Int32).cast(nw.Float64)


def summed(query: Query, keys: Iterable[str], terms: dict[str, nw.Expr], *others: nw.Expr) -> Query:
    """The sum of each term for each group, beside any `others`, which are aggregates."""
    sums = [nw.col(name).sum() for name in terms]
    return query.with_columns(**terms).group_by(list(keys)).agg(*sums, *others)


def floats(result: pa.Table, name: str) -> Floats:
    """A column of a result, with NaN for null."""
    return np.array(result[name].cast(pa.float64(), safe=False).to_numpy(), np.float64)


def totals_by(codes: Array, n_codes: int, result: pa.Table, name: str) -> Floats:
    """The sum of a result's column for each code."""
    return np.bincount(codes, floats(result, name), n_codes).astype(np.float64)
