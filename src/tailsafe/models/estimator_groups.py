"""Groups for an estimator that the user brings, and the shares of its linear fits."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.models.grouping import DIFFERING_PER_GROUP, FEWEST_GROUPS, Grouping, count_off_median
from tailsafe.models.shares import prediction_coordinates, selection_shares, trimmed_median_shares
from tailsafe.summaries.design import Matrix

_MOST_UNKNOWNS = 30  # A model with more columns is taken to be regularised.
_JUDGES = 20_000  # Rows at which the group fits are compared.
_RAREST_PER_GROUP = 5  # Fewer rows of a class than this, and a group's classes tend to separate.


class Dealt(NamedTuple):
    """The positions in each group, and the weights, if any, to fit them with."""

    groups: list[Ints]
    weights: Floats | None


def used_rows(n: int, weights: Floats | None) -> Ints:
    """The positions of the rows that have weight."""
    return np.arange(n) if weights is None else np.flatnonzero(weights)


def deal_rows(y: Array, weights: Floats | None, grouping: Grouping, *, width: int) -> Dealt:
    used = used_rows(len(y), weights)
    n_groups = _count_groups(grouping, len(used), width, count_off_median(y[used]))
    return Dealt(grouping.deal(used, n_groups), weights)


def deal_classes(
    y: Array, weights: Floats | None, grouping: Grouping, *, width: int, can_weight: bool
) -> Dealt:
    """Deal each class evenly. One that is too rare goes whole to every group, at a lower weight."""
    used = used_rows(len(y), weights)
    _, classes, sizes = np.unique(y[used], return_inverse=True, return_counts=True)
    # The rarest class limits the number of groups, as rows that are not tied do in a regression.
    n_differing = DIFFERING_PER_GROUP * int(sizes.min()) // _RAREST_PER_GROUP
    n_differing = max(n_differing, DIFFERING_PER_GROUP * FEWEST_GROUPS)
    n_groups = _count_groups(grouping, len(used), width, n_differing)
    hands_by_class = []
    for code in range(len(sizes)):
        rows = used[classes == code]
        if len(rows) >= n_groups:
            hands_by_class.append(grouping.deal(rows, n_groups))
            continue
        hands_by_class.append([rows] * n_groups)
        if can_weight:
            weights = np.ones(len(y)) if weights is None else weights.copy()
            weights[rows] /= n_groups
    groups = [np.sort(np.concatenate(hands)) for hands in zip(*hands_by_class, strict=True)]
    return Dealt(groups, weights)


def _count_groups(grouping: Grouping, n: int, width: int, n_differing: int) -> int:
    strict = grouping.method == "select" or grouping.outliers > 0
    unknowns = min(width + 1, _MOST_UNKNOWNS)
    return grouping.count(n, unknowns=unknowns, n_differing=n_differing, strict=strict)


def linear_shares(
    X: Matrix, coefs: Floats, intercepts: Floats, *, method: str, n_failed: int
) -> Floats:
    """Each fit's share in the answer, judged by its linear predictions."""
    step = X.shape[0] // _JUDGES + 1
    judges = X[::step]
    predictions = [
        np.ravel(judges @ coef.T + intercept)
        for coef, intercept in zip(coefs, intercepts, strict=True)
    ]
    coordinates = prediction_coordinates(np.array(predictions))
    if method == "select":
        return selection_shares(cdist(coordinates, coordinates), absent=n_failed)
    return trimmed_median_shares(coordinates)
