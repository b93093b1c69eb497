"""Groups for an estimator that the user brings, and the shares of its linear fits."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.models.grouping import DIFFERING_PER_GROUP, FEWEST_GROUPS, Grouping, off_median
from tailsafe.models.shares import prediction_coordinates, selection_shares, trimmed_median_shares

_MOST_UNKNOWNS = 30  # A model with more columns is taken to be regularised.
_JUDGES = 20_000  # Rows at which the group fits are compared.
_EVENTS_PER_UNKNOWN = 10  # In each group: the usual rule for a model of rare events.
_RAREST_PER_GROUP = 5  # Fewer rows of a class than this, and a group's classes tend to separate.


class Dealt(NamedTuple):
    """The positions in each group, and the weights, if any, to fit them with."""

    groups: list[Ints]
    weights: Floats | None


def used_rows(n: int, weights: Floats | None) -> Ints:
    """The positions of the rows that have weight."""
    return np.arange(n) if weights is None else np.flatnonzero(weights)


def deal_rows(
    y: Array, weights: Floats | None, grouping: Grouping, *, width: int, shares_events: bool
) -> Dealt:
    """If `shares_events` and the target is mostly tied, each group gets enough of the rest."""
    used = used_rows(len(y), weights)
    is_event = off_median(y[used])
    n_events = int(is_event.sum())
    if not shares_events or 2 * n_events >= len(used):
        n_groups = _count_groups(grouping, len(used), width, n_events)
        return Dealt(grouping.deal(used, n_groups), weights)
    events_per_group = _EVENTS_PER_UNKNOWN * min(width + 1, _MOST_UNKNOWNS)
    affordable = max(n_events // events_per_group, min(n_events, FEWEST_GROUPS))
    n_groups = _count_groups(grouping, len(used), width, DIFFERING_PER_GROUP * affordable)
    events_first = np.concatenate([used[is_event], used[~is_event]])
    return Dealt([np.sort(rows) for rows in grouping.deal(events_first, n_groups)], weights)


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


def judging_rows(n: int) -> Ints:
    """The rows at which the group fits are compared."""
    return np.arange(0, n, n // _JUDGES + 1)


def linear_shares(predictions: list[Floats], *, method: str, n_failed: int) -> Floats:
    """Each fit's share in the answer, judged by its predictions."""
    coordinates = prediction_coordinates(np.array(predictions))
    if method == "select":
        return selection_shares(cdist(coordinates, coordinates), absent=n_failed)
    return trimmed_median_shares(coordinates)
