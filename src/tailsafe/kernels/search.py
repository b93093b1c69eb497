"""One root finder for the kernels, which cannot call SciPy's."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tailsafe.kernels.jit import compiled
from tailsafe.kernels.sums import clamp

Data = TypeVar("Data")

_MOST_TRIALS = 2400  # Enough to double across all of float64, and then to refine.
_LEAST_SHARE = 1e-4  # Of the bracket, between a trial and either end.


@compiled
def first_crossing(
    function: Callable[[float, Data], float],
    data: Data,
    start: float,
    step: float,
    precision: float,
) -> float:
    """The point nearest `start`, on the side of `step`, where `function(x, data)` reaches 0.

    Steps double until they pass it, and then false position narrows it down to `precision` times
    the last step. The function was seen to be at least 0 at the point returned, unless that point
    is infinite.
    """
    # The function is `shortfall` below 0 at `inner` and, once bracketed, `excess` above at `outer`.
    inner = outer = trial = start
    shortfall = np.float64(0.0)
    excess = np.float64(0.0)
    is_bracketed = False
    last_moved = 0  # 1 for the outer end, and -1 for the inner one.
    for _ in range(_MOST_TRIALS):
        value = function(trial, data)
        # The value at an end that stays put twice is halved (the Illinois rule).
        if value >= 0:
            outer = trial
            excess = np.float64(value)
            is_bracketed = True
            if last_moved > 0:
                shortfall /= 2
            last_moved = 1
        else:
            inner = trial
            shortfall = np.float64(-value)
            if last_moved < 0:
                excess /= 2
            last_moved = -1
        if not is_bracketed:
            outer = trial = inner + step
            step *= 2
            if math.isinf(trial):
                break
            continue
        if excess == 0 or abs(outer - inner) <= precision * abs(step):
            break
        trial = _between(inner, outer, shortfall / (shortfall + excess))
        if trial == inner or trial == outer:  # They are neighbouring floats.
            break
    return outer


@compiled
def _between(inner: float, outer: float, share: float) -> float:
    """The point that lies a share of the way to `outer`, or halfway if that point is no use."""
    if share > 0:
        trial = inner + (outer - inner) * clamp(share, _LEAST_SHARE, 1 - _LEAST_SHARE)
        if trial != inner and trial != outer:
            return trial
    return inner / 2 + outer / 2
