"""Take rows from whatever holds them, keeping its type."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw

from tailsafe.base.errors import InputError
from tailsafe.base.types import Ints
from tailsafe.data.arrays import refuse_dask


def row_count(parts: tuple[Any, ...], name: str) -> int:
    """The number of rows, which all the parts must share."""
    for part in parts:
        refuse_dask(part, name)
        if isinstance(part, str | Mapping) or not hasattr(part, "__len__"):
            raise TypeError(
                f"{name} must be arrays, lists or frames in memory, got {type(part).__name__}"
            )
    counts = [part.shape[0] if getattr(part, "shape", None) else len(part) for part in parts]
    if len(set(counts)) != 1:
        raise InputError(f"the parts of {name} must have equally many rows, got {counts}")
    return int(counts[0])


def take_rows(data: Any, rows: Ints) -> Any:
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows]
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows]
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if frame is not data:
        return frame[rows].to_native()
    return data[rows] if hasattr(data, "shape") else data.take(rows)
