"""The pass behind a median of means: deal the rows into groups, and average each group."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.data.arrays import for_kernel, require_finite
from tailsafe.kernels import dealing
from tailsafe.kernels.jit import read_only
from tailsafe.summaries.columns import extended, summarise_column
from tailsafe.summaries.sources import Local, Source, streamed
from tailsafe.summaries.summary import Summaries

_SAFE_FACTOR = 2.0**-64  # Sums of values this much smaller cannot overflow.
_LARGEST_SUM = 1e280  # Leaves room for merging.


class _GroupSums(NamedTuple):
    """Each group's sum over `n` rows in all, times a `factor` that keeps it from overflowing."""

    sums: Floats
    n: int
    factor: float

    def merge(self, other: "_GroupSums") -> "_GroupSums":
        factor = min(self.factor, other.factor)
        sums = self.sums * (factor / self.factor) + other.sums * (factor / other.factor)
        return _GroupSums(sums, self.n + other.n, factor)


class PresentValues:
    """The values of a column that are not missing. Iterating over them also fills `summary`."""

    def __init__(self, source: Source[Array], name: str, kept: int) -> None:
        self._source = source
        self._name = name
        self.summary = Summaries.empty(kept)

    def __iter__(self) -> Iterator[Array]:
        start = 0
        for block in self._source:
            missing_before = self.summary.missing[0]
            self.summary = extended(self.summary, block, self._name, start)
            start += len(block)
            if self.summary.missing[0] > missing_before:
                block = block[~np.isnan(block)]
            yield block


def group_means(source: Source[Array], name: str, n_groups: int, seed: int) -> tuple[Floats, int]:
    """The mean of each group that got a row, along the first axis, and the number of rows."""
    add_up = functools.partial(_sum_groups, name=name, n_groups=n_groups, seed=seed)
    sums, n, factor = source.positioned().reduce(add_up, _GroupSums.merge)
    sizes = dealing.group_sizes(n, n_groups, seed)
    if n < n_groups:
        sums = sums[sizes > 0]
        sizes = sizes[sizes > 0]
    np.divide(sums.T, sizes * factor, out=sums.T)
    return sums, n


def present_group_means(
    source: Source[Array], name: str, n_groups: int, seed: int, kept: int
) -> tuple[Floats, Summaries]:
    """Group means of a column without its missing values, and the column's summary."""
    if not isinstance(source, Local):
        summary = summarise_column(source, name, kept)
        if not summary.missing[0]:  # Otherwise a row's group depends on all the rows before it.
            means, _ = group_means(source, name, n_groups, seed)
            return means, summary
    present = PresentValues(source, name, kept)
    means, _ = group_means(streamed(lambda: present), name, n_groups, seed)
    return means, present.summary


def _sum_groups(block: Array, start: int | None, name: str, n_groups: int, seed: int) -> _GroupSums:
    lanes = block.reshape(len(block), math.prod(block.shape[1:]))
    # The kernel takes rows on its middle axis, so either order in memory goes in without a copy.
    is_by_lane = lanes.strides[0] < lanes.strides[1]
    values = lanes.T[:, :, None] if is_by_lane else lanes[None]
    values = read_only(for_kernel(values))
    factor = 1.0
    sums = dealing.group_sums(values, start or 0, n_groups, seed, factor)
    if not (sums.min(initial=0) > -_LARGEST_SUM and sums.max(initial=0) < _LARGEST_SUM):
        require_finite(block, name, start)
        factor = _SAFE_FACTOR
        sums = dealing.group_sums(values, start or 0, n_groups, seed, factor)
    by_group = sums[:, :, 0].T if is_by_lane else sums[0]
    return _GroupSums(by_group.reshape(n_groups, *block.shape[1:]), len(block), factor)
