"""Columns of frames in memory, on Dask or in an engine, to and from Arrow tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import (
    IN_ENGINE,
    as_booleans,
    as_vector,
    is_dask,
    is_in_engine,
    require_no_infinity,
)
from tailsafe.data.labels import few_texts

if TYPE_CHECKING:
    import narwhals as nw

# The metadata of a column of floats that a file held as true and false.
WAS_BOOLEAN = {b"was": b"boolean"}
_WORTH_CODING = 100_000  # Rows.


def is_dask_frame(frame: object) -> bool:
    return is_dask(frame) and hasattr(frame, "columns")


def in_engine(frame: Any) -> "nw.LazyFrame[Any] | None":
    """The frame, if its rows are in an engine that takes queries."""
    import narwhals as nw

    if not is_in_engine(frame):
        return None
    wrapped = nw.from_native(frame, pass_through=True)
    return wrapped if isinstance(wrapped, nw.LazyFrame) else None


def _described(frame: Any) -> "nw.DataFrame[Any] | nw.LazyFrame[Any]":
    """Something with the frame's columns and types, which has cost no reading of rows."""
    if is_dask_frame(frame):
        return _wrap(frame._meta)
    lazy = in_engine(frame)
    return _wrap(frame) if lazy is None else lazy


def require_columns(frame: Any, names: Sequence[str]) -> None:
    _require_among(names, _described(frame).columns)


def _require_among(names: Sequence[str], columns: list[str]) -> None:
    absent = [name for name in names if name not in columns]
    if absent:
        raise InputError(
            f"frame has no column {text.listed(absent)}; it has {text.listed(columns, 100)}"
        )


def require_readable(frame: Any, names: Sequence[str]) -> None:
    """The columns are there, and none of them mixes types."""
    require_columns(frame, names)
    if not (is_dask(frame) or is_in_engine(frame)):
        import narwhals as nw

        schema = _wrap(frame).schema
        to_arrow(frame, [name for name in names if schema[name] in (nw.Object, nw.String)])


def label_columns(frame: Any, names: Sequence[str]) -> list[str]:
    """Those of the named columns that hold text or categories."""
    import narwhals as nw

    require_columns(frame, names)
    if not names:
        return []
    schema = _described(frame).collect_schema()
    return [name for name in names if schema[name] in (nw.String, nw.Categorical, nw.Enum)]


def _wrap(frame: Any) -> "nw.DataFrame[Any]":
    import narwhals as nw

    wrapped = None if is_dask(frame) else nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"frame {IN_ENGINE}")
    if not isinstance(wrapped, nw.DataFrame):
        raise TypeError(
            f"frame must be a pandas, Polars, Arrow or Dask frame, got {type(frame).__name__}"
        )
    return wrapped


def to_arrow(frame: Any, names: Sequence[str], keys: Sequence[str] = ()) -> pa.Table:
    """The named columns of a frame in memory. Those that are `keys` may become dictionaries."""
    wrapped = _wrap(frame)
    _require_among(names, wrapped.columns)
    columns = []
    for name in names:
        series = wrapped.get_column(name)
        coded = None
        if name in keys and wrapped.implementation.is_polars() and len(series) >= _WORTH_CODING:
            coded = few_texts(pa.chunked_array(series))
        try:
            columns.append(series.to_arrow() if coded is None else coded)
        except (pa.ArrowException, OverflowError) as error:
            raise TypeError(f"column {name!r} mixes values of different types: {error}") from error
    return pa.table(columns, list(map(str, names)))


def numbers(table: pa.Table, name: str) -> Floats:
    """A column as floats, with NaN for the missing ones."""
    values = as_vector(table[str(name)], f"column {name!r}")
    if values.dtype.kind == "b" or table.field(str(name)).metadata == WAS_BOOLEAN:
        return as_booleans(values)
    if values.dtype != np.float64:
        values = values.astype(np.float64)
    require_no_infinity(values, f"column {name!r}", start=None)
    return values


def from_rows(rows: list[dict[str, object]], backend: str, last: str) -> Any:
    """A frame of that library, with nulls where a row lacks a column, and one column `last`."""
    import narwhals as nw

    names = dict.fromkeys(name for row in rows for name in row if name != last)
    columns = {name: [row.get(name) for row in rows] for name in (*names, last)}
    library: Any = nw.Implementation.from_string(backend)
    return nw.from_dict(columns, backend=library).to_native()


def sorted_by_keys(table: pa.Table, keys: list[str]) -> pa.Table:
    """Sorted by these columns, with nulls last. Ordered categories go in their own order."""
    sortable = pa.table({key: _sortable(table[key].combine_chunks()) for key in keys})
    return table.take(pc.sort_indices(sortable, [(key, "ascending") for key in keys]))


def _sortable(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        if column.type.ordered:
            return column.indices
        column = column.dictionary.take(column.indices)
    return getattr(column, "storage", column)


def like(frame: Any, table: pa.Table, keys: Sequence[Any]) -> Any:
    """The table as a frame of the library that `frame` is from.

    A lazy Polars frame gives Polars, and any other lazy one gives pandas. The columns that are
    named in `keys` get back the types that they have in `frame`.
    """
    import narwhals as nw

    lazy = in_engine(frame)
    if lazy is not None and lazy.implementation.is_polars():
        result = like(frame.clear().collect(), table, keys)
        return result.sort(keys, nulls_last=True) if keys else result
    if lazy is not None:
        return table.to_pandas(integer_object_nulls=True)
    if is_dask(frame) or nw.dependencies.is_pandas_dataframe(frame):
        return _as_pandas(table, {str(key): frame[key].dtype for key in keys})
    wrapped = _wrap(frame)
    backend: Any = wrapped.implementation
    native = nw.from_arrow(table, backend=backend).to_native()
    if wrapped.implementation.is_polars():
        return native.cast({key: frame.schema[key] for key in keys})
    return native


def _as_pandas(table: pa.Table, key_types: dict[str, Any]) -> Any:
    import pandas

    columns = {name: _pandas_keys(table[name], dtype) for name, dtype in key_types.items()}
    others = table.drop_columns(list(key_types))
    for name, column in zip(others.column_names, others.columns, strict=True):
        is_text = pa.types.is_string(column.type)
        columns[name] = column.to_pandas().array if is_text else column.to_numpy()
    return pandas.DataFrame(columns)


def _pandas_keys(column: pa.ChunkedArray, dtype: Any) -> Any:
    import pandas

    if isinstance(dtype, pandas.CategoricalDtype):
        labels = column.combine_chunks()
        categories = _pandas_keys(pa.chunked_array([labels.dictionary]), dtype.categories.dtype)
        codes = labels.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return pandas.Categorical.from_codes(codes, categories, ordered=dtype.ordered)
    if hasattr(dtype, "__from_arrow__"):
        return dtype.__from_arrow__(column)
    return column.to_pandas(integer_object_nulls=True).array
