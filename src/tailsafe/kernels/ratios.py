"""Loops over rows for ratios.

With residuals `e = y - r d` about any `r`, the ratio of the totals of `y` and `d` is the mean of
`r + e / mean(d)`. If `r` is near that ratio, the variance of those values is the delta method's.
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.jit import kernel

MOST_LEVERAGE = 0.9
ROUNDING = 1e-12  # A residual this much smaller than its value is rounding, and counts as 0.


class Linearisation(NamedTuple):
    """Row `i` of segment `s` becomes `offsets[s] + factors[s] * (y - ratios[s] * d)`.

    A row pulls the ratio toward itself by its leverage, `d * shares[s]`, which shrinks its
    residual. That is undone, as in the jackknife.
    """

    ratios: Floats
    factors: Floats
    offsets: Floats
    shares: Floats


@kernel(lambda terms, *_: 1.5 * len(terms))
def totals(terms: Floats, values: Floats, codes: Array, n_segments: int) -> Floats:
    """For each segment, the sum and the count of the terms, where both they and values exist."""
    sums = np.zeros((n_segments, 2))
    for i in range(len(codes)):
        if not (math.isnan(values[i]) or math.isnan(terms[i])):
            segment = np.uint64(codes[i])
            sums[segment, 0] += terms[i]
            sums[segment, 1] += 1.0
    return sums


@kernel(lambda values, *_: 3 * len(values))
def linearise(
    values: Floats, denominators: Floats, codes: Array, form: Linearisation, out: Floats
) -> None:
    """Fill `out` with one value for each row."""
    ratios, factors, offsets, shares = form
    for i in range(len(codes)):
        segment = np.uint64(codes[i])
        residual = values[i] - ratios[segment] * denominators[i]
        if abs(residual) < ROUNDING * abs(values[i]):
            residual = 0.0
        leverage = min(max(denominators[i] * shares[segment], 0.0), MOST_LEVERAGE)
        out[i] = offsets[segment] + factors[segment] * residual / (1 - leverage)
