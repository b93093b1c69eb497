"""The weights of the sequential median of means, in units of `1 / sigma`."""

import math

import numpy as np

from tailsafe.base.types import Array, Floats


def published_weights(positions: Array) -> Floats:
    """The note's suggestion, for positions in a group from 1."""
    weights: Floats = 1 / np.sqrt(positions * np.log(positions + 1.0))
    return weights


def default_weights(positions: Array, odds: float) -> Floats:
    """Tuned for 1e3 to 1e6 values: the offset saves the variance budget that early values waste."""
    return 1.8 * math.sqrt(odds) * published_weights(positions + 100.0)
