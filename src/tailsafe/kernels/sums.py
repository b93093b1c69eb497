"""Power sums that survive huge offsets and huge magnitudes."""

import math
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.elementwise import clip, each, total
from tailsafe.kernels.jit import compiled, vectorised

# Scales stay this far inside float64's range, so that their reciprocals are normal numbers.
SMALLEST_SCALE = 2.0**-1000
LARGEST_SCALE = 2.0**1000


class Sums(NamedTuple):
    """The sums of `d`, `d**2` and `d**3` over `n` values, where `d = (x - pivot) / scale`.

    The pivot stays near the mean, so `first` holds the digits that a float mean would lose.
    """

    n: float
    scale: float
    pivot: float
    first: float
    second: float
    third: float


class Moments(NamedTuple):
    """A sample's size, mean, standard deviation and skew.

    The skew is in the data's own units: it is the third central moment over the variance.
    """

    n: float
    mean: float
    std: float
    skew: float


@compiled
def median_of_sorted(ranked: Floats) -> Any:
    """The median along the first axis. `numpy.median` would overflow on the largest floats."""
    below = ranked[(len(ranked) - 1) // 2]
    above = ranked[len(ranked) // 2]
    return below / 2 + above / 2


@compiled
def no_sums() -> Sums:
    return Sums(0.0, SMALLEST_SCALE, 0.0, 0.0, 0.0, 0.0)


@compiled
def clamp(value: float, floor: float, ceiling: float) -> float:
    return min(max(value, floor), ceiling)


@compiled
def scale_for(low: float, high: float) -> float:
    """A power of two near the larger magnitude: dividing by it rounds nothing."""
    magnitude = clamp(max(abs(low), abs(high)), SMALLEST_SCALE, LARGEST_SCALE)
    _, exponent = math.frexp(magnitude)
    return np.float64(math.ldexp(0.5, exponent))


@compiled
def transformed(sums: Sums, factor: float, shift: float) -> tuple[float, float, float]:
    """The three power sums of `factor * d + shift`."""
    first = sums.first * factor
    second = sums.second * factor * factor
    third = sums.third * factor * factor * factor
    return (
        first + sums.n * shift,
        second + shift * (2 * first + sums.n * shift),
        third + shift * (3 * second + shift * (3 * first + sums.n * shift)),
    )


@compiled
def restated(sums: Sums, scale: float, pivot: float) -> Sums:
    """The same values about another pivot, on a scale that is no smaller."""
    if sums.n == 0:
        return Sums(0.0, scale, pivot, 0.0, 0.0, 0.0)
    shift = sums.pivot / scale - pivot / scale
    first, second, third = transformed(sums, sums.scale / scale, shift)
    return Sums(sums.n, scale, pivot, first, second, third)


@compiled
def added(a: Sums, b: Sums) -> Sums:
    """The sums over both sets of values, about their common mean."""
    n = a.n + b.n
    if n == 0:
        return a
    scale = max(a.scale, b.scale)
    pivot = b.pivot if b.n > a.n else a.pivot  # The larger set's, which is nearer to the mean.
    a = restated(a, scale, pivot)
    b = restated(b, scale, pivot)
    both = Sums(n, scale, pivot, a.first + b.first, a.second + b.second, a.third + b.third)
    mean = (pivot / scale + both.first / n) * scale
    return restated(both, scale, mean)


@vectorised
def clipped_sums(values: Floats, floor: float, ceiling: float, scale: float, pivot: float) -> Sums:
    """The sums of the values, each clipped to `[floor, ceiling]`."""
    shrink = 1 / scale
    centre = pivot * shrink
    first = second = third = 0.0
    for i in each(len(values)):
        d = deviation(clip(values[i], floor, ceiling), shrink, centre)
        first += total(d)
        second += total(d * d)
        third += total(d * d * d)
    return Sums(float(len(values)), scale, pivot, first, second, third)


@compiled
def deviation(value: Any, shrink: float, centre: float) -> Any:
    """Compiled apart from its callers, so that reordering cannot pull `centre` out of a sum."""
    return value * shrink - centre


@compiled
def clipped_moments(extremes: Floats, bulk: Sums, floor: float, ceiling: float) -> Moments:
    """Moments of the bulk together with the sorted `extremes`, clipped to `[floor, ceiling]`."""
    if len(extremes) == 0:
        return Moments(0.0, math.nan, math.nan, math.nan)
    lowest = clamp(extremes[0], floor, ceiling)
    highest = clamp(extremes[-1], floor, ceiling)
    middle = clamp(extremes[len(extremes) // 2], floor, ceiling)
    outer = clipped_sums(extremes, floor, ceiling, scale_for(lowest, highest), middle)
    sums = added(bulk, outer)
    mean = clamp(sums.pivot, lowest, highest)
    _, second, third = transformed(sums, 1.0, -sums.first / sums.n)
    if second <= 0:
        return Moments(sums.n, mean, 0.0, 0.0)
    std = np.sqrt(second / max(sums.n - 1, 1.0)) * sums.scale
    return Moments(sums.n, mean, std, third / second * sums.scale)


@compiled
def moments(extremes: Floats, bulk: Sums) -> Moments:
    """Moments of the bulk together with the sorted `extremes`, as they are."""
    return clipped_moments(extremes, bulk, -math.inf, math.inf)
