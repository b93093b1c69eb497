"""A quick look at every window of a stream, which picks the few that are worth a real test.

At level `l`, a block is `STEP << l` rows, on a grid that starts at row 0. A window is the latest
`WINDOW_BLOCKS` of them. Its baseline ends a block before it, and must be at least as long.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from tailsafe.base.types import Bools, Floats
from tailsafe.kernels.elementwise import count, each, total, where
from tailsafe.kernels.jit import compiled, kernel, vectorised
from tailsafe.kernels.sums import SMALLEST_SCALE, deviation
from tailsafe.kernels.window_test import ROUNDING

STEP = 32
LEVELS = 14
WINDOW_BLOCKS = 4
_FEWEST_BLOCKS = 2 * WINDOW_BLOCKS + 1
_RAISE = 1.05  # A window that was just tested must look this much stranger to be tested again.

_Sums: TypeAlias = tuple[float, float, float]


class Reference(NamedTuple):
    """The earlier rows' mean and spread, and how many of them are worth an independent one."""

    mean: float
    std: float
    inflation: float


class Screen(NamedTuple):
    """For each level, sums over its latest blocks, and how strange its last suspect was.

    The sums are of 1, `d` and `d**2`, where `d` is a value less the reference's mean, in its unit.
    """

    blocks: Floats
    records: Floats


@compiled
def unit_of(reference: Reference) -> float:
    size = max(reference.std, ROUNDING * abs(reference.mean))
    return max(size, SMALLEST_SCALE) if size > 0 else 1.0


@np.errstate(over="ignore", invalid="ignore")
def restated(screen: Screen, old: Reference, new: Reference) -> Screen:
    """The same blocks, about another reference."""
    n, first, second = np.moveaxis(screen.blocks, -1, 0)
    factor = np.float64(unit_of(old)) / unit_of(new)
    shift = np.float64(old.mean - new.mean) / unit_of(new)
    new_first = factor * first + shift * n
    new_second = factor**2 * second + 2 * factor * shift * first + shift**2 * n
    return Screen(np.stack([n, new_first, new_second], axis=-1), screen.records)


@kernel(lambda values, *_: 2 * len(values))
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
    blocks = screen.blocks
    shrink = 1 / unit_of(reference)
    for taken in range(STEP, len(values) + 1, STEP):
        row = first_row + taken
        block = _sums_of(values, taken - STEP, reference.mean * shrink, shrink)
        newest = row // STEP
        has_suspect = False
        for level in range(LEVELS):
            for j in range(len(block)):
                blocks[level, newest % WINDOW_BLOCKS, j] = block[j]
            if row - start >= _FEWEST_BLOCKS * (STEP << level):
                window = _total(blocks, level, newest, WINDOW_BLOCKS)
                strangeness = _strangeness(window, reference.std * shrink, reference.inflation)
                if strangeness < bars[level]:
                    screen.records[level] = 0.0
                elif strangeness > _RAISE * screen.records[level]:
                    screen.records[level] = strangeness
                    suspects[level] = has_suspect = True
            if newest % 2:  # No block of the next level ends here.
                break
            block = _total(blocks, level, newest, 2)
            newest //= 2
        if has_suspect:
            return taken
    return len(values)


@vectorised
def _sums_of(values: Floats, start: int, centre: float, shrink: float) -> _Sums:
    step = values[start : start + STEP]
    n = 0
    first = second = 0.0
    for i in each(STEP):
        is_present = ~np.isnan(step[i])
        d = where(is_present, deviation(step[i], shrink, centre), 0.0)
        n += count(is_present)
        first += total(d)
        second += total(d * d)
    return float(n), first, second


@compiled
def _total(blocks: Floats, level: int, newest: int, how_many: int) -> _Sums:
    n = first = second = 0.0
    for number in range(newest - how_many + 1, newest + 1):
        place = number % WINDOW_BLOCKS
        n += blocks[level, place, 0]
        first += blocks[level, place, 1]
        second += blocks[level, place, 2]
    return n, first, second


@compiled
def _strangeness(window: _Sums, std: float, inflation: float) -> float:
    """How many standard errors the window's mean is from the reference's, by the larger spread."""
    n, first, second = window
    if n < 2 or first == 0:
        return 0.0
    if not np.isfinite(second):
        return 1 / ROUNDING
    mean = first / n
    variance = max(second / n - mean * mean, std * std, ROUNDING * mean * mean)
    return float(abs(mean) / np.sqrt(variance * inflation / n))
