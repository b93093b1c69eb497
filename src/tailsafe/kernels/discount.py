"""The size above which a row of a fit is clipped."""

import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import clip_level
from tailsafe.kernels.jit import kernel
from tailsafe.kernels.vectors import norm


@kernel(lambda sizes, rest, budget: 30 + 3 * budget)
def level_of_sizes(sizes: Floats, rest: float, budget: float) -> float:
    """`clip_level` for sizes in rising order, where `rest` is the norm of any smaller ones."""
    unclipped = max(len(sizes) - (math.ceil(budget) - 1), 0)
    rest = np.hypot(rest, norm(sizes[:unclipped]))
    return clip_level(sizes[unclipped:][::-1].copy(), rest, budget)
