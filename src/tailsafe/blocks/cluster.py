"""Dask collections as sources: a pass is a tree reduction, and only summaries leave a worker."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array

from tailsafe.blocks.sources import Block, Other, Source, Summary

_FAN_IN = 8  # Summaries merged by one task.


@dataclass(frozen=True)
class Partitions(Source[Block]):
    """Delayed partitions, with their lengths where those are known."""

    parts: list[Any]
    lengths: list[int] | None
    converters: tuple[Callable[[Any], Any], ...] = ()

    def reduce(
        self,
        summarise: Callable[[Block, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        starts = (
            itertools.accumulate([0, *self.lengths]) if self.lengths else itertools.repeat(None)
        )
        leaf = dask.delayed(functools.partial(_summarise, self.converters, summarise), name=None)
        branch = dask.delayed(functools.partial(_merge, merge))
        level = [leaf(part, start) for part, start in zip(self.parts, starts, strict=False)]
        while len(level) > 1:
            level = [branch(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        summary: Summary = level[0].compute()
        return summary

    def map(self, convert: Callable[[Block], Other]) -> "Partitions[Other]":
        return Partitions(self.parts, self.lengths, (*self.converters, convert))

    def positioned(self) -> "Partitions[Block]":
        if self.lengths is not None:
            return self
        return replace(self, lengths=list(dask.compute(*map(dask.delayed(len), self.parts))))


def _summarise(
    converters: tuple[Callable[[Any], Any], ...],
    summarise: Callable[[Any, int | None], Summary],
    block: Any,
    start: int | None,
) -> Summary:
    for convert in converters:
        block = convert(block)
    return summarise(block, start)


def _merge(merge: Callable[[Summary, Summary], Summary], *summaries: Summary) -> Summary:
    return functools.reduce(merge, summaries)


def zipped(first: Any, *others: Any) -> Partitions[tuple[Any, ...]]:
    """The matching row partitions of several collections. None stays None."""
    head = partitioned(first)
    columns = [head.parts]
    for other in others:
        if other is not None and head.lengths and not hasattr(other, "to_dask_array"):
            other = dask.array.asarray(other).rechunk({0: tuple(head.lengths)})
        if other is not None and not hasattr(other, "to_delayed"):
            raise TypeError(
                f"a Dask X needs Dask collections beside it, got {type(other).__name__}"
            )
        columns.append([None] * len(head.parts) if other is None else partitioned(other).parts)
        if len(columns[-1]) != len(head.parts):
            raise ValueError(
                f"X has {len(head.parts)} partitions, but another argument has {len(columns[-1])}"
            )
    parts = [dask.delayed(_together)(*row) for row in zip(*columns, strict=True)]
    return Partitions(parts, head.positioned().lengths)


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def partitioned(data: Any) -> Partitions[Any]:
    """The row partitions of a Dask array, series or frame."""
    if not hasattr(data, "chunks"):
        return Partitions(data.to_delayed(), None)
    whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    lengths = whole_rows.chunks[0]
    known = all(length == length for length in lengths)
    return Partitions(list(whole_rows.to_delayed().ravel()), list(lengths) if known else None)
