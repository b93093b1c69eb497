"""One root finder for the kernels, which cannot call SciPy's."""

import math
from collections.abc import Callable
from typing import Any

from tailsafe.core.jit import inlined


@inlined
def first_crossing(
    function: Callable[[float, Any], float], data: Any, start: float, step: float, precision: float
) -> float:
    """The point nearest `start`, on the side of `step`, where `function(x, data)` reaches 0.

    The function was seen to be at least 0 at the point returned, unless that point is infinite.
    `precision` is a fraction of the last step taken.
    """
    inner, outer, short, spare = start, start, 0.0, -1.0
    bracketed, moved = False, 0
    trial = start
    for _ in range(2400):  # Enough to double across all of float64, and then to refine.
        value = function(trial, data)
        # False position, halving the value at an end that stays put twice (the Illinois rule).
        if value >= 0:
            outer, spare, bracketed = trial, value, True
            short, moved = short / 2 if moved > 0 else short, 1
        else:
            inner, short = trial, -value
            spare, moved = spare / 2 if moved < 0 else spare, -1
        if not bracketed:
            step *= 2
            outer = trial = inner + step / 2
            if math.isinf(trial):
                break
            continue
        if spare == 0 or abs(outer - inner) <= precision * abs(step):
            break
        share = short / (short + spare)
        trial = inner + (outer - inner) * (min(max(share, 1e-4), 1 - 1e-4) if share > 0 else 0.5)
        if trial == inner or trial == outer:
            trial = inner / 2 + outer / 2
            if trial == inner or trial == outer:
                break
    return outer
