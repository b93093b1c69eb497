"""Weights that stop a few rows from carrying a fit. Everything here is tuned by simulation.

A fit's budget is roughly how many rows it may discount. A root weight is the square root of a
weight, which is what multiplies a row.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats

SURPRISE = math.log(100)  # The defaults are tuned for the error's 99% quantile.
DIFFERING_PER_DISCOUNT = 4  # Keeps the few informative rows of mostly tied data from being clipped.
NEGLIGIBLE = 0.03  # A fit that interpolates ignores weights, so a smaller root weight becomes 0.
ROUNDING = 1e-7  # Residuals this small, against the target's spread, are rounding.
LARGEST_SIZE = 1e300  # Stands in for a size that overflowed.
_WILD_ROW = 10.0  # Times the 90% quantile of the rows' norms.
_GUARD = 3.0  # In pilot radii. The pilot's error bound then holds with 25 in place of 9.
_MOST_HALVINGS = 1100  # A wild fit may be 1e300 radii away.
_BISECTIONS = 20


class RootWeights(NamedTuple):
    """The intercept's are milder than the slopes', which keeps the predicted total right."""

    slopes: Floats
    intercept: Floats


def discount_budget(wanted: float, n_differing: int) -> float:
    """The budget wanted, as far as the rows that are not tied can afford it."""
    return max(1.0, min(wanted, n_differing / DIFFERING_PER_DISCOUNT))


def root_weights(sizes: Floats, limit: float, garbage: float = math.inf) -> Floats:
    """Square roots of `min(1, limit**2 / size**2)`. A row's pull falls as it grows wilder."""
    roots = np.ones(len(sizes))
    over = sizes > limit
    roots[over] = limit / sizes[over]
    roots[sizes >= garbage] = 0.0
    return roots


def drop_discounted(root_weights: Floats) -> Floats:
    """Root weights of 0 or 1, for a first fit.

    With any weight at all, a far-out row could bend that fit toward itself and look innocent.
    """
    return np.floor(root_weights)


def excess_norms(squared_norms: Floats) -> Floats:
    """A stand-in for the root of leverage: 1, except for rows far larger than the others."""
    norms = np.sqrt(np.fmin(np.abs(squared_norms), LARGEST_SIZE))
    if not norms.any():
        return np.ones(len(norms))
    largest_usual = _WILD_ROW * np.quantile(norms[norms > 0], 0.9, method="lower")
    return np.asarray(np.maximum(norms / largest_usual, 1.0))


def guarded(
    fit: Floats, pilot: Floats, pilot_radius: float, radius: Callable[[Floats], float]
) -> Floats:
    """The fit, moved toward the pilot until a majority of the groups are near it."""

    def is_near(point: Floats) -> bool:
        return radius(point) <= _GUARD * pilot_radius

    if is_near(fit):
        return fit
    far = fit
    for _ in range(_MOST_HALVINGS):
        near = pilot + (far - pilot) / 2
        if is_near(near):
            break
        far = near
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        if is_near(middle):
            near = middle
        else:
            far = middle
    return near
