"""Find the few rows that carry a column's variance or its total."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from tailsafe.base.types import Floats, Ints
from tailsafe.diagnostics.profile import Profile
from tailsafe.kernels.sums import moments

_FEWEST_VALUES = 10
_VALUES_PER_DOMINANT_ROW = 5  # At most one row in this many can be dominant.
_LEAST_VARIANCE_SHARE = 0.1
_LEAST_TOTAL_SHARE = 0.05
_LEAST_DEVIATIONS = 6.0  # Standard deviations from the other rows.
_FALSE_ALARM = 0.0002  # The chance, on each side, that any row of normal data lies so far out.


class DominantRows(NamedTuple):
    """The rows, and their joint shares. Values of both signs have no `total_share`."""

    positions: Ints
    values: Floats
    variance_share: float
    total_share: float | None


def dominant_rows(profile: Profile) -> DominantRows | None:
    """The rows that hold a large share, and lie farther out than normal data would."""
    extremes, bulk = profile.summary.parts()
    n, mean, std, _ = moments(extremes, bulk)
    if n < _FEWEST_VALUES or not 0 < std < math.inf:
        return None
    values = profile.farthest.values[: profile.n // _VALUES_PER_DOMINANT_ROW]
    z_scores = (values / 2 - mean / 2) / std * 2  # Halved, or the difference could overflow.
    variance_shares = z_scores**2 / (n - 1)
    has_one_sign = extremes[0] >= 0 or extremes[-1] <= 0
    total_shares = np.zeros(len(values))
    if has_one_sign and mean != 0:
        total_shares = values / n / mean
    is_large = (variance_shares >= _LEAST_VARIANCE_SHARE) | (total_shares >= _LEAST_TOTAL_SHARE)

    # Several far rows can mask one another, so try the largest set first.
    for count in range(len(values), 0, -1):
        if is_large[count - 1] and _stand_apart(values[:count], mean, profile):
            return DominantRows(
                positions=profile.farthest.positions[:count],
                values=values[:count],
                variance_share=float(variance_shares[:count].sum()),
                total_share=float(total_shares[:count].sum()) if has_one_sign else None,
            )
    return None


def _stand_apart(farthest: Floats, mean: float, profile: Profile) -> bool:
    """Whether even the last of these values is an outlier among the rest of the column."""
    extremes, bulk = profile.summary.parts()
    n_above = np.count_nonzero(farthest > mean)
    n_below = len(farthest) - n_above
    rest = moments(extremes[n_below : len(extremes) - n_above], bulk)
    quantile = -special.stdtrit(rest.n - 1, _FALSE_ALARM / profile.n)
    return bool(abs(farthest[-1] - rest.mean) > max(_LEAST_DEVIATIONS, quantile) * rest.std)
