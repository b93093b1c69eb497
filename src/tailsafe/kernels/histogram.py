"""Count and sum values in bins whose width grows with their distance from a centre.

A value's position is `log(1 + distance / unit)`, with the sign of its side of the centre. The bins
are even in that position. Two more take whatever lies beyond them, and one holds the zeros.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.jit import kernel

EVEN_BINS = 160
ZEROS = 0
BELOW = 1
ABOVE = BELOW + EVEN_BINS + 1
N_BINS = ABOVE + 1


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
    sums = np.zeros((len(scales.centres), N_BINS, 3))
    for i in range(len(values)):
        value = values[i]
        if math.isnan(value):
            continue
        segment = codes[i]
        place = ZEROS
        if value != 0:
            distance = (value - scales.centres[segment]) / scales.units[segment]
            position = np.sign(distance) * np.log(1 + abs(distance))
            steps = (position - scales.starts[segment]) / scales.widths[segment]
            place = BELOW + int(min(max(steps + 1, 0.0), EVEN_BINS + 1.0))
        d = (value - scales.pivots[segment]) / scales.units[segment]
        sums[segment, place, 0] += 1.0
        sums[segment, place, 1] += d
        sums[segment, place, 2] += d * d
    return sums
