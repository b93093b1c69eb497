"""Deal rows into groups: in rounds of `k`, each round rotated by a seeded hash of its number.

Sizes differ by at most one, and a row's group depends only on its position. Contiguous groups would
fail on a sorted file, and plain round robin on a periodic one.
"""

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.jit import compiled, kernel

ROUND_ROBIN = -1  # The seed that turns the rotation off.
_NARROW = 64  # A round of up to this many numbers gets an accumulator for each rotation.


@compiled
def rotation(round_number: int, n_groups: int, seed: int) -> int:
    """How far this round is rotated. The hash is SplitMix64's."""
    if seed == ROUND_ROBIN:
        return 0
    bits = np.uint64(round_number + 1) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    # The top 32 bits, read as a fraction of `n_groups`.
    turn = ((bits >> np.uint64(32)) * np.uint64(n_groups)) >> np.uint64(32)
    return int(np.int64(turn))


@compiled
def group_at(seat: int, turn: int, n_groups: int) -> int:
    """`(seat + turn) % n_groups`, without the cost of a division."""
    group = seat + turn
    return group - n_groups if group >= n_groups else group


@compiled
def _deal(start: int, count: int, n_groups: int, seed: int) -> Ints:
    groups = np.empty(count, np.int64)
    round_number, seat = divmod(start, n_groups)
    turn = rotation(round_number, n_groups, seed)
    for i in range(count):
        groups[i] = group_at(seat, turn, n_groups)
        seat += 1
        if seat == n_groups:
            round_number += 1
            seat = 0
            turn = rotation(round_number, n_groups, seed)
    return groups


@kernel(lambda start, count, n_groups, seed: count * (0.3 + 4 / n_groups))
def deal(start: int, count: int, n_groups: int, seed: int) -> Ints:
    """The group of each of `count` rows, from position `start` on."""
    return _deal(start, count, n_groups, seed)


def members(start: int, count: int, n_groups: int, seed: int) -> list[Ints]:
    """For each group, its rows among the `count` from position `start`, numbered from 0."""
    rows, sizes = _members(start, count, n_groups, seed)
    return [rows[group, :size] for group, size in enumerate(sizes)]


@kernel(lambda start, count, n_groups, seed: count * (1 + 4 / n_groups))
def _members(start: int, count: int, n_groups: int, seed: int) -> tuple[Ints, Ints]:
    rows = np.empty((n_groups, count // n_groups + 2), np.int64)
    sizes = np.zeros(n_groups, np.int64)
    for i, group in enumerate(_deal(start, count, n_groups, seed)):
        rows[group, sizes[group]] = i
        sizes[group] += 1
    return rows, sizes


def group_sizes(n: int, n_groups: int, seed: int) -> Ints:
    """How many of the first `n` rows each group gets."""
    rounds, left_over = divmod(n, n_groups)
    sizes = np.full(n_groups, rounds)
    sizes[deal(n - left_over, left_over, n_groups, seed)] += 1
    return sizes


@kernel(lambda values, start, n_groups, *_: values.size * (1 + 4 / n_groups))
def group_sums(values: Array, start: int, n_groups: int, seed: int, factor: float) -> Floats:
    """Sum `factor * values[a, :, b]` within groups, where the rows begin at position `start`."""
    n_lanes, n, width = values.shape
    sums = np.zeros((n_lanes, n_groups, width))
    # The rows from `head` to `tail` make whole rounds.
    head = min(-start % n_groups, n)
    tail = head + (n - head) // n_groups * n_groups
    for lane in range(n_lanes):
        for first, last in ((0, head), (tail, n)):
            for i, group in enumerate(_deal(start + first, last - first, n_groups, seed)):
                _add(sums[lane, group], 0, values[lane, first + i], 0, width, factor)
        whole_rounds = values[lane].reshape(-1)[head * width : tail * width]
        _sum_rounds(sums[lane], whole_rounds, (start + head) // n_groups, seed, factor)
    return sums


@compiled
def _sum_rounds(sums: Floats, values: Array, first_round: int, seed: int, factor: float) -> None:
    n_groups, width = sums.shape
    flat_sums = sums.reshape(-1)
    length = sums.size
    rounds = len(values) // length
    if length > _NARROW or rounds < 4 * n_groups:
        for r in range(rounds):
            turn = rotation(first_round + r, n_groups, seed)
            _add_rotated(flat_sums, values, r * length, turn * width, factor)
        return
    # Splitting a short round in two would mispredict a branch, so rotate once, at the end.
    by_turn = np.zeros(n_groups * length)
    for r in range(rounds):
        turn = rotation(first_round + r, n_groups, seed)
        _add(by_turn, turn * length, values, r * length, length, factor)
    for turn in range(n_groups):
        _add_rotated(flat_sums, by_turn, turn * length, turn * width, 1.0)


@compiled
def _add_rotated(sums: Floats, values: Array, source: int, turn: int, factor: float) -> None:
    before_wrap = len(sums) - turn
    _add(sums, turn, values, source, before_wrap, factor)
    _add(sums, 0, values, source + before_wrap, turn, factor)


@compiled
def _add(sums: Floats, target: int, values: Array, source: int, count: int, factor: float) -> None:
    # Unsigned indices spare Numba its check for negative ones, which would stop vectorisation.
    for i in range(count):
        sums[np.uint64(target + i)] += factor * values[np.uint64(source + i)]
