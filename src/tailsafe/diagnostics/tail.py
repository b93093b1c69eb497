"""Hill's estimate of the tail index."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from tailsafe.base.types import Floats
from tailsafe.diagnostics.profile import Profile

_FEWEST_FITTED = 8


class Tail(NamedTuple):
    """The heavier tail: falling distances from `origin`, and the share of values that reach each.

    The first `fitted` give the index and its 95% limits, which are NaN if there are too few.
    """

    sizes: Floats
    shares: Floats
    origin: float
    side: int
    fitted: int
    estimate: float
    low: float
    high: float


def heavier_tail(found: Profile) -> Tail:
    return min(
        (_tail(found, side) for side in (1, -1)),
        key=lambda tail: np.nan_to_num(tail.estimate, nan=np.inf),
    )


def _tail(found: Profile, side: int) -> Tail:
    extremes, sample = (side * values[::-side] for values in (found.extremes, found.sample))
    extremes = extremes[: found.summary.kept]
    median = sample[len(sample) // 2]
    fitted = min(math.isqrt(found.n), int(np.count_nonzero(extremes > median)) // 2)
    # A power law is measured from 0, unless the data sit so far from 0 that it would be hidden.
    origin = 0.0 if 0 <= median <= extremes[fitted] / 2 else median
    ranks = np.unique(np.geomspace(1, len(sample), 300).astype(int))
    ranks = ranks[ranks / len(sample) > len(extremes) / found.n]
    with np.errstate(over="ignore"):
        sizes = np.concatenate((extremes, sample[ranks - 1])) - origin
    shares = np.concatenate((np.arange(1, len(extremes) + 1) / found.n, ranks / len(sample)))
    index = low = high = math.nan
    if (
        fitted >= _FEWEST_FITTED
        and (total := (np.log(sizes[:fitted]) - np.log(sizes[fitted])).sum()) > 0
    ):
        index, (low, high) = fitted / total, special.gammaincinv(fitted, [0.025, 0.975]) / total
    return Tail(
        sizes[sizes > 0],
        shares[sizes > 0],
        float(side * origin),
        side,
        fitted,
        *map(float, (index, low, high)),
    )
