"""Weights that stop a few rows from carrying a fit. Everything here is tuned by simulation."""

import math
from collections.abc import Callable

import numpy as np

from tailsafe.base.types import Floats

SURPRISE = math.log(100)  # The defaults are tuned for the error's 99% quantile.
USUAL_GROUPS = 15
SAFE_GROUPS = 11  # With fewer, five wild rows can spoil half of them.
NEGLIGIBLE = 0.03  # A fit that interpolates ignores weights, so rows with a smaller root are cut.
_WILD_ROW = 10.0  # Times the 90% quantile of the rows' norms.
_GUARD = 3.0  # In pilot radii. The pilot's error bound then holds with 25 in place of 9.


def usual_group_count(n: int, rows_per_group: float, n_differing: int) -> int:
    """An odd number of groups, each with enough rows, and with some that are not tied."""
    most = int(min(USUAL_GROUPS, n / rows_per_group, n_differing / 3))
    return max((most - 1) | 1, 1)


def count_off_median(y: Floats) -> int:
    return int(np.count_nonzero(y != np.quantile(y, 0.5, method="lower")))


def discount_budget(wanted: float, n_differing: int) -> float:
    """The cap keeps the few informative rows of mostly tied data from being clipped away."""
    return max(1.0, min(wanted, n_differing / 4))


def root_weights(sizes: Floats, limit: float, garbage: float = math.inf) -> Floats:
    """Square roots of `min(1, limit**2 / size**2)`. A row's pull falls as it grows wilder."""
    roots = np.ones(len(sizes))
    over = sizes > limit
    roots[over] = limit / sizes[over]
    roots[sizes >= garbage] = 0.0
    return roots


def excess_norms(squared_norms: Floats) -> Floats:
    """A stand-in for the root of leverage: 1, except for rows far larger than the others."""
    norms = np.sqrt(np.fmin(np.abs(squared_norms), 1e300))
    usual = _WILD_ROW * np.quantile(norms[norms > 0], 0.9, method="lower") if norms.any() else 1.0
    return np.asarray(np.maximum(norms / usual, 1.0))


def guarded(
    fit: Floats, pilot: Floats, pilot_radius: float, radius: Callable[[Floats], float]
) -> Floats:
    """The fit, moved toward the pilot until a majority of the groups are near it."""
    if radius(fit) <= _GUARD * pilot_radius:
        return fit
    for _ in range(1100):  # Halve first: a wild fit may be 1e300 radii away.
        if radius(nearer := pilot + (fit - pilot) / 2) <= _GUARD * pilot_radius:
            break
        fit = nearer
    for _ in range(20):
        middle = (nearer + fit) / 2
        nearer, fit = (middle, fit) if radius(middle) <= _GUARD * pilot_radius else (nearer, middle)
    return nearer
