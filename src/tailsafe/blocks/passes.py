"""The two passes that every mean is built on: summaries, and the means of dealt groups."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tailsafe.blocks.arrays import (
    as_numbers,
    for_kernel,
    is_dask,
    refuse_first,
    require_no_infinity,
)
from tailsafe.blocks.sources import (
    Local,
    Source,
    array_source,
    sliced,
    spans,
    streamed,
    vector_source,
)
from tailsafe.blocks.threads import map_in_order
from tailsafe.core import checks, dealing
from tailsafe.core.summary import Summaries, read_only
from tailsafe.core.types import Array, Floats

_SHORT_LANE = 2**16  # Shorter lanes are summarised whole.
_SORTED_LANE = 2**12
_SAFE_FACTOR = 2.0**-64  # Sums of values this much smaller cannot overflow.


def along_axis(data: Any, name: str, axis: int | None) -> Source[Array]:
    """Blocks whose first axis is the one to average over. With no axis, the data must be 1-D."""
    if axis is None:
        return vector_source(data, name, "; pass axis= or flatten it")
    if not is_dask(data):
        return array_source(axis_first(as_numbers(data, name), axis), name)
    if axis not in (0, -data.ndim):  # A summary for each row would bring all the data home.
        raise TypeError(f"a Dask collection can be averaged only along axis 0, got axis={axis!r}")
    return array_source(data, name)


def axis_first(array: Array, axis: int) -> Array:
    axis = normalize_axis_index(checks.whole("axis", axis, -64, 64), array.ndim)
    return np.moveaxis(array, axis, 0) if axis else array


class Lanes(NamedTuple):
    """A summary for each position along the other axes, and the shape of those axes."""

    summaries: Summaries
    shape: tuple[int, ...]

    def merge(self, other: "Lanes") -> "Lanes":
        return Lanes(self.summaries.merge(other.summaries), self.shape)


def summarise(source: Source[Array], name: str, kept: int) -> Lanes:
    return source.reduce(functools.partial(_summarise_lanes, name=name, kept=kept), Lanes.merge)


def summarise_axis(data: Any, name: str, axis: int | None, kept: int) -> Lanes:
    """As `summarise`. An array with many short lanes is split by lane, so no merge is needed."""
    if axis is not None and not is_dask(data):
        data, axis = axis_first(as_numbers(data, name), axis), 0
        if data.ndim > 1 and len(data) < _SHORT_LANE:
            return _summarise_lanes(data, None, name, kept)
    return summarise(along_axis(data, name, axis), name, kept)


def _summarise_lanes(block: Array, start: int | None, name: str, kept: int) -> Lanes:
    if block.ndim == 1:
        summaries = Summaries.of(for_kernel(block), kept)
    else:
        lanes = block.reshape(len(block), math.prod(block.shape[1:])).T

        def tile(span: slice) -> Summaries:
            edges = np.arange(span.stop - span.start + 1) * len(block)
            # In a short lane most values are records at first, and NumPy's sort is the quicker way.
            values = np.sort(for_kernel(lanes[span])) if len(block) <= _SORTED_LANE else lanes[span]
            return Summaries.of(for_kernel(values).reshape(-1), kept, edges)

        summaries = Summaries.stack(list(map_in_order(tile, spans(*lanes.shape))))
    refuse_infinity(summaries, block, name, start)
    return Lanes(summaries, block.shape[1:])


def refuse_infinity(summaries: Summaries, block: Array, name: str, start: int | None = 0) -> None:
    """An infinite value always ends up among the extremes, so the data need no second look."""
    if np.isinf(summaries.extremes).any():
        require_no_infinity(for_kernel(block), name, start)


class _GroupSums(NamedTuple):
    """Each group's sum over `n` rows in all, times a `factor` that keeps it from overflowing."""

    sums: Floats
    n: int
    factor: float

    def merge(self, other: "_GroupSums") -> "_GroupSums":
        factor = min(self.factor, other.factor)
        sums = self.sums * (factor / self.factor) + other.sums * (factor / other.factor)
        return _GroupSums(sums, self.n + other.n, factor)


def group_means(source: Source[Array], name: str, n_groups: int, seed: int) -> tuple[Floats, int]:
    """The mean of each group that got a row, along the first axis, and the number of rows."""
    add_up = functools.partial(_sum_groups, name=name, n_groups=n_groups, seed=seed)
    sums, n, factor = source.positioned().reduce(add_up, _GroupSums.merge)
    sizes = dealing.group_sizes(n, n_groups, seed)
    if n < n_groups:
        sums, sizes = sums[sizes > 0], sizes[sizes > 0]
    return (sums.T / (sizes * factor)).T, n


def present_group_means(
    source: Source[Array], name: str, n_groups: int, seed: int, kept: int
) -> tuple[Floats, Summaries]:
    """Group means of a column without its missing values, and the column's summary."""
    if not isinstance(source, Local):
        summary = summarise(source, name, kept).summaries
        if not summary.missing[0]:  # Otherwise a row's group depends on all the rows before it.
            return group_means(source, name, n_groups, seed)[0], summary
    summary = Summaries.empty(kept)

    def present() -> Iterator[Array]:
        nonlocal summary
        for block in source:
            start = int(summary.n[0] + summary.missing[0])
            part = _summarise_lanes(block, start, name, kept).summaries
            summary = summary.merge(part)
            yield block[~np.isnan(block)] if part.missing[0] else block

    means, _ = group_means(streamed(present), name, n_groups, seed)
    return means, summary


def _sum_groups(block: Array, start: int | None, name: str, n_groups: int, seed: int) -> _GroupSums:
    lanes = block.reshape(len(block), math.prod(block.shape[1:]))
    by_lane = lanes.strides[0] < lanes.strides[1]
    values = read_only(for_kernel(lanes.T[:, :, None] if by_lane else lanes[None]))
    for factor in (1.0, _SAFE_FACTOR):
        sums = dealing.group_sums(values, start or 0, n_groups, seed, factor)
        if sums.min(initial=0) > -1e280 and sums.max(initial=0) < 1e280:
            break
        if not np.isfinite(block).all():
            refuse_first(block, ~np.isfinite(block), name, start)
    by_group = sums[:, :, 0].T if by_lane else sums[0]
    return _GroupSums(by_group.reshape(n_groups, *block.shape[1:]), len(block), factor)


def shuffled(data: Any, name: str, axis: int | None, seed: int) -> Source[Array]:
    """The rows in a uniformly random order, which needs them all in memory."""
    rows = np.concatenate(list(along_axis(data, name, axis)))
    return sliced(np.random.default_rng(seed).permutation(rows))
