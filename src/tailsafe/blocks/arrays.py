"""Turn lists, arrays and frame columns into arrays of numbers, or say why not."""

import numbers
import reprlib
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np

from tailsafe.core.types import Array

_KERNEL_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


def as_numbers(data: Any, name: str) -> Array:
    """An array of real numbers with NaN for missing ones. A numeric array is never copied."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, as_numbers(data.filled(0), name))
    refuse_dask(data, name)
    if isinstance(data, str | bytes | Mapping | set):
        raise TypeError(f"{name} must be an array of numbers, got {reprlib.repr(data)}")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length: {reprlib.repr(data)}") from error
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "mM":
        raise TypeError(f"{name} holds {array.dtype}; divide it by a unit of time to get numbers")
    cells = np.asarray(data, dtype=object)
    return np.fromiter((_number(cell, name) for cell in cells.flat), float).reshape(cells.shape)


def _number(cell: object, name: str) -> float:
    if isinstance(cell, float | int | Decimal | numbers.Real | np.bool_):
        try:
            return float(cell)
        except OverflowError:
            return np.inf
    if (
        cell is None
        or cell is np.ma.masked
        or cell is getattr(sys.modules.get("pandas"), "NA", None)
    ):
        return np.nan
    raise TypeError(f"{name} must hold real numbers, got {reprlib.repr(cell)}")


def as_vector(data: Any, name: str, hint: str = "") -> Array:
    """As `as_numbers`, in one dimension. A lone number is a vector of one."""
    array = as_numbers(data, name)
    if array.ndim > 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {array.shape}{hint}")
    return array.reshape(-1)


def as_finite(data: Any, name: str, ndim: int | None = None) -> Array:
    """A float64 array that is not empty and holds no NaN or infinity."""
    array = np.asarray(as_numbers(data, name), dtype=np.float64)
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), got shape {array.shape}")
    require_values(array.size, name)
    if not np.isfinite(array).all():
        refuse_first(array, ~np.isfinite(array), name)
    return array


def for_kernel(block: Array) -> Array:
    """The block in a layout and type that the compiled kernels take."""
    return np.ascontiguousarray(block, None if block.dtype in _KERNEL_TYPES else np.float64)


def require_values(count: int, name: str, missing: int = 0) -> None:
    if count == 0:
        reason = f"all {missing:,} are missing" if missing else "it is empty"
        raise ValueError(f"{name} has no values: {reason}")


def require_no_infinity(array: Array, name: str, start: int | None = 0) -> None:
    if (infinite := np.isinf(array)).any():
        refuse_first(array, infinite, name, start)


def refuse_first(array: Array, bad: Array, name: str, start: int | None = 0) -> NoReturn:
    """Raise for the first bad cell of a block that begins at row `start`, if that is known."""
    index = np.argwhere(bad)[0]
    value = array[tuple(index)]
    index[:1] += start or 0
    where = "" if start is None else f" at index {', '.join(map(str, index))}"
    problem = "a missing value (NaN)" if np.isnan(value) else f"an infinite value ({value})"
    raise ValueError(f"{name} holds {problem}{where}")


def refuse_dask(data: object, name: str) -> None:
    if is_dask(data):
        raise TypeError(
            f"{name} is a Dask collection, which cannot be used here without loading it"
        )


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")
