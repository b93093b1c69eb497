"""The default fit's one loop: judge the rows by their scores, solve with weights, and repeat."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.models import discount
from tailsafe.models.families import Family, Terms

# Clean data take one solve, and heavy tails about three. A fit that can pass through every row
# would never settle, so solvers for such fits ask for fewer.
MOST_SOLVES = 12
MOST_FLEXIBLE_SOLVES = 2
_FEWEST_DIFFERING = 3  # With fewer, the rows to clip are all that the target says.
_TINY_SHARE = 1e-3  # Of the level: the size left to a caught row, so that no matrix is singular.
_CENTRAL = 2.0  # Times the median distance. Further out, a large residual may be a large unit's.


@dataclass(frozen=True, kw_only=True)
class Suspects:
    """The rows that a refit may discount, and what it knows of the rest.

    Attributes:
        targets: Each suspect's target.
        distances: How far its features lie from the centre, from 1 up.
        importance: What its score is multiplied by to give its size.
        n: The number of rows, the rest included.
        n_differing: How many of those have a target off the median.
        unknowns: The number of coefficients, or the degrees of freedom.
        rounding: A smaller size is rounding.
        least_size: A smaller size counts as this in a row's reach.
        trusts_start: Whether the start is good enough to clip by, and not only to find garbage.
        rest: The norm of the sizes of the rest.
        rest_reach: The same for their sizes times their distances.
    """

    targets: Floats
    distances: Floats
    importance: Floats | float
    family: Family
    n: int
    n_differing: int
    unknowns: float
    rounding: float
    least_size: float = 0.0
    trusts_start: bool = True
    rest: float = 0.0
    rest_reach: float = 0.0

    @property
    def budget(self) -> float:
        return discount.budget_for(self.unknowns, self.n_differing)


class Solver(Protocol):
    """One way to fit a model with weights on the suspects."""

    suspects: Suspects

    def start(self) -> Floats:
        """The suspects' scores under a rough fit that no row can carry."""

    def solve(self, weights: Floats) -> Floats:
        """Their scores under the fit with these weights, times any sample weights."""

    def overlaps(self, chosen: Ints, sizes: Floats, level: float) -> Floats:
        """`x_i' M^-1 x_j` for the chosen suspects. `M` sums `(size / level)**2 x x'` over all rows.

        The chosen ones have a tiny size here, which only keeps `M` from being singular.
        """


class Weights(NamedTuple):
    """The suspects' weights for the slopes, the milder ones for the total, and for being real."""

    slopes: Floats
    total: Floats
    real: Floats

    @classmethod
    def full(cls, count: int) -> "Weights":
        return cls(np.ones(count), np.ones(count), np.ones(count))

    @np.errstate(over="ignore", invalid="ignore")
    def intercept_step(
        self, family: Family, terms: Terms, sample_weights: Floats, rest_slope: float = 0.0
    ) -> float:
        """What to add to every linear prediction, to give back the total that clipping took."""
        restored = np.flatnonzero(self.total > self.slopes)
        if len(restored) == 0:
            return 0.0
        residuals = terms.scores * terms.mean_slopes / terms.information
        regained = (self.total - self.slopes) * sample_weights * residuals
        slope = (self.total * sample_weights * terms.mean_slopes)[self.total > 0].sum()
        return family.intercept_step(regained[restored].sum() / (slope + rest_slope))


@np.errstate(over="ignore", invalid="ignore")
def refit(solver: Solver, outliers: int, most_solves: int = MOST_SOLVES) -> Weights:
    """The weights of the solver's last solve."""
    suspects = solver.suspects
    sizes = sizes_of(solver.start(), suspects.importance)
    starting_sizes = sizes
    real = _real_weights(suspects, sizes, outliers, so_far=np.ones(len(sizes)))
    weights = None
    for round_number in range(most_solves):
        if round_number == 1 and not _is_drawn_away(suspects, starting_sizes, sizes):
            real = _real_weights(suspects, sizes, outliers, so_far=real)
        # With any weight at all, a far-out row could bend the first fit toward itself.
        proposed = np.floor(real) if weights is None else real
        if weights is not None or suspects.trusts_start:
            proposed = proposed * _clip_weights(solver, proposed * sizes)
        if weights is not None and discount.are_settled(proposed, weights):
            break
        weights = proposed
        sizes = sizes_of(solver.solve(weights), suspects.importance)
    assert weights is not None

    total_budget = discount.total_budget_for(suspects.n_differing)
    for_total = real * _level_weights(suspects, real * sizes, total_budget)
    return Weights(slopes=weights, total=np.maximum(weights, for_total), real=real)


def sizes_of(scores: Floats, importance: Floats | float) -> Floats:
    return np.fmin(np.abs(scores) * importance, discount.LARGEST_SIZE)


def reaches_of(sizes: Floats, distances: Floats, least_size: float) -> Floats:
    """How hard each row can pull on the coefficients."""
    if least_size:
        sizes = np.maximum(sizes, least_size)
    return np.fmin(sizes * distances, discount.LARGEST_SIZE)


def _is_drawn_away(suspects: Suspects, before: Floats, after: Floats) -> bool:
    """From the usual rows. Suspects that were picked from many rows are not among those."""
    has_usual_rows = len(after) == suspects.n
    return has_usual_rows and bool(np.median(after) > discount.DRAWN_AWAY * np.median(before))


def _real_weights(suspects: Suspects, sizes: Floats, outliers: int, *, so_far: Floats) -> Floats:
    """0 for garbage, 1 for a real row, and between for one that could be either."""
    reaches = reaches_of(sizes, suspects.distances, suspects.least_size)
    is_cleared = (sizes <= suspects.rounding) & suspects.family.is_linear
    reaches[is_cleared & (so_far == 0)] = 0.0
    allowed = discount.outlier_weights(
        reaches, rest=suspects.rest_reach, n=suspects.n, outliers=outliers
    )
    judge = functools.partial(
        discount.garbage_weights,
        budget=suspects.budget,
        n_differing=suspects.n_differing,
        targets=suspects.targets,
    )
    usual_distance = float(np.median(suspects.distances))
    by_reach = judge(reaches * allowed, rounding=suspects.rounding * usual_distance)
    if by_reach is None:  # As in an exact fit, which can clear a row but not condemn one.
        return allowed * np.where(is_cleared, 1.0, so_far)
    # A wild target with central features hides among the reaches of real rows with far-out ones.
    by_size = judge(sizes * allowed, rounding=suspects.rounding)
    if by_size is None or suspects.family.has_bounded_scores:
        return allowed * by_reach
    is_central = suspects.distances <= usual_distance * _CENTRAL
    return allowed * np.where(is_central, np.minimum(by_reach, by_size), by_reach)


def _clip_weights(solver: Solver, sizes: Floats) -> Floats:
    """A row is clipped only if it is too large overall, and also among the rows like it."""
    weights = _level_weights(solver.suspects, sizes, solver.suspects.budget)
    caught = np.flatnonzero(weights < 1)
    if len(caught) == 0:
        return weights
    level = weights[caught[0]] * sizes[caught[0]]
    overlaps = solver.overlaps(caught, np.where(weights < 1, _TINY_SHARE * level, sizes), level)
    if np.isfinite(overlaps).all():
        weights[caught] = discount.share_weights(overlaps, weights[caught])
    return weights


def _level_weights(suspects: Suspects, sizes: Floats, budget: float) -> Floats:
    if suspects.family.has_bounded_scores or suspects.n_differing < _FEWEST_DIFFERING:
        return np.ones(len(sizes))
    rest = max(suspects.rest, suspects.rounding * math.sqrt(suspects.n))
    level = discount.clip_level(sizes, rest=rest, n=suspects.n, budget=budget)
    return discount.clip_weights(sizes, level)
