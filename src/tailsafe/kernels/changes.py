"""A quick look at every window of a stream, which picks the few that are worth a real test.

At level `l`, a block is `STEP << l` rows, on a grid that starts at row 0. A window is the latest
`WINDOW_BLOCKS` of them. Its baseline ends a block before it, and must be at least as long.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Bools, Floats
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.sums import Sums, added, clipped_sums, no_sums, scale_for
from tailsafe.kernels.window_test import ROUNDING

STEP = 32
LEVELS = 14
WINDOW_BLOCKS = 4
_FEWEST_BLOCKS = 2 * WINDOW_BLOCKS + 1
_RAISE = 1.05  # A window that was just tested must look this much stranger to be tested again.


class Reference(NamedTuple):
    """The earlier rows' mean and spread, and how many of them are worth an independent one."""

    mean: float
    std: float
    inflation: float


class Screen(NamedTuple):
    """For each level, the `Sums` of its latest blocks, and how strange its last suspect was."""

    blocks: Floats
    records: Floats


@kernel(lambda values, *_: 4 * len(values))
def screen_windows(
    values: Floats,
    rows: tuple[int, int],
    reference: Reference,
    bars: Floats,
    screen: Screen,
    suspects: Bools,
) -> int:
    """Take whole steps until some levels are `suspects`, and return how many rows that took.

    `rows` are where the baselines start, and where the values do. `bars` are in standard errors.
    """
    start, first_row = rows
    room = np.empty(STEP)
    for taken in range(STEP, len(values) + 1, STEP):
        row = first_row + taken
        block = _sums_of(values[taken - STEP : taken], room)
        has_suspect = False
        for level in range(LEVELS):
            length = STEP << level
            if row % length:
                break
            ring = screen.blocks[level]
            newest = row // length
            for j in range(len(block)):
                ring[newest % WINDOW_BLOCKS, j] = block[j]
            block = added(_at(ring, newest - 1), block)  # The next level's, if it ends here.
            if row - start >= _FEWEST_BLOCKS * length:
                window = added(added(_at(ring, newest - 3), _at(ring, newest - 2)), block)
                strangeness = _strangeness(window, reference)
                if strangeness < bars[level]:
                    screen.records[level] = 0.0
                elif strangeness > _RAISE * screen.records[level]:
                    screen.records[level] = strangeness
                    suspects[level] = has_suspect = True
        if has_suspect:
            return taken
    return len(values)


@compiled
def _sums_of(values: Floats, room: Floats) -> Sums:
    n = 0
    largest = 0.0
    for value in values:
        if not math.isnan(value):
            room[n] = value
            largest = max(largest, abs(value))
            n += 1
    if n == 0:
        return no_sums()
    return clipped_sums(room[:n], -math.inf, math.inf, scale_for(0.0, largest), room[0])


@compiled
def _at(ring: Floats, number: int) -> Sums:
    cells = ring[number % WINDOW_BLOCKS]
    return Sums(cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])


@compiled
def _strangeness(window: Sums, reference: Reference) -> float:
    """How many standard errors the window's mean is from the reference's, by the larger spread."""
    if window.n < 2:
        return 0.0
    shift = window.first / window.n
    distance = abs(window.pivot + window.scale * shift - reference.mean)
    std = window.scale * np.sqrt(max(window.second / window.n - shift * shift, 0.0))
    error = max(std, reference.std) * np.sqrt(reference.inflation / window.n)
    if distance <= ROUNDING * abs(reference.mean):
        return 0.0
    return float(distance / max(error, ROUNDING * distance))
