"""The default covariance: all the rows, with those furthest from a pilot discounted."""

import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.models import discount
from tailsafe.models.covariance_groups import GroupMoments, Moments, group_moments
from tailsafe.models.covariance_pilot import Pilot, find_pilot
from tailsafe.models.grouping import (
    DIFFERING_PER_GROUP,
    ROWS_PER_UNKNOWN,
    SAFE_GROUPS,
    USUAL_GROUPS,
    Grouping,
)
from tailsafe.models.results import Discounted
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_largest import SizeOf, largest_rows
from tailsafe.summaries.design_survey import Survey
from tailsafe.summaries.gram import gram_without
from tailsafe.summaries.sources import Source

TAIL_FACTOR = 2  # Squares have longer tails, so a discount takes more rows that are not tied.
_MOST_PILOT_GROUPS = 151
_RARE_WEIGHT = 0.01  # In a rare column, only a value far beyond its usual ones counts.


def wanted_budget(width: int, outliers: int) -> float:
    return math.log(2 * width) + discount.SURPRISE + outliers


def budget(width: int, outliers: int, n_differing: int) -> float:
    return discount.discount_budget(wanted_budget(width, outliers), n_differing // TAIL_FACTOR)


def count_groups(grouping: Grouping, n: int, width: int, n_differing: int) -> int:
    """The usual number, or more if that lets the pilot outvote the outliers."""
    usual = grouping.count(n, unknowns=width, n_differing=n_differing, strict=False)
    safe = _safe_groups(grouping.outliers)
    can_fill = ROWS_PER_UNKNOWN * safe * width <= n and DIFFERING_PER_GROUP * safe <= n_differing
    if grouping.n_groups is None and can_fill and usual < safe <= _MOST_PILOT_GROUPS:
        return safe
    return usual


def _safe_groups(outliers: int) -> int:
    return SAFE_GROUPS + 2 * outliers


def refit_covariance(
    source: Source[Rows],
    shift: Floats,
    *,
    survey: Survey,
    groups: GroupMoments,
    budget: float,
    outliers: int,
    centred: bool,
) -> tuple[Moments, Discounted]:
    """The moments of the shifted rows, and the rows that were discounted."""
    n_groups = len(groups.grams)
    pilot = find_pilot(groups) if n_groups >= _safe_groups(outliers) else None
    size_of = _row_sizes(survey, groups.grams[groups.usable], pilot)
    largest = largest_rows(source, shift, size_of, math.ceil(budget))
    # The outliers are already in the budget.
    limit, _ = size_limit(np.sort(largest.sizes), largest.rest, survey.n, budget, 0)
    roots = discount.root_weights(largest.sizes, limit)

    is_discounted = roots < 1
    rows = largest.rows[is_discounted]
    excluded = largest.positions[is_discounted]
    others = gram_without(source, shift, grams=groups.grams, rows=rows, excluded=excluded)
    weighted = rows * roots[is_discounted, None]
    with np.errstate(over="ignore", invalid="ignore"):
        gram = others + weighted.T @ weighted
    whole = group_moments(gram[None], centred=centred)
    covariance = whole.covariances[0]
    if pilot is not None and n_groups >= USUAL_GROUPS:
        covariance = pilot.guard(covariance)
    return Moments(whole.means[0], covariance), Discounted.of(largest.positions, roots)


def _row_sizes(survey: Survey, grams: Floats, pilot: Pilot | None) -> SizeOf:
    """Squared distances under the pilot or, with none, in each column's own units."""
    inverse_spreads = survey.inverse_spreads() if pilot is None else pilot.inverse_spreads
    # A rare column has no variance to go by. These are its places in `[1, X]`.
    rare = 1 + np.flatnonzero(inverse_spreads == 0)
    usual_squares = np.array([_positive_median(grams[:, column, column]) for column in rare])

    def size_of(rows: Floats) -> Floats:
        if pilot is None:
            sizes = np.square(rows[:, 1:]) @ inverse_spreads**2
        else:
            sizes = pilot.squared_distances(rows)
        if len(rare):
            sizes += np.square(rows[:, rare]) @ (_RARE_WEIGHT / usual_squares)
        return np.asarray(sizes)

    return size_of


def _positive_median(squares: Floats) -> float:
    if not squares.any():
        return math.inf
    return float(np.quantile(squares[squares > 0], 0.5, method="lower"))
