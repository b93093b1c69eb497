"""Each group's share in a median of fits. Shares sum to 1, and average the fits into the answer."""

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.medians.geometric import geometric_median
from tailsafe.medians.rules import choose

_WILD_DISTANCE = 5.0  # Times the median distance.
_WILD_SPREAD = 3.0  # Times the 90% quantile of the predictions' spreads.


def selection_shares(distances: Floats, absent: int = 0) -> Floats:
    """All to the fit that is nearest to a majority. `absent` more fits are infinitely far away."""
    chosen, _ = choose([distances], absent=absent)
    shares = np.zeros(len(distances))
    shares[chosen] = 1.0
    return shares


def median_shares(coordinates: Floats) -> Floats:
    """The shares that give the geometric median of the fits, which have a row each."""
    usable = np.isfinite(coordinates).all(axis=1)
    median = geometric_median(coordinates[usable], tol=1e-10, max_iter=10_000)
    gaps = coordinates[usable] - median
    largest_gaps = np.abs(gaps).max(axis=1)
    is_median = largest_gaps == 0
    shares = np.zeros(len(coordinates))
    if is_median.any():
        shares[usable] = is_median
    else:
        # Scaled first, so that no square overflows.
        distances = np.linalg.norm(gaps / largest_gaps[:, None], axis=1) * largest_gaps
        shares[usable] = distances.min() / distances
    return np.asarray(shares / shares.sum())


def trimmed_median_shares(coordinates: Floats) -> Floats:
    """As `median_shares`, again without any wild fits, whose pull would bias the median."""
    shares = median_shares(coordinates)
    # A share is inversely proportional to a distance.
    near = shares * _WILD_DISTANCE >= np.median(shares)
    if not near.all():
        shares[~near] = 0.0
        shares[near] = median_shares(coordinates[near])
    return shares


def prediction_coordinates(predictions: Floats) -> Floats:
    """A row of predictions for each fit, scaled so that no wild observation dominates."""
    gaps = predictions - np.median(predictions, axis=0)
    spreads = np.median(np.abs(gaps), axis=0)
    cap = _WILD_SPREAD * np.quantile(spreads, 0.9)
    if cap > 0:
        gaps = gaps * (cap / np.maximum(spreads, cap))
    return np.asarray(gaps)
