"""Count and sum values in bins whose width grows with their distance from a centre.

A value's position is `log(1 + distance / unit)`, with the sign of its side of the centre. The bins
are even in that position. Two more take whatever lies beyond them, and one holds the zeros.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.jit import compiled, kernel

EVEN_BINS = 160
ZEROS = 0
BELOW = 1
ABOVE = BELOW + EVEN_BINS + 1
N_BINS = ABOVE + 1
_CHUNK = 1024


class Scales(NamedTuple):
    """For each segment, where its even bins start and how wide they are, as positions.

    What is summed is `d = (value - pivot) / unit`, and its square.
    """

    centres: Floats
    units: Floats
    starts: Floats
    widths: Floats
    pivots: Floats


@kernel(lambda values, *_: 5 * len(values))
def fill_bins(values: Floats, codes: Array, scales: Scales) -> Floats:
    """The count, and the sums of `d` and its square, for each segment and bin."""
    _, units, _, _, pivots = scales
    sums = np.zeros((len(units), N_BINS, 3))
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK]
        segments = codes[start : start + _CHUNK]
        steps = _steps(chunk, segments, scales)
        for i in range(len(chunk)):
            if math.isnan(chunk[i]):
                continue
            segment = np.uint64(segments[i])
            place = np.uint64(ZEROS)
            if chunk[i] != 0:
                place = np.uint64(BELOW + int(min(max(steps[i] + 1, 0.0), EVEN_BINS + 1.0)))
            d = (chunk[i] - pivots[segment]) / units[segment]
            sums[segment, place, 0] += 1.0
            sums[segment, place, 1] += d
            sums[segment, place, 2] += d * d
    return sums


@compiled
def _steps(values: Floats, codes: Array, scales: Scales) -> Floats:
    """How many bins past the start each value lies. Apart from the sums, this is twice as quick."""
    centres, units, starts, widths, _ = scales
    steps = np.empty(len(values))
    for i in range(len(values)):
        segment = np.uint64(codes[i])
        distance = (values[i] - centres[segment]) / units[segment]
        position = np.copysign(np.log(1 + abs(distance)), distance)
        steps[i] = (position - starts[segment]) / widths[segment]
    return steps
