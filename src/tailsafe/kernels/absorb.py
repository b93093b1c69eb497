"""The pass over the data: keep the extremes as they are, and sum everything else."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.elementwise import count, each, some, total, where
from tailsafe.kernels.jit import compiled, vectorised
from tailsafe.kernels.order import Blocks, block_length, record, record_sums
from tailsafe.kernels.sums import Sums, added, clipped_sums, deviation, scale_for

_CHUNK = 2048  # Values summed between two looks at the extremes; a revisit finds them in L1 cache.
_STRIP = 64  # A revisit skips strips of this length that hold no new extreme.
_SHORT = 256  # Arrays up to this length are sorted by rank.


class Tally(NamedTuple):
    """How many extremes are held, the sums of the other values, and the count of NaNs."""

    held: int
    bulk: Sums
    missing: int


class Recording(NamedTuple):
    """The rows in their own order, and the blocks that they go into, from row `at_row` on.

    They may differ from the values that are absorbed only while blocks are shorter than chunks.
    """

    rows: Array
    blocks: Blocks
    at_row: int


@compiled
def new_scratch() -> Floats:
    """Working room for `absorb`, which one thread can use for any number of calls."""
    return np.empty(_CHUNK + 1)


@compiled
def no_recording(values: Array) -> Recording:
    """For values whose order means nothing."""
    return Recording(values[:0], Blocks(np.empty(0), np.empty(0), 0, 0), 0)


@compiled
def _record(recording: Recording, start: int, stop: int) -> None:
    record(recording.rows[start:stop], recording.blocks, recording.at_row + start)


@compiled
def absorb(
    extremes: Floats, before: Tally, values: Array, recording: Recording, scratch: Floats
) -> Tally:
    """Add `values` to one summary, whose `extremes` change in place.

    The extremes held are sorted before and after. Once the array is full, its lower half holds the
    smallest values and its upper half the largest. The order is recorded in the same loop, so that
    each value is fetched from memory once.
    """
    filled, start, stop = _fill(extremes, before, values)
    _record(recording, 0, start)
    _record(recording, stop, len(values))
    if start == stop:
        return filled
    held, bulk, missing = filled
    half = held // 2
    # Chunks lie on the same grid as blocks do, so that a long block holds whole chunks.
    grid_start = start - (recording.at_row + start) % _CHUNK
    n_chunks = (stop - grid_start + _CHUNK - 1) // _CHUNK
    has_long_blocks = len(recording.rows) > 0 and block_length(recording.blocks) >= _CHUNK
    has_traded = False
    # Chunks before `origin` are visited in order, and the others `stride` apart, wrapping round.
    origin = 0
    stride = 1
    for visit in range(n_chunks):
        index = origin + (visit - origin) * stride % (n_chunks - origin)
        first = max(grid_start + index * _CHUNK, start)
        chunk = values[first : min(grid_start + (index + 1) * _CHUNK, stop)]
        low = extremes[half - 1]
        high = extremes[half]
        pivot = bulk.pivot if bulk.n else low
        inside, skipped = _sum_between(chunk, low, high, pivot)
        is_all_inside = inside.n + skipped == len(chunk)
        if is_all_inside and has_long_blocks:
            record_sums(inside, recording.blocks, recording.at_row + first)
        else:
            _record(recording, first, first + len(chunk))
        bulk = added(bulk, inside)
        missing += skipped
        if is_all_inside:
            continue
        evicted = _trade_extremes(extremes, chunk, scratch)
        scale = scale_for(extremes[half - 1], extremes[half])
        bulk = added(bulk, clipped_sums(evicted, -math.inf, math.inf, scale, evicted[0]))
        has_traded = True
        # Far more records than shuffled data would set means a trend. Scattering the remaining
        # visits ends that, at the price of the processor's prefetching.
        if stride == 1 and visit > 0 and len(evicted) > 16 + 2 * held / visit:
            origin = visit + 1
            stride = _scattering_stride(n_chunks - origin)
    if has_traded:
        _sort(extremes)
    return Tally(held, bulk, missing)


@compiled
def _fill(extremes: Floats, before: Tally, values: Array) -> tuple[Tally, int, int]:
    """Move values into the free places among the extremes, and return the range that is left.

    They are taken from both ends, so that in a sorted array none of the rest is a new extreme.
    """
    held, bulk, missing = before
    room = len(extremes)
    if held == room:
        return before, 0, len(values)
    all_fit = held + len(values) <= room
    front_goal = room if all_fit else (held + room) // 2
    start = 0
    stop = len(values)
    while held < front_goal and start < stop:
        if math.isnan(values[start]):
            missing += 1
        else:
            extremes[held] = values[start]
            held += 1
        start += 1
    back = room
    while held < back and start < stop:
        stop -= 1
        if math.isnan(values[stop]):
            missing += 1
        else:
            back -= 1
            extremes[back] = values[stop]
    for place in range(back, room):  # Close the gap that missing values may have left.
        extremes[held] = extremes[place]
        held += 1
    _sort(extremes[:held])
    return Tally(held, bulk, missing), start, stop


@compiled
def _scattering_stride(n_chunks: int) -> int:
    """A step near the golden section that reaches each chunk once."""
    stride = int(0.618 * n_chunks) + 1
    while math.gcd(stride, n_chunks) != 1:
        stride += 1
    return stride


@vectorised
def _sum_between(chunk: Array, low: float, high: float, pivot: float) -> tuple[Sums, int]:
    """The sums of the values from `low` to `high`, and the count of NaNs."""
    scale = scale_for(low, high)
    shrink = 1 / scale
    centre = pivot * shrink
    n = skipped = 0
    first = second = third = 0.0
    for i in each(len(chunk)):
        value = np.float64(chunk[i])
        is_inside = (value >= low) & (value <= high)
        d = where(is_inside, deviation(value, shrink, centre), 0.0)
        square = d * d
        n += count(is_inside)
        skipped += count(np.isnan(value))
        first += total(d)
        second += total(square)
        third += total(square * d)
    return Sums(float(n), scale, pivot, first, second, third), skipped


@compiled
def _trade_extremes(extremes: Floats, chunk: Array, scratch: Floats) -> Floats:
    """Let the chunk's outlying values into the extremes, and return those that lost a place."""
    half = len(extremes) // 2
    contenders = _outlying(chunk, extremes[half - 1], extremes[half], scratch)
    for i in range(len(contenders)):
        value = contenders[i]
        if value > extremes[half]:
            contenders[i] = extremes[half]
            _replace_root(extremes, half, 1, half, value)
        elif value < extremes[half - 1]:
            contenders[i] = extremes[half - 1]
            _replace_root(extremes, half - 1, -1, half, value)
    return contenders


@compiled
def _outlying(chunk: Array, low: float, high: float, scratch: Floats) -> Floats:
    """The chunk's values that are below `low` or above `high`, gathered in `scratch`."""
    found = 0
    for start in range(0, len(chunk), _STRIP):
        strip = chunk[start : start + _STRIP]
        has_outlying = False
        for i in each(len(strip)):
            has_outlying |= some((strip[i] < low) | (strip[i] > high))
        if has_outlying:
            for i in range(len(strip)):
                # Always written and only sometimes kept, which leaves no branch to mispredict.
                scratch[found] = strip[i]
                found += int((strip[i] < low) | (strip[i] > high))
    return scratch[:found]


@compiled
def _replace_root(extremes: Floats, root: int, direction: int, size: int, value: float) -> None:
    """Put `value` in place of a heap's root. Each half of the extremes is a heap.

    It grows outward from the middle: in `direction` 1 for the largest values, and -1 for the
    smallest. Unsigned indices spare Numba its check for negative ones.
    """
    node = 0
    while 2 * node + 1 < size:
        child = 2 * node + 1
        sibling = min(child + 1, size - 1)
        child_value = extremes[np.uint64(root + direction * child)]
        sibling_value = extremes[np.uint64(root + direction * sibling)]
        child += int(direction * sibling_value < direction * child_value)
        innermost = extremes[np.uint64(root + direction * child)]
        if direction * value <= direction * innermost:
            break
        extremes[np.uint64(root + direction * node)] = innermost
        node = child
    extremes[root + direction * node] = value


@compiled
def _sort(values: Floats) -> None:
    """Sort in place. Short arrays go by rank, which has no branches to mispredict."""
    later = values[1:]
    descents = 0
    for i in each(len(later)):
        descents += count(later[i] < values[i])
    if descents == 0:
        return
    if len(values) > _SHORT:
        values.sort()
        return
    unsorted = values.copy()
    values[:] = -math.inf
    for j in range(len(unsorted)):
        value = unsorted[j]
        rank = 0
        for i in each(len(unsorted)):
            rank += count(unsorted[i] < value)
        values[rank] = value
    for i in range(1, len(values)):  # Ties share a rank, and leave gaps after it.
        values[i] = max(values[i], values[i - 1])
