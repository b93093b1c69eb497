"""The pass over the data: keep the extremes as they are, and sum everything else."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.elementwise import count, each, total, where
from tailsafe.kernels.jit import compiled, vectorised
from tailsafe.kernels.sums import Sums, added, clipped_sums, deviation, scale_for

_BLOCK = 2048  # Values summed between two looks at the extremes; a revisit finds them in L1 cache.
_STRIP = 64  # A revisit skips strips of this length that hold no new extreme.
_SHORT = 256  # Arrays up to this length are sorted by rank.


class Tally(NamedTuple):
    """How many extremes are held, the sums of the other values, and the count of NaNs."""

    held: int
    bulk: Sums
    missing: int


@compiled
def new_scratch() -> Floats:
    """Working room for `absorb`, which one thread can use for any number of calls."""
    return np.empty(_BLOCK + 1)


@compiled
def absorb(extremes: Floats, before: Tally, values: Array, scratch: Floats) -> Tally:
    """Add `values` to one summary, whose `extremes` change in place.

    The extremes held are sorted before and after. Once the array is full, its lower half holds the
    smallest values and its upper half the largest.
    """
    filled, rest = _fill(extremes, before, values)
    if len(rest) == 0:
        return filled
    held, bulk, missing = filled
    half = held // 2
    n_blocks = (len(rest) + _BLOCK - 1) // _BLOCK
    has_traded = False
    # Blocks before `origin` are visited in order, and the others `stride` apart, wrapping round.
    origin = 0
    stride = 1
    for visit in range(n_blocks):
        index = origin + (visit - origin) * stride % (n_blocks - origin)
        block = rest[index * _BLOCK : (index + 1) * _BLOCK]
        low = extremes[half - 1]
        high = extremes[half]
        pivot = bulk.pivot if bulk.n else low
        inside, skipped = _sum_between(block, low, high, pivot)
        bulk = added(bulk, inside)
        missing += skipped
        if inside.n + skipped == len(block):
            continue
        evicted = _trade_extremes(extremes, block, scratch)
        scale = scale_for(extremes[half - 1], extremes[half])
        bulk = added(bulk, clipped_sums(evicted, -math.inf, math.inf, scale, evicted[0]))
        has_traded = True
        # Far more records than shuffled data would set means a trend. Scattering the remaining
        # visits ends that, at the price of the processor's prefetching.
        if stride == 1 and visit > 0 and len(evicted) > 16 + 2 * held / visit:
            origin = visit + 1
            stride = _scattering_stride(n_blocks - origin)
    if has_traded:
        _sort(extremes)
    return Tally(held, bulk, missing)


@compiled
def _fill(extremes: Floats, before: Tally, values: Array) -> tuple[Tally, Array]:
    """Move values into the free places among the extremes, and return those that are left.

    They are taken from both ends, so that in a sorted array none of the rest is a new extreme.
    """
    held, bulk, missing = before
    room = len(extremes)
    if held == room:
        return before, values[0:]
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
    return Tally(held, bulk, missing), values[start:stop]


@compiled
def _scattering_stride(n_blocks: int) -> int:
    """A step near the golden section that reaches each block once."""
    stride = int(0.618 * n_blocks) + 1
    while math.gcd(stride, n_blocks) != 1:
        stride += 1
    return stride


@vectorised
def _sum_between(block: Array, low: float, high: float, pivot: float) -> tuple[Sums, int]:
    """The sums of the values from `low` to `high`, and the count of NaNs."""
    scale = scale_for(low, high)
    shrink = 1 / scale
    centre = pivot * shrink
    n = skipped = 0
    first = second = third = 0.0
    for i in each(len(block)):
        value = np.float64(block[i])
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
def _trade_extremes(extremes: Floats, block: Array, scratch: Floats) -> Floats:
    """Let the block's outlying values into the extremes, and return those that lost a place."""
    half = len(extremes) // 2
    contenders = _outlying(block, extremes[half - 1], extremes[half], scratch)
    for i in range(len(contenders)):
        value = contenders[i]
        if value > extremes[half]:
            contenders[i] = extremes[half]
            _replace_root(extremes, half, 1, value)
        elif value < extremes[half - 1]:
            contenders[i] = extremes[half - 1]
            _replace_root(extremes, half - 1, -1, value)
    return contenders


@compiled
def _outlying(block: Array, low: float, high: float, scratch: Floats) -> Floats:
    """The block's values that are below `low` or above `high`, gathered in `scratch`."""
    found = 0
    for start in range(0, len(block), _STRIP):
        strip = block[start : start + _STRIP]
        in_strip = 0
        for i in each(len(strip)):
            in_strip += count((strip[i] < low) | (strip[i] > high))
        if in_strip:
            for value in strip:
                # Always written and only sometimes kept, which leaves no branch to mispredict.
                scratch[found] = value
                found += int((value < low) | (value > high))
    return scratch[:found]


@compiled
def _replace_root(extremes: Floats, root: int, direction: int, value: float) -> None:
    """Put `value` in place of a heap's root. Each half of the extremes is a heap.

    It grows outward from the middle: in `direction` 1 for the largest values, and -1 for the
    smallest. Unsigned indices spare Numba its check for negative ones.
    """
    size = len(extremes) // 2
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
    for value in unsorted:
        rank = 0
        for i in each(len(unsorted)):
            rank += count(unsorted[i] < value)
        values[rank] = value
    for i in range(1, len(values)):  # Ties share a rank, and leave gaps after it.
        values[i] = max(values[i], values[i - 1])
