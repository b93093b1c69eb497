"""What a summary keeps of the rows' order: the count and the sum of each block of rows.

Blocks lie on a grid that starts at row 0. Their length is the least power of two that needs no more
than `MOST_BLOCKS` of them, so it depends only on the number of rows, and blocks pool exactly when
it doubles. A missing value takes up a row and adds nothing.
"""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.elementwise import count, each, total, where
from tailsafe.kernels.jit import compiled, vectorised
from tailsafe.kernels.sums import Sums

MOST_BLOCKS = 256
SUM_UNIT = 2.0**60  # Sums are in this unit, so that no number of finite values can overflow.
_SHORTEST_BITS = 3  # A block has at least 8 rows, which keeps the state of a small segment small.


class Order(NamedTuple):
    """The blocks of any number of summaries, end to end. The `i`-th begin at `starts[i]`.

    Its rows are those from `first_rows[i]` up to `stop_rows[i]`. The first is 0, except in a part
    of a longer column, which is laid on the whole column's grid so that the parts merge exactly.
    """

    counts: Floats
    sums: Floats
    starts: Ints
    first_rows: Ints
    stop_rows: Ints


class Blocks(NamedTuple):
    """One summary's blocks."""

    counts: Floats
    sums: Floats
    first_row: int
    stop_row: int


@compiled
def length_bits(stop_row: int) -> int:
    """The length of a block, as a power of two."""
    bits = _SHORTEST_BITS
    while (MOST_BLOCKS << bits) < stop_row:
        bits += 1
    return bits


@compiled
def block_length(blocks: Blocks) -> int:
    return 1 << length_bits(blocks.stop_row)


@compiled
def n_blocks(stop_row: int) -> int:
    return ((stop_row - 1) >> length_bits(stop_row)) + 1


@compiled
def new_order(first_rows: Ints, stop_rows: Ints) -> Order:
    """Empty blocks for summaries that will span these rows."""
    starts = np.zeros(len(stop_rows) + 1, np.int64)
    for i in range(len(stop_rows)):
        starts[i + 1] = starts[i] + n_blocks(stop_rows[i])
    return Order(np.zeros(starts[-1]), np.zeros(starts[-1]), starts, first_rows, stop_rows)


@compiled
def blocks_at(order: Order, i: int) -> Blocks:
    start = order.starts[i]
    stop = order.starts[i + 1]
    return Blocks(
        order.counts[start:stop], order.sums[start:stop], order.first_rows[i], order.stop_rows[i]
    )


@compiled
def pour(source: Blocks, target: Blocks, at_row: int) -> None:
    """Add the source's rows to the target's blocks, the first of them as row `at_row`.

    Each block goes whole to where its middle row falls, which is exact if the two grids agree.
    """
    source_bits = length_bits(source.stop_row)
    target_bits = length_bits(target.stop_row)
    if source_bits == target_bits and at_row == source.first_row:
        for j in each(len(source.counts)):
            target.counts[j] += source.counts[j]
            target.sums[j] += source.sums[j]
        return
    for j in range(len(source.counts)):
        if source.counts[j] > 0:
            first = max(j << source_bits, source.first_row)
            last = min((j + 1) << source_bits, source.stop_row) - 1
            middle = (first + last) // 2 - source.first_row + at_row
            target.counts[middle >> target_bits] += source.counts[j]
            target.sums[middle >> target_bits] += source.sums[j]


@compiled
def record(values: Array, target: Blocks, at_row: int) -> None:
    """Add consecutive values to the target's blocks, the first of them as row `at_row`."""
    bits = length_bits(target.stop_row)
    done = 0
    while done < len(values):
        block = (at_row + done) >> bits
        stop = min(((block + 1) << bits) - at_row, len(values))
        n, added = _count_and_sum(values, done, stop)
        target.counts[block] += n
        target.sums[block] += added
        done = stop


@compiled
def record_sums(sums: Sums, target: Blocks, at_row: int) -> None:
    """As `record`, for values that are already summed, and all fall in the block of `at_row`."""
    block = at_row >> length_bits(target.stop_row)
    target.counts[block] += sums.n
    target.sums[block] += sums.n * (sums.pivot / SUM_UNIT) + sums.first * (sums.scale / SUM_UNIT)


@vectorised
def _count_and_sum(values: Array, start: int, stop: int) -> tuple[int, float]:
    piece = values[start:stop]
    added = 0.0
    for i in each(len(piece)):
        added += total(np.float64(piece[i]))
    if np.isfinite(added):  # Nearly always, and twice as quick as the loop below.
        return len(piece), added / SUM_UNIT
    n = 0
    added = 0.0
    for i in each(len(piece)):
        is_present = ~np.isnan(piece[i])
        n += count(is_present)
        added += total(where(is_present, _in_sum_units(piece[i]), 0.0))
    return n, added


@compiled
def _in_sum_units(value: float) -> float:
    """Compiled apart from its caller, so that reordering cannot pull the factor out of the sum."""
    return np.float64(value) * (1 / SUM_UNIT)
