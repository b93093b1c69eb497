"""Student's t distribution. Importing SciPy's would take longer than all of a small job.

The tail is Craig's integral for the normal tail, averaged over the chi-squared law of the variance:
`P(T > t) = 1/pi * integral of (1 + (t cosh u)**2 / df) ** (-df / 2) / cosh u`, over `u > 0`.
The integrand is smooth and even, so the trapezoid rule converges to rounding error.
"""

import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.search import first_crossing

_NEGLIGIBLE = 1e-17  # A term this much smaller than the sum ends it.


@compiled
def student_tail(t: float, df: float) -> float:
    """`P(T > t)`, with `df` degrees of freedom."""
    if math.isnan(t):
        return math.nan
    sharpness = 1 / (1 / np.square(t) + 1 / df)  # The integrand's curvature at its peak.
    step = 0.5 / np.sqrt(16 + sharpness)
    term = _integrand(0.0, t, df)
    area = term / 2
    u = 0.0
    while term > _NEGLIGIBLE * area:
        u += step
        term = _integrand(u, t, df)
        area += term
    tail: float = area * step / math.pi
    return tail if t >= 0 else 1 - tail


@compiled
def _integrand(u: float, t: float, df: float) -> float:
    stretch = np.cosh(u)
    height: float = np.exp(-df / 2 * np.log1p((t * stretch) ** 2 / df)) / stretch
    return height


@compiled
def _surplus(t: float, goal: tuple[float, float]) -> float:
    """Rises through 0 at the quantile. On this scale it is nearly a straight line."""
    df, tail = goal
    surplus: float = np.sqrt(-np.log(student_tail(t, df))) - np.sqrt(-np.log(tail))
    return surplus


@compiled
def student_quantile(tail: float, df: float) -> float:
    """The `t` with `P(T > t) = tail`, for a tail of at most a half."""
    if tail >= 0.5:
        return 0.0
    rough = np.sqrt(-2 * np.log(2 * tail))  # A little above the normal quantile.
    return first_crossing(_surplus, (df, tail), 0.0, rough, 1e-14)


@kernel(lambda t, df: 200 * len(t))
def student_tails(t: Floats, df: Floats) -> Floats:
    tails = np.empty(len(t))
    for i in range(len(t)):
        tails[i] = student_tail(t[i], df[i])
    return tails


@kernel(lambda tail, df: 1000 * len(df))
def student_quantiles(tail: float, df: Floats) -> Floats:
    quantiles = np.empty(len(df))
    for i in range(len(df)):
        quantiles[i] = student_quantile(tail, df[i])
    return quantiles
