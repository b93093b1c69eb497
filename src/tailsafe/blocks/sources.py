"""Sources of blocks. A pass summarises each block and merges the summaries."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tailsafe.blocks.arrays import as_numbers, as_vector, is_dask
from tailsafe.blocks.threads import map_in_order
from tailsafe.core.types import Array

Block = TypeVar("Block")
Other = TypeVar("Other")
Summary = TypeVar("Summary")

BLOCK_CELLS = 2**21  # Long enough to hide a task's cost, and short enough to copy when needed.
_FEWEST_ROWS = 256  # A block of wide rows must still be much larger than its summary.


class Source(ABC, Generic[Block]):
    """Rows that arrive in blocks: from memory, from a stream, or from a cluster."""

    @abstractmethod
    def reduce(
        self,
        summarise: Callable[[Block, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        """Merge, in row order, the summaries of each block and the position of its first row."""

    @abstractmethod
    def map(self, convert: Callable[[Block], Other]) -> "Source[Other]":
        """A source of the converted blocks, each converted when a pass reaches it."""

    def positioned(self) -> "Source[Block]":
        """This source, certain to give positions, which on a cluster may take a pass to find."""
        return self

    def cached(self) -> "Source[Block]":
        """This source, with its conversions done once for several passes if it is in memory."""
        return self

    def __iter__(self) -> Iterator[Block]:
        raise TypeError(
            "this method reads the rows in order, so it cannot run on a Dask collection"
        )


@dataclass(frozen=True)
class Local(Source[Block]):
    """Blocks in this process. `blocks()` starts a pass, and gives each block with its position."""

    blocks: Callable[[], Iterable[tuple[Any, int]]]
    convert: Callable[[Any], Block] = lambda block: block
    in_memory: bool = True

    def reduce(
        self,
        summarise: Callable[[Block, int | None], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        summaries = map_in_order(lambda b: summarise(self.convert(b[0]), b[1]), self.blocks())
        return functools.reduce(merge, summaries)

    def map(self, convert: Callable[[Block], Other]) -> "Local[Other]":
        return Local(self.blocks, lambda block: convert(self.convert(block)), self.in_memory)

    def cached(self) -> "Local[Block]":
        if not self.in_memory:
            return self
        blocks = list(map_in_order(lambda block: (self.convert(block[0]), block[1]), self.blocks()))
        return Local(lambda: blocks)

    def __iter__(self) -> Iterator[Block]:
        return (self.convert(block) for block, _ in self.blocks())


def spans(n_rows: int, width: int = 1, cells: int = BLOCK_CELLS) -> list[slice]:
    """Even slices, a power of two of them, which depend on the shape and never on the threads."""
    count = min(1 << (max(n_rows * width - 1, 0) // cells).bit_length(), max(n_rows, 1))
    edges = [n_rows * i // count for i in range(count + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def sliced(array: Array) -> Local[Array]:
    width = array.size // max(len(array), 1)
    cuts = spans(len(array), width, max(BLOCK_CELLS, _FEWEST_ROWS * width))
    return Local(lambda: [(array[span], span.start) for span in cuts])


def streamed(batches: Callable[[], Iterable[Block]]) -> Local[Block]:
    """Batches in the order that they come. There must be at least one, even if it is empty."""

    def blocks() -> Iterator[tuple[Block, int]]:
        start = 0
        for batch in batches():
            yield batch, start
            start += len(batch)  # type: ignore[arg-type]

    return Local(blocks, in_memory=False)


def vector_source(data: Any, name: str, hint: str = "") -> Source[Array]:
    """One column of numbers from an array, an iterator of values or batches, or Dask."""
    if isinstance(data, Iterator):
        return streamed(lambda: _batches(data, name))
    if isinstance(data, Source) or is_dask(data):
        return array_source(data, name).map(functools.partial(as_vector, name=name, hint=hint))
    return sliced(as_vector(data, name, hint))


def array_source(data: Any, name: str) -> Source[Array]:
    """Rows of numbers, in blocks along the first axis."""
    if isinstance(data, Source):
        return data
    if is_dask(data):
        from tailsafe.blocks.cluster import partitioned

        return partitioned(data).map(functools.partial(as_numbers, name=name))
    array = as_numbers(data, name)
    return sliced(array.reshape(-1) if array.ndim == 0 else array)


def _batches(items: Iterator[Any], name: str) -> Iterator[Array]:
    """Gather lone values into batches. Arrays are copied, as a reader may reuse its buffer."""
    loose: list[Any] = []
    is_batch = False
    for item in items:
        if isinstance(item, tuple):  # Such as an index and a value, which must not be averaged.
            raise TypeError(f"{name} must yield numbers, arrays or lists, got a tuple")
        is_batch = hasattr(item, "__len__") and not isinstance(item, str | bytes)
        if not is_batch:
            loose.append(item)
        if loose and (is_batch or len(loose) == 2**16):
            yield as_vector(loose, name)
            loose = []
        if is_batch:
            yield as_vector(item, name).copy()
    if not is_batch:
        yield as_vector(loose, name)
