"""The refit's inner loop: weigh the suspects by their influence, solve, and repeat."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Bools, Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.kernels.vectors import length
from tailsafe.models import discount, least_squares
from tailsafe.models.discount import RootWeights
from tailsafe.models.least_squares import Solved, residual_contrast
from tailsafe.models.tall_model import TallModel
from tailsafe.summaries.gram import root_of_rows

_MOST_ROUNDS = 12  # Clean data take 2 and heavy tails about 4; a rare category's weight regrows.
_SETTLED = 0.03  # The relative change in every root weight at which the rounds stop.
_CONSISTENT = 3.0  # Standard deviations within which a row agrees with the others' fit.
_WILD_LEVERAGE = 1e3  # A row that outweighs all the others by this much gets no benefit of doubt.


class Reweighted(NamedTuple):
    """The coefficients, the suspects' root weights, and the weighted rows' condition number."""

    coef: Floats
    root_weights: Floats
    condition: float


@dataclass(frozen=True, kw_only=True)
class Reweighting:
    """`suspects` holds augmented rows, and `rest` the triangular root of the other rows."""

    rest: Floats
    suspects: Floats
    model: TallModel
    n: int
    budget: float
    outliers: int

    def run(self, pilots: Floats) -> Reweighted:
        solved, weights = self._iterate(pilots)
        coef = solved.coef
        if self.model.final_slopes is not None:
            root = self._root(weights.slopes)
            if self.model.has_intercept:
                coef = np.append(0.0, self.model.final_slopes(root[1:, 1:]))
            else:
                coef = self.model.final_slopes(root)
        if self.model.has_intercept:
            coef[0] += self._mean_residual(coef, weights.intercept)
        return Reweighted(coef, weights.slopes, solved.condition)

    def _iterate(self, pilots: Floats) -> tuple[Solved, RootWeights]:
        roots = functools.reduce(np.minimum, (self._weigh_by_residual(pilot) for pilot in pilots))
        if (roots < 1).any():
            exact = self._exact_fit()
            if exact is not None:
                full = np.ones(len(roots))
                return exact, RootWeights(slopes=full, intercept=full)
        next_roots = discount.drop_discounted(roots)
        for _ in range(_MOST_ROUNDS):
            roots = next_roots
            # Rows are weighed without the penalty, which would make a rare category look wild.
            solved = self._solve(self._root(roots))
            proposed = self._weigh_by_influence(solved, roots)
            next_roots = proposed.slopes
            if (np.abs(next_roots - roots) <= _SETTLED * next_roots).all():
                break
        if self.model.ridge:
            solved = self._solve(self._root(roots, self._penalty_rows()))
        return solved, RootWeights(slopes=roots, intercept=proposed.intercept)

    @functools.cached_property
    def _rounding(self) -> float:
        """Residuals with a smaller norm are rounding."""
        return discount.ROUNDING * length(np.ascontiguousarray(self.rest[:, -1]))

    def _exact_fit(self) -> Solved | None:
        """Least squares, if it leaves no residual: then a large one only showed a rare category."""
        if self.model.ridge:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            root = root_of_rows(self.rest, self.suspects)
        if np.isfinite(root).all() and abs(root[-1, -1]) <= self._rounding:
            solved = self._solve(root)
            if length(root @ residual_contrast(solved.coef)) <= self._rounding:
                return solved
        return None

    def _root(self, root_weights: Floats, *more_rows: Floats) -> Floats:
        return root_of_rows(self.rest, self.suspects * root_weights[:, None], *more_rows)

    def _penalty_rows(self) -> Floats:
        """A row for each slope, whose squared residual is that slope's ridge penalty."""
        identity = np.eye(len(self.rest))
        return math.sqrt(self.model.ridge) * identity[self.model.first_slope : -1]

    def _solve(self, root: Floats) -> Solved:
        return least_squares.solve(root, has_intercept=self.model.has_intercept)

    def _residuals(self, coef: Floats) -> tuple[Floats, float]:
        """The suspects' absolute residuals, and the norm of the other rows' residuals."""
        contrast = residual_contrast(coef)
        rest_norm = max(length(self.rest @ contrast), self._rounding)
        return np.abs(self.suspects @ contrast), rest_norm

    @np.errstate(over="ignore", invalid="ignore")
    def _weigh_by_residual(self, coef: Floats) -> Floats:
        residuals, rest_norm = self._residuals(coef)
        return self._weigh(residuals, rest_norm, excused=np.zeros(len(residuals), bool)).slopes

    @np.errstate(over="ignore", invalid="ignore")
    def _weigh_by_influence(self, solved: Solved, roots: Floats) -> RootWeights:
        """The next weights, after a fit with the root weights `roots`."""
        residuals, rest_norm = self._residuals(solved.coef)
        whitened = self.suspects[:, :-1] @ solved.whitener
        leverage = (whitened * whitened).sum(axis=1)
        noise = math.hypot(rest_norm, length(residuals[roots == 1])) / math.sqrt(self.n)
        # A far-out row that was left out has a large residual from extrapolation alone.
        extrapolation = np.sqrt(1 + leverage * (1 - roots**2))
        agrees = residuals / extrapolation <= _CONSISTENT * noise
        rank = max(whitened.shape[1], 1)
        influence = residuals * np.sqrt(leverage * (self.n / rank))
        return self._weigh(influence, rest_norm, excused=agrees & (leverage < _WILD_LEVERAGE))

    def _weigh(self, sizes: Floats, rest_norm: float, excused: Bools) -> RootWeights:
        """The `excused` rows count toward the limit, but keep their full weight."""
        sizes = np.fmin(sizes, discount.LARGEST_SIZE)
        limit, garbage = size_limit(np.sort(sizes), rest_norm, self.n, self.budget, self.outliers)
        sizes[excused] = 0.0
        return RootWeights(
            slopes=discount.root_weights(sizes, limit, garbage),
            intercept=discount.root_weights(sizes, limit * math.sqrt(self.budget), garbage),
        )

    def _mean_residual(self, coef: Floats, root_weights: Floats) -> float:
        rows = np.concatenate((self.rest, self.suspects * root_weights[:, None]))
        constant = rows[:, 0]
        residuals = rows @ residual_contrast(coef)
        return float(constant @ residuals / (constant @ constant))
