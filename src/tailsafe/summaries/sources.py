"""Sources of blocks. A pass summarises each block and merges the summaries."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Array
from tailsafe.data.blocks import BLOCK_CELLS, spans

Block = TypeVar("Block")
Converted = TypeVar("Converted")
Batch = TypeVar("Batch", bound=Sized)
Partial = TypeVar("Partial")  # What a pass knows about some of the rows.

_FEWEST_ROWS = 256  # A block of wide rows must still be much larger than its summary.


class Source(ABC, Generic[Block]):
    """Rows that arrive in blocks: from memory, from a stream, or from a cluster."""

    @abstractmethod
    def reduce(
        self,
        summarise: Callable[[Block, int | None], Partial],
        merge: Callable[[Partial, Partial], Partial],
    ) -> Partial:
        """Merge, in row order, the summaries of each block and the position of its first row."""

    @abstractmethod
    def map(self, convert: Callable[[Block], Converted]) -> "Source[Converted]":
        """A source of the converted blocks, each converted when a pass reaches it."""

    @property
    def is_stream(self) -> bool:
        """Whether the blocks come one at a time, as from a file or an iterator."""
        return False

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
        summarise: Callable[[Block, int | None], Partial],
        merge: Callable[[Partial, Partial], Partial],
    ) -> Partial:
        def summarise_placed(placed: tuple[Any, int]) -> Partial:
            return summarise(*self._converted(placed))

        return functools.reduce(merge, map_in_order(summarise_placed, self.blocks()))

    def map(self, convert: Callable[[Block], Converted]) -> "Local[Converted]":
        return Local(self.blocks, lambda block: convert(self.convert(block)), self.in_memory)

    @property
    def is_stream(self) -> bool:
        return not self.in_memory

    def cached(self) -> "Local[Block]":
        if self.is_stream:
            return self
        blocks = list(map_in_order(self._converted, self.blocks()))
        return Local(lambda: blocks)

    def __iter__(self) -> Iterator[Block]:
        return (self.convert(block) for block, _ in self.blocks())

    def _converted(self, placed: tuple[Any, int]) -> tuple[Block, int]:
        block, start = placed
        return self.convert(block), start


def sliced(array: Array) -> Local[Array]:
    """An array in memory, in blocks along its first axis."""
    width = array.size // max(len(array), 1)
    cuts = spans(len(array), width, max(BLOCK_CELLS, _FEWEST_ROWS * width))
    return Local(lambda: [(array[span], span.start) for span in cuts])


def streamed(batches: Callable[[], Iterable[Batch]]) -> Local[Batch]:
    """Batches in the order that they come. There must be at least one, even if it is empty."""

    def blocks() -> Iterator[tuple[Batch, int]]:
        start = 0
        for batch in batches():
            yield batch, start
            start += len(batch)

    return Local(blocks, in_memory=False)
