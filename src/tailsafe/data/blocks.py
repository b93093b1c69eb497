"""Cut arrays and iterators into blocks of rows."""

import itertools
from collections.abc import Iterator
from typing import Any

from tailsafe.base.types import Array
from tailsafe.data.arrays import as_vector

BLOCK_CELLS = 2**21  # Long enough to hide a task's cost, and short enough to copy when needed.
_LOOSE_VALUES = 2**16  # Lone values from an iterator are gathered into batches of this many.


def spans(n_rows: int, width: int = 1, cells: int = BLOCK_CELLS) -> list[slice]:
    """Even slices of about `cells` at most, which depend on the shape and never on the threads.

    There is a power of two of them, so that they share out evenly on most machines.
    """
    count = 1
    while count * cells < n_rows * width:
        count *= 2
    count = min(count, max(n_rows, 1))
    edges = [n_rows * i // count for i in range(count + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def batches_of(items: Iterator[Any], name: str) -> Iterator[Array]:
    """At least one batch, from an iterator of lone values or of batches."""
    loose: list[Any] = []
    is_batch = False
    for item in items:
        if isinstance(item, tuple):  # Such as an index and a value, which must not be averaged.
            raise TypeError(f"{name} must yield numbers, arrays or lists, got a tuple")
        is_batch = hasattr(item, "__len__") and not isinstance(item, str | bytes)
        if not is_batch:
            loose.append(item)
        if loose and (is_batch or len(loose) == _LOOSE_VALUES):
            yield as_vector(loose, name)
            loose = []
        if is_batch:
            yield as_vector(item, name).copy()  # A reader may reuse its buffer.
    if not is_batch:
        yield as_vector(loose, name)
