"""Hill's estimate of the tail index."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from tailsafe.base.types import Floats
from tailsafe.diagnostics.profile import Profile

_FEWEST_FITTED = 8
_BULK_POINTS = 300  # Enough to draw the curve below the extremes.
_LIMIT_QUANTILES = (0.025, 0.975)


class TailIndex(NamedTuple):
    """An estimate and its 95% limits, which are all NaN if there are too few values."""

    estimate: float
    low: float
    high: float


_UNKNOWN_INDEX = TailIndex(math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class Tail:
    """Falling distances from `origin`, and the share of values that reach each.

    The first `n_fitted` give the index.
    """

    sizes: Floats
    shares: Floats
    origin: float
    is_upper: bool
    n_fitted: int
    index: TailIndex


def heavier_tail(profile: Profile) -> Tail:
    """The tail with the lower index, or the upper tail if neither has one."""
    tails = [_tail(profile, is_upper=True), _tail(profile, is_upper=False)]
    known = [tail for tail in tails if not math.isnan(tail.index.estimate)]
    return min(known, key=lambda tail: tail.index.estimate, default=tails[0])


def _tail(profile: Profile, *, is_upper: bool) -> Tail:
    # A lower tail is the upper tail of the negated values. Both are put in falling order.
    if is_upper:
        extremes = profile.extremes[::-1]
        sample = profile.sample[::-1]
    else:
        extremes = -profile.extremes
        sample = -profile.sample
    extremes = extremes[: profile.summary.kept]
    median = sample[len(sample) // 2]
    n_above_median = int(np.count_nonzero(extremes > median))
    n_fitted = min(math.isqrt(profile.n), n_above_median // 2)
    # A power law is measured from 0, unless the data sit so far from 0 that it would be hidden.
    origin = 0.0 if 0 <= median <= extremes[n_fitted] / 2 else float(median)

    extreme_shares = np.arange(1, len(extremes) + 1) / profile.n
    ranks = np.unique(np.geomspace(1, len(sample), _BULK_POINTS).astype(int))
    bulk_ranks = ranks[ranks / len(sample) > extreme_shares[-1]]
    shares = np.concatenate((extreme_shares, bulk_ranks / len(sample)))
    with np.errstate(over="ignore"):
        sizes = np.concatenate((extremes, sample[bulk_ranks - 1])) - origin
    return Tail(
        sizes=sizes[sizes > 0],
        shares=shares[sizes > 0],
        origin=origin if is_upper else -origin,
        is_upper=is_upper,
        n_fitted=n_fitted,
        index=_hill(sizes, n_fitted),
    )


def _hill(sizes: Floats, n_fitted: int) -> TailIndex:
    if n_fitted < _FEWEST_FITTED:
        return _UNKNOWN_INDEX
    log_excess = float((np.log(sizes[:n_fitted]) - np.log(sizes[n_fitted])).sum())
    if log_excess <= 0 or math.isnan(log_excess):
        return _UNKNOWN_INDEX
    # Under a power law, the index times this sum has a gamma distribution.
    low, high = special.gammaincinv(n_fitted, _LIMIT_QUANTILES) / log_excess
    return TailIndex(estimate=n_fitted / log_excess, low=float(low), high=float(high))
