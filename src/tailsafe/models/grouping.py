"""What the linear regressions share: their plan, their result, and how group fits are combined."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Ints
from tailsafe.medians.geometric import geometric_median
from tailsafe.models import discount
from tailsafe.summaries.design import NO_ROWS

Method: TypeAlias = Literal["refit", "geometric-median", "select"]
METHODS = ("refit", "geometric-median", "select")

MOST_GROUPS = 1000  # Every pair of groups is compared.
_WILD = 5.0  # Times the median distance.


@dataclass(frozen=True)
class Grouping:
    """The options that every estimator in `tailsafe.learn` has."""

    method: Method
    n_groups: int | None
    outliers: int
    seed: int

    def __post_init__(self) -> None:
        checks.one_of("method", self.method, METHODS)
        checks.whole("outliers", self.outliers, 0, checks.MOST_OUTLIERS)
        if self.n_groups is not None:
            checks.whole("n_groups", self.n_groups, 1, MOST_GROUPS)

    def count(self, n: int, unknowns: float, n_differing: int, *, strict: bool) -> int:
        """The number of groups, where one fit needs `unknowns` rows and is given three times that.

        If `strict`, the answer rests on the groups alone, so there must be at least three, and
        enough to outvote the outliers. Otherwise too few rows just make fewer groups.
        """
        if self.n_groups is not None:
            k, rows_needed = int(self.n_groups), int(self.n_groups * (unknowns if strict else 1))
        else:
            k, rows_needed = discount.usual_group_count(n, 3 * unknowns, n_differing), 1
            if strict:
                k = max(k, 3, (3 * self.outliers + 1) | 1)
                rows_needed = int(max(9, k) * unknowns)
        if n < rows_needed:
            raise InputError(
                f"method={self.method!r} with {k} groups needs {rows_needed:,} rows, "
                f"got n_samples={n}"
            )
        if strict and not 2 * self.outliers < k <= MOST_GROUPS:
            raise InputError(
                f"method={self.method!r} cannot outvote outliers={self.outliers} with {k} groups: "
                f"it needs more than twice as many, and the limit is {MOST_GROUPS:,}"
            )
        return k


class Discounted(NamedTuple):
    """The rows that were given less than full weight, lightest first."""

    rows: Ints = NO_ROWS
    weights: Floats = np.empty(0)

    @classmethod
    def of(cls, positions: Ints, root_weights: Floats) -> "Discounted":
        lighter = np.flatnonzero(root_weights < 1)
        order = lighter[np.argsort(root_weights[lighter], kind="stable")]
        return cls(positions[order], root_weights[order] ** 2)


class LinearFit(NamedTuple):
    coef: Floats
    intercept: float
    n_groups: int
    discounted: Discounted = Discounted()


def median_shares(coordinates: Floats) -> Floats:
    """Weights, summing to 1, that average the rows into their geometric median."""
    usable = np.isfinite(coordinates).all(axis=1)
    gaps = coordinates[usable] - geometric_median(coordinates[usable], tol=1e-10, max_iter=10_000)
    largest = np.abs(gaps).max(axis=1)
    shares = np.zeros(len(coordinates))
    if largest.all():
        distances = np.linalg.norm(gaps / largest[:, None], axis=1) * largest
        shares[usable] = distances.min() / distances
    else:
        shares[usable] = largest == 0
    return np.asarray(shares / shares.sum())


def trimmed_median_shares(coordinates: Floats) -> Floats:
    """As `median_shares`, again without any wild rows, whose pull would bias the median."""
    shares = median_shares(coordinates)
    near = shares * _WILD >= np.median(shares)  # A share is inversely proportional to a distance.
    if not near.all():
        shares[~near], shares[near] = 0.0, median_shares(coordinates[near])
    return shares


def prediction_coordinates(predictions: Floats) -> Floats:
    """A row of predictions for each model, scaled so that no wild observation dominates."""
    gaps = predictions - np.median(predictions, axis=0)
    spread = np.median(np.abs(gaps), axis=0)
    cap = 3 * np.quantile(spread, 0.9)
    return np.asarray(gaps * (cap / np.maximum(spread, cap)) if cap > 0 else gaps)
