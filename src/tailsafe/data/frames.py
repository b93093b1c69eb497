"""Columns of pandas, Polars, Arrow or Dask frames, to and from Arrow tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import as_vector, is_dask, require_no_infinity

if TYPE_CHECKING:
    import narwhals as nw


def is_dask_frame(frame: object) -> bool:
    return is_dask(frame) and hasattr(frame, "columns")


def require_columns(frame: Any, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"a column is named twice among {text.listed(names)}")
    columns = list(frame.columns) if is_dask_frame(frame) else _wrap(frame).columns
    absent = [name for name in names if name not in columns]
    if absent:
        raise InputError(
            f"frame has no column {text.listed(absent)}; it has {text.listed(columns, 100)}"
        )


def _wrap(frame: Any) -> "nw.DataFrame[Any]":
    import narwhals as nw

    wrapped = None if is_dask(frame) else nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("frame is lazy, and only Dask's can be read in parts; collect it first")
    if not isinstance(wrapped, nw.DataFrame):
        raise TypeError(
            f"frame must be a pandas, Polars, Arrow or Dask frame, got {type(frame).__name__}"
        )
    return wrapped


def to_arrow(frame: Any, names: Sequence[str]) -> pa.Table:
    """The named columns of a frame in memory."""
    wrapped = _wrap(frame)
    columns = []
    for name in names:
        try:
            columns.append(_column_to_arrow(wrapped.get_column(name)))
        except (pa.ArrowException, OverflowError) as error:
            raise TypeError(f"column {name!r} mixes values of different types: {error}") from error
    return pa.table(columns, list(map(str, names)))


def _column_to_arrow(series: "nw.Series[Any]") -> pa.Array:
    column = series.to_arrow()
    value_type = getattr(column.type, "value_type", column.type)
    if not isinstance(value_type, pa.ExtensionType):
        return column
    # These are pandas' intervals and periods.
    spellings = series.to_pandas().astype(object).map(str, na_action="ignore")
    return pa.array(spellings, pa.string(), from_pandas=True)


def numbers(table: pa.Table, name: str) -> Floats:
    """A column as floats, with NaN for the missing ones."""
    column = table[str(name)]
    if pa.types.is_boolean(column.type) or pa.types.is_integer(column.type):
        column = column.cast(pa.float64(), safe=False)
    values = np.asarray(as_vector(column, f"column {name!r}"), np.float64)
    require_no_infinity(values, f"column {name!r}", start=None)
    return values


def like(frame: Any, table: pa.Table) -> Any:
    """The table as a frame of the library that `frame` is from. Dask gives pandas."""
    import narwhals as nw

    backend: Any = nw.Implementation.PANDAS if is_dask(frame) else _wrap(frame).implementation
    return nw.from_arrow(table, backend=backend).to_native()
