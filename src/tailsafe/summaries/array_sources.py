"""Choose the source for an array that a user passed: memory, an iterator, or Dask."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tailsafe.base.types import Array
from tailsafe.data.arrays import as_numbers, as_vector, axis_first, is_dask
from tailsafe.data.blocks import batches_of
from tailsafe.summaries.sources import Source, sliced, streamed


def vector_source(data: Any, name: str, hint: str = "") -> Source[Array]:
    """One column of numbers from an array, an iterator of values or batches, or Dask."""
    if isinstance(data, Iterator):
        return streamed(lambda: batches_of(data, name))
    if isinstance(data, Source) or is_dask(data):
        return array_source(data, name).map(functools.partial(as_vector, name=name, hint=hint))
    return sliced(as_vector(data, name, hint))


def array_source(data: Any, name: str) -> Source[Array]:
    """Rows of numbers, in blocks along the first axis."""
    if isinstance(data, Source):
        return data
    if is_dask(data):
        from tailsafe.summaries.cluster import partitioned

        return partitioned(data).map(functools.partial(as_numbers, name=name))
    return sliced(np.atleast_1d(as_numbers(data, name)))


def along_axis(data: Any, name: str, axis: int | None) -> Source[Array]:
    """Blocks whose first axis is the one to average over. With no axis, the data must be 1-D."""
    if axis is None:
        return vector_source(data, name, "; pass axis= or flatten it")
    if not is_dask(data):
        return array_source(axis_first(as_numbers(data, name), axis), name)
    if axis not in (0, -data.ndim):  # A summary for each row would bring all the data home.
        raise TypeError(f"a Dask collection can be averaged only along axis 0, got axis={axis!r}")
    return array_source(data, name)


def shuffled(source: Source[Array], seed: int) -> Source[Array]:
    """The rows in a uniformly random order, which needs them all in memory."""
    rows = np.concatenate(list(source))
    return sliced(np.random.default_rng(seed).permutation(rows))
