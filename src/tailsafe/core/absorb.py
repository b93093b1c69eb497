"""The pass over the data: keep the extremes as they are, and sum everything else."""

import math

import numpy as np

from tailsafe.core.jit import compiled, vectorised
from tailsafe.core.sums import Sums, added, clipped_sums, deviation, scale_for
from tailsafe.core.types import Array, Floats

BLOCK = 2048  # Values summed between two looks at the extremes; a revisit finds them in L1 cache.
_STRIP = 64  # A revisit skips strips of this length that hold no new extreme.


@compiled
def absorb(
    extremes: Floats, held: int, bulk: Sums, values: Array, scratch: Floats
) -> tuple[int, Sums, int]:
    """Add `values` to one summary. Returns the extremes held, the bulk, and the NaNs skipped.

    `extremes[:held]` is sorted before and after. Once it is full, its lower half holds the smallest
    values and its upper half the largest. `scratch` has room for one block.
    """
    start, stop, missing = 0, len(values), 0
    changed = held < len(extremes)
    # Both ends first: in a sorted array, nothing after them is a new extreme.
    from_front = len(extremes) if held + stop <= len(extremes) else (held + len(extremes)) // 2
    back = len(extremes)
    while held < back and start < stop:
        is_front = held < from_front
        value = float(values[start] if is_front else values[stop - 1])
        start, stop = start + is_front, stop - (not is_front)
        if math.isnan(value):
            missing += 1
        elif is_front:
            extremes[held], held = value, held + 1
        else:
            extremes[back - 1], back = value, back - 1
    for i in range(back, len(extremes)):
        extremes[held], held = extremes[i], held + 1
    if changed:
        _sort(extremes[:held])
    if start == stop:
        return held, bulk, missing

    half = held // 2
    n_blocks = (stop - start + BLOCK - 1) // BLOCK
    changed, origin, stride = False, 0, 1
    for visit in range(n_blocks):
        first = start + (origin + (visit - origin) * stride % (n_blocks - origin)) * BLOCK
        block = values[first : min(first + BLOCK, stop)]
        low, high = extremes[half - 1], extremes[half]
        inside, skipped = _sum_between(block, low, high, bulk.pivot if bulk.n else low)
        bulk = added(bulk, inside)
        missing += skipped
        if inside.n + skipped < len(block):
            evicted = _trade_extremes(extremes, block, scratch)
            scale = scale_for(extremes[half - 1], extremes[half])
            bulk = added(bulk, clipped_sums(evicted, -math.inf, math.inf, scale, evicted[0]))
            changed = True
            # Far more records than shuffled data would set means a trend. Scattering the
            # remaining visits ends that, at the price of the processor's prefetching.
            if stride == 1 and len(evicted) > 16 + 2 * held / visit:
                origin = visit + 1
                stride = _scattering_stride(n_blocks - origin)
    if changed:
        _sort(extremes)
    return held, bulk, missing


@compiled
def _scattering_stride(count: int) -> int:
    stride = int(0.618 * count) + 1
    while math.gcd(stride, count) != 1:
        stride += 1
    return stride


@vectorised
def _sum_between(block: Array, low: float, high: float, pivot: float) -> tuple[Sums, int]:
    scale = scale_for(low, high)
    shrink = 1 / scale
    centre = pivot * shrink
    count = skipped = 0
    first = second = third = 0.0
    for i in range(len(block)):
        value = np.float64(block[i])
        inside = (value >= low) & (value <= high)
        d = deviation(value, shrink, centre) if inside else 0.0
        count += int(inside)
        skipped += int(value != value)
        first += d
        second += d * d
        third += d * d * d
    return Sums(float(count), scale, pivot, first, second, third), skipped


@compiled
def _trade_extremes(extremes: Floats, block: Array, scratch: Floats) -> Floats:
    """Let the block's outlying values into the extremes, and return those that lost a place."""
    half = len(extremes) // 2
    low, high = extremes[half - 1], extremes[half]
    count = 0
    for start in range(0, len(block), _STRIP):
        strip = block[start : start + _STRIP]
        outlying = False
        for i in range(len(strip)):
            outlying |= (strip[i] < low) | (strip[i] > high)
        if outlying:
            for i in range(len(strip)):
                scratch[count] = strip[i]
                count += (strip[i] < low) | (strip[i] > high)
    for i in range(count):
        value = scratch[i]
        if value > extremes[half]:
            scratch[i] = extremes[half]
            _sift(extremes, half, 1, half, value)
        elif value < extremes[half - 1]:
            scratch[i] = extremes[half - 1]
            _sift(extremes, half - 1, -1, half, value)
    return scratch[:count]


@compiled
def _sift(extremes: Floats, root: int, direction: int, size: int, value: float) -> None:
    """Replace a heap's root. Each half of the extremes is a heap that grows outward."""
    node = 0
    while 2 * node + 1 < size:
        child = 2 * node + 1
        left = extremes[np.uint64(root + direction * child)]
        right = extremes[np.uint64(root + direction * min(child + 1, size - 1))]
        child += direction * right < direction * left
        inner = extremes[np.uint64(root + direction * child)]
        if direction * value <= direction * inner:
            break
        extremes[np.uint64(root + direction * node)] = inner
        node = child
    extremes[root + direction * node] = value


@compiled
def _sort(values: Floats) -> None:
    """Sort in place. Short arrays go by rank, which has no branches to mispredict."""
    descents = 0
    for i in range(1, len(values)):
        descents += values[i] < values[i - 1]
    if descents == 0:
        return
    if len(values) > 256:
        values.sort()
        return
    unsorted = values.copy()
    values[:] = -math.inf
    for i in range(len(unsorted)):
        rank = 0
        for j in range(len(unsorted)):
            rank += unsorted[j] < unsorted[i]
        values[rank] = unsorted[i]
    for i in range(1, len(values)):  # Ties share a rank, and leave gaps after it.
        values[i] = max(values[i], values[i - 1])
