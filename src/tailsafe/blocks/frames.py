"""Columns of pandas, Polars, Arrow or Dask frames, as a source of Arrow tables."""

import functools
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from tailsafe.blocks.arrays import as_vector, is_dask, require_no_infinity
from tailsafe.blocks.sources import Local, Source, spans
from tailsafe.core import text
from tailsafe.core.types import Floats

_BLOCK_ROWS = 2**23  # Large, so that each of 1,000 groups has many more rows than extremes.


def table_source(frame: Any, names: Sequence[str], unit: str | None = None) -> Source[pa.Table]:
    """The named columns. On a cluster, all rows of one `unit` are brought into one block."""
    if isinstance(frame, Source):
        return frame
    if len(set(names)) < len(names):
        raise ValueError(f"a column is named twice among {text.listed(names)}")
    is_cluster = is_dask(frame) and hasattr(frame, "columns")
    columns = list(frame.columns) if is_cluster else _wrap(frame).columns
    if absent := [name for name in names if name not in columns]:
        raise ValueError(
            f"frame has no column {text.listed(absent)}; it has {text.listed(columns, 100)}"
        )
    if is_cluster:
        from tailsafe.blocks.cluster import partitioned

        chosen = frame[list(names)] if unit is None else frame[list(names)].shuffle(unit)
        return partitioned(chosen).map(functools.partial(_to_arrow, names=names))
    table = _to_arrow(frame, names)
    return Local(lambda: [(table[s], s.start) for s in spans(len(table), cells=_BLOCK_ROWS)])


def _wrap(frame: Any) -> Any:
    wrapped = None if is_dask(frame) else nw.from_native(frame, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("frame is lazy, and only Dask's can be read in parts; collect it first")
    if not isinstance(wrapped, nw.DataFrame):
        raise TypeError(
            f"frame must be a pandas, Polars, Arrow or Dask frame, got {type(frame).__name__}"
        )
    return wrapped


def _to_arrow(frame: Any, names: Sequence[str]) -> pa.Table:
    wrapped, columns = _wrap(frame), []
    for name in names:
        try:
            column = wrapped.get_column(name).to_arrow()
            if isinstance(getattr(column.type, "value_type", column.type), pa.ExtensionType):
                native = wrapped.get_column(name).to_pandas()  # Its intervals and periods.
                column = pa.array(
                    native.astype(object).map(str, na_action="ignore"),
                    pa.string(),
                    from_pandas=True,
                )
            columns.append(column)
        except (pa.ArrowException, OverflowError) as error:
            raise TypeError(f"column {name!r} mixes values of different types: {error}") from error
    return pa.table(columns, list(map(str, names)))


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
    if isinstance(frame, Source):
        return table
    backend = nw.Implementation.PANDAS if is_dask(frame) else _wrap(frame).implementation
    return nw.from_arrow(table, backend=backend).to_native()  # type: ignore[arg-type]
