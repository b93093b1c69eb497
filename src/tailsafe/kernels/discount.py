"""The size above which a row of a fit is discounted."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import clip_level
from tailsafe.kernels.jit import kernel
from tailsafe.kernels.vectors import norm

_MARGIN = 1.2  # Times the clip level: less would start to discount rare categories on clean data.
_ORDINARY = 5.0  # In root mean squares: a smaller row is never discounted, nor taken for garbage.


class SizeLimits(NamedTuple):
    """The size above which a row is discounted, and the size from which it is dropped."""

    discounted: float
    garbage: float


@kernel(lambda sizes, rest, n, budget, outliers: 30 + 3 * budget + outliers)
def size_limit(sizes: Floats, rest: float, n: int, budget: float, outliers: int) -> SizeLimits:
    """`sizes` are the largest rows' sizes in rising order, and `rest` is the root of the sum of
    squares of all the others."""
    kept = len(sizes) - min(outliers, len(sizes))
    if kept < len(sizes):
        typical = np.hypot(rest, norm(sizes[:kept])) / np.sqrt(max(n - outliers, 1))
        while kept < len(sizes) and sizes[kept] <= _ORDINARY * typical:
            kept += 1
    garbage = sizes[kept] if kept < len(sizes) else math.inf
    unclipped = max(kept - (math.ceil(budget) - 1), 0)
    rest = np.hypot(rest, norm(sizes[:unclipped]))
    level = clip_level(sizes[unclipped:kept][::-1].copy(), rest, budget)
    return SizeLimits(level * max(_MARGIN, _ORDINARY * np.sqrt(budget / n)), garbage)
