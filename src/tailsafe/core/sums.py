"""Power sums that survive huge offsets and huge magnitudes."""

import math
from typing import Any, NamedTuple

from tailsafe.core.jit import compiled, vectorised
from tailsafe.core.types import Floats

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
    """A sample's size, mean and standard deviation, and `lean`: third moment over variance."""

    n: float
    mean: float
    std: float
    lean: float


def median_of_sorted(ranked: Floats) -> Any:
    """The median along the first axis. `numpy.median` would overflow on the largest floats."""
    return ranked[(len(ranked) - 1) // 2] / 2 + ranked[len(ranked) // 2] / 2


middle_of = compiled(median_of_sorted)


@compiled
def no_sums() -> Sums:
    return Sums(0.0, SMALLEST_SCALE, 0.0, 0.0, 0.0, 0.0)


@compiled
def scale_for(low: float, high: float) -> float:
    """A power of two near the larger magnitude: dividing by it rounds nothing."""
    magnitude = min(max(abs(low), abs(high), SMALLEST_SCALE), LARGEST_SCALE)
    return math.ldexp(0.5, math.frexp(magnitude)[1])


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
    first, second, third = transformed(sums, sums.scale / scale, sums.pivot / scale - pivot / scale)
    return Sums(sums.n, scale, pivot, first, second, third)


@compiled
def _mean(sums: Sums) -> float:
    return (sums.pivot / sums.scale + sums.first / sums.n) * sums.scale


@compiled
def added(a: Sums, b: Sums) -> Sums:
    """The sums over both sets of values, about their common mean."""
    if a.n + b.n == 0:
        return a
    if b.n > a.n:
        a, b = b, a
    scale = max(a.scale, b.scale)
    a, b = restated(a, scale, a.pivot), restated(b, scale, a.pivot)
    both = Sums(
        a.n + b.n, scale, a.pivot, a.first + b.first, a.second + b.second, a.third + b.third
    )
    return restated(both, scale, _mean(both))


@vectorised
def clipped_sums(values: Floats, floor: float, ceiling: float, scale: float, pivot: float) -> Sums:
    shrink = 1 / scale
    centre = pivot * shrink
    first = second = third = 0.0
    for i in range(len(values)):
        d = deviation(min(max(values[i], floor), ceiling), shrink, centre)
        first += d
        second += d * d
        third += d * d * d
    return Sums(float(len(values)), scale, pivot, first, second, third)


@compiled
def deviation(value: float, shrink: float, centre: float) -> float:
    """Compiled apart from its callers, so that reordering cannot pull `centre` out of a sum."""
    return value * shrink - centre


@compiled
def moments(extremes: Floats, bulk: Sums, floor: float, ceiling: float) -> Moments:
    """Moments of the bulk together with the sorted `extremes`, clipped to `[floor, ceiling]`."""
    if len(extremes) == 0:
        return Moments(0.0, math.nan, math.nan, math.nan)
    lowest = min(max(extremes[0], floor), ceiling)
    highest = min(max(extremes[-1], floor), ceiling)
    middle = min(max(extremes[len(extremes) // 2], floor), ceiling)
    sums = added(bulk, clipped_sums(extremes, floor, ceiling, scale_for(lowest, highest), middle))
    _, second, third = transformed(sums, 1.0, -sums.first / sums.n)
    mean = min(max(sums.pivot, lowest), highest)
    if second <= 0:
        return Moments(sums.n, mean, 0.0, 0.0)
    std = math.sqrt(second / max(sums.n - 1, 1.0)) * sums.scale
    return Moments(sums.n, mean, std, third / second * sums.scale)
