"""Turn lists, arrays and frame columns into arrays of numbers, or say why not."""

import numbers
import reprlib
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array

IN_ENGINE = (
    "is lazy. Only mean_by, compare_by, scorecard and plan run in its engine, given the frame and "
    "a column's name; for anything else, collect it first"
)
_ENGINES = ("duckdb", "_duckdb", "ibis", "pyspark")
_NUMERIC_KINDS = "fiub"  # Floats, signed and unsigned integers, and booleans.
_TIME_KINDS = "mM"
_KERNEL_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
_MOST_DIMENSIONS = 64  # NumPy's limit.
# Booleans that have missing values become floats, and this marks where they came from.
_BOOLEANS_WITH_GAPS = np.dtype(np.float64, metadata={"boolean": True})


def as_numbers(data: Any, name: str) -> Array:
    """An array of real numbers with NaN for missing ones. A numeric array is never copied."""
    if type(data) is np.ndarray and data.dtype.kind in _NUMERIC_KINDS:
        return data
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):
        values = as_numbers(data.filled(0), name)
        return with_gaps(values, np.ma.getmaskarray(data))
    refuse_lazy(data, name)
    if type(data).__module__.startswith("pyarrow") and hasattr(data, "cast"):
        return _from_arrow(data, name)
    if isinstance(data, str | bytes | Mapping | set):
        raise TypeError(f"{name} must be an array of numbers, got {reprlib.repr(data)}")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal length: {reprlib.repr(data)}") from error
    if array.dtype.kind in _NUMERIC_KINDS:
        return array
    if array.dtype.kind in _TIME_KINDS:
        raise TypeError(f"{name} holds {array.dtype}; divide it by a unit of time to get numbers")
    cells = np.asarray(data, dtype=object)
    converted = np.fromiter((_number(cell, name) for cell in cells.flat), float)
    if all(isinstance(cell, bool | np.bool_) for cell in cells.flat[~np.isnan(converted)]):
        converted = as_booleans(converted)
    return converted.reshape(cells.shape)


def with_gaps(values: Array, is_missing: Array) -> Array:
    """The values as floats, with NaN in place of the missing ones."""
    floats = np.where(is_missing, np.nan, values)
    return as_booleans(floats) if is_boolean(values) else floats


def as_booleans(values: Array) -> Array:
    """The values as floats that still count as boolean."""
    return np.asarray(values, np.float64).view(_BOOLEANS_WITH_GAPS)


def is_boolean(values: Array) -> bool:
    """Whether the values came as true and false."""
    return values.dtype.kind == "b" or values.dtype.metadata == _BOOLEANS_WITH_GAPS.metadata


def concatenated(vectors: list[Array]) -> Array:
    """The vectors end to end, as floats, which count as boolean if they all do."""
    floats = np.concatenate([np.empty(0), *vectors], dtype=np.float64)
    return as_booleans(floats) if all(map(is_boolean, vectors)) else floats


def _from_arrow(data: Any, name: str) -> Array:
    """Arrow's own conversion fills the nulls of a dictionary, and is slow on those of booleans."""
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.RecordBatch):
        return np.column_stack([_from_arrow(column, name) for column in data.columns])
    if isinstance(data, pa.Scalar):
        return as_numbers(data.as_py(), name)
    if pa.types.is_dictionary(data.type):
        data = data.cast(data.type.value_type)
    if pa.types.is_boolean(data.type) and data.null_count:
        return with_gaps(np.asarray(data.fill_null(False)), np.asarray(data.is_null()))
    return as_numbers(np.asarray(data), name)


def _number(cell: object, name: str) -> float:
    if isinstance(cell, float | int | Decimal | numbers.Real | np.bool_):
        try:
            return float(cell)
        except OverflowError:
            return np.inf
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    if cell is None or cell is pandas_missing or cell is np.ma.masked:
        return np.nan
    raise TypeError(f"{name} must hold real numbers, got {reprlib.repr(cell)}")


def as_vector(data: Any, name: str, hint: str = "") -> Array:
    """As `as_numbers`, in one dimension. A lone number is a vector of one."""
    array = as_numbers(data, name)
    if array.ndim > 1:
        raise InputError(f"{name} must be one-dimensional, got shape {array.shape}{hint}")
    return array.reshape(-1)


def as_finite(data: Any, name: str, ndim: int | None = None) -> Array:
    """A float64 array that is not empty and holds no NaN or infinity."""
    array = np.asarray(as_numbers(data, name), dtype=np.float64)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must have {ndim} dimension(s), got shape {array.shape}")
    require_values(array.size, name)
    require_finite(array, name)
    return array


def axis_first(array: Array, axis: int) -> Array:
    """A view of the array with this axis moved to the front."""
    axis = checks.whole("axis", axis, -_MOST_DIMENSIONS, _MOST_DIMENSIONS)
    axis = normalize_axis_index(axis, array.ndim)
    if axis == 0:
        return array
    return np.moveaxis(array, axis, 0)


def for_kernel(block: Array) -> Array:
    """The block in a layout and type that the kernels take."""
    if block.dtype in _KERNEL_TYPES:
        return np.ascontiguousarray(block)
    return np.ascontiguousarray(block, np.float64)


def require_values(count: int, name: str, missing: int = 0) -> None:
    if count == 0:
        reason = f"all {missing:,} are missing" if missing else "it is empty"
        raise InputError(f"{name} has no values: {reason}")


def require_finite(array: Array, name: str, start: int | None = 0) -> None:
    is_finite = np.isfinite(array)
    if not is_finite.all():
        _refuse_first(array, ~is_finite, name, start)


def require_no_infinity(array: Array, name: str, start: int | None = 0) -> None:
    is_infinite = np.isinf(array)
    if is_infinite.any():
        _refuse_first(array, is_infinite, name, start)


def _refuse_first(array: Array, is_bad: Array, name: str, start: int | None) -> NoReturn:
    """Raise for the first bad cell of a block that begins at row `start`, if that is known."""
    index = np.argwhere(is_bad)[0]
    value = array[tuple(index)]
    problem = "a missing value (NaN)" if np.isnan(value) else f"an infinite value ({value})"
    if start is None:
        raise InputError(f"{name} holds {problem}")
    index[:1] += start
    raise InputError(f"{name} holds {problem} at index {', '.join(map(str, index))}")


def is_in_engine(data: object) -> bool:
    """Whether it is a query or a part of one, which would load its rows if asked for an array."""
    library = type(data).__module__.partition(".")[0]
    return library in _ENGINES or type(data).__name__ == "LazyFrame"


def refuse_lazy(data: object, name: str) -> None:
    if is_in_engine(data):
        raise TypeError(f"{name} {IN_ENGINE}")
    if is_dask(data):
        raise TypeError(
            f"{name} is a Dask collection, which cannot be used here without loading it"
        )


def is_dask(data: object) -> bool:
    """Whether the data are a Dask collection, or an xarray that holds one."""
    kind = type(data)
    if not hasattr(kind, "__dask_graph__"):
        return False
    return hasattr(kind, "to_delayed") or getattr(data, "chunks", None) is not None
