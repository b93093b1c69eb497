"""Take rows from whatever holds them, keeping its type."""

import itertools
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

from tailsafe.base.errors import InputError
from tailsafe.base.types import Ints
from tailsafe.data.arrays import refuse_lazy


def row_count(parts: tuple[Any, ...], name: str) -> int:
    """The number of rows, which all the parts must share."""
    for part in parts:
        refuse_lazy(part, name)
        if isinstance(part, str | Mapping) or not hasattr(part, "__len__"):
            raise TypeError(
                f"{name} must be arrays, lists or frames in memory, got {type(part).__name__}"
            )
    counts = [_length(part) for part in parts]
    if len(set(counts)) != 1:
        raise InputError(f"the parts of {name} must have equally many rows, got {counts}")
    return int(counts[0])


def _length(part: Any) -> int:
    if getattr(part, "shape", None):  # A sparse matrix refuses `len`.
        return int(part.shape[0])
    return len(part)


def require_same_order(parts: tuple[Any, ...], name: str) -> None:
    """Refuse pandas parts that list the same rows in different orders: rows pair by position."""
    indexes = [
        part.index
        for part in parts
        if is_pandas_like_dataframe(part) or is_pandas_like_series(part)
    ]
    for first, second in itertools.combinations(indexes, 2):
        if not first.equals(second) and set(first) == set(second):
            raise InputError(
                f"the parts of {name} have the same index labels in different orders; "
                "align them, as with y.loc[X.index], or pass arrays to pair rows by position"
            )


def take_rows(data: Any, rows: Ints) -> Any:
    """The rows at these positions."""
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows]
    if isinstance(data, np.ndarray):
        # `take` is the quicker, but first copies the whole of an array in any other layout.
        return data.take(rows, axis=0) if data.flags.c_contiguous else data[rows]
    if hasattr(data, "tocsr"):  # A sparse matrix, perhaps in a format that cannot be indexed.
        return data.tocsr()[rows]
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if frame is not data:
        return frame[rows].to_native()
    if hasattr(data, "shape"):
        return data[rows]
    return data.take(rows)  # An Arrow array.
