"""Dask collections as sources: a pass is a tree reduction, and only summaries leave a worker."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array

from tailsafe.base.errors import InputError
from tailsafe.summaries.sources import Block, Converted, Partial, Source

_FAN_IN = 8  # Summaries merged by one task.


@dataclass(frozen=True)
class Partitions(Source[Block]):
    """Delayed partitions, with their lengths where those are known."""

    parts: list[Any]
    lengths: list[int] | None
    converters: tuple[Callable[[Any], Any], ...] = ()

    def reduce(
        self,
        summarise: Callable[[Block, int | None], Partial],
        merge: Callable[[Partial, Partial], Partial],
    ) -> Partial:
        leaf = dask.delayed(functools.partial(_summarise, self.converters, summarise), name=None)
        branch = dask.delayed(functools.partial(_merge, merge))
        tasks = [leaf(part, start) for part, start in zip(self.parts, self._starts(), strict=True)]
        while len(tasks) > 1:
            tasks = [branch(*tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        summary: Partial = tasks[0].compute()
        return summary

    def map(self, convert: Callable[[Block], Converted]) -> "Partitions[Converted]":
        return Partitions(self.parts, self.lengths, (*self.converters, convert))

    def positioned(self) -> "Partitions[Block]":
        if self.lengths is not None:
            return self
        lengths = dask.compute(*map(dask.delayed(len), self.parts))
        return replace(self, lengths=list(lengths))

    def _starts(self) -> list[int] | list[None]:
        if self.lengths is None:
            return [None] * len(self.parts)
        return list(itertools.accumulate(self.lengths[:-1], initial=0))


def _summarise(
    converters: tuple[Callable[[Any], Any], ...],
    summarise: Callable[[Any, int | None], Partial],
    block: Any,
    start: int | None,
) -> Partial:
    for convert in converters:
        block = convert(block)
    return summarise(block, start)


def _merge(merge: Callable[[Partial, Partial], Partial], *summaries: Partial) -> Partial:
    return functools.reduce(merge, summaries)


def partitioned(data: Any, *, optimise: bool = True) -> Partitions[Any]:
    """The row partitions of a Dask array, series or frame."""
    if not hasattr(type(data), "to_delayed"):  # An xarray.
        data = data.data
    if not hasattr(type(data), "chunks"):
        return Partitions(data.to_delayed(optimize_graph=optimise), None)
    other_axes = range(1, data.ndim)
    whole_rows = data.rechunk(dict.fromkeys(other_axes, -1))
    parts = list(whole_rows.to_delayed().ravel())
    lengths = list(whole_rows.chunks[0])
    if any(map(math.isnan, lengths)):
        return Partitions(parts, None)
    return Partitions(parts, lengths)


def zipped(first: Any, *others: Any) -> Partitions[tuple[Any, ...]]:
    """The matching row partitions of several collections. None stays None."""
    # Optimised one at a time, two parts of one frame would each get their own cuts and shuffles.
    head = partitioned(first, optimise=not others)
    columns = [head.parts, *(_parts_beside(head, other) for other in others)]
    parts = [dask.delayed(_together)(*row) for row in zip(*columns, strict=True)]
    return Partitions(parts, head.positioned().lengths)


def _parts_beside(head: Partitions[Any], other: Any) -> list[Any]:
    if other is None:
        return [None] * len(head.parts)
    is_series = hasattr(other, "to_dask_array")
    if head.lengths and not is_series:
        other = dask.array.asarray(other).rechunk({0: tuple(head.lengths)})
    if not hasattr(other, "to_delayed"):
        raise TypeError(f"a Dask X needs Dask collections beside it, got {type(other).__name__}")
    parts = partitioned(other, optimise=False).parts
    if len(parts) != len(head.parts):
        raise InputError(
            f"X has {len(head.parts)} partitions, but another argument has {len(parts)}"
        )
    return parts


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts
