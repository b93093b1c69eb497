"""A linear or generalised linear model, however its rows are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models import least_squares
from tailsafe.models.families import NORMAL, Family
from tailsafe.summaries.gram import root_of_rows

# From the triangular root of the weighted and centred `[X, y]`, and the total weight, to slopes.
SlopeSolver: TypeAlias = Callable[[Floats, float], Floats]


@dataclass(frozen=True, kw_only=True)
class LinearModel:
    """What to fit. Coefficients always begin with an intercept, which is 0 if there is none.

    Attributes:
        has_intercept: Whether to fit one.
        ridge: The penalty on the squared slopes, beside the sum of the rows' deviances.
        ridge_per_weight: More of that penalty for each unit of the rows' total weight.
        slope_solver: Replaces least squares, as for the Lasso.
        whole_sample: Compare group fits in the whole sample's norm, and not each group's own.
        tolerance: Newton's method stops once it moves the linear predictions by less than this.
        most_steps: It gives up after this many.
    """

    has_intercept: bool
    family: Family = NORMAL
    ridge: float = 0.0
    ridge_per_weight: float = 0.0
    slope_solver: SlopeSolver | None = None
    whole_sample: bool = False
    tolerance: float = 1e-4
    most_steps: int = 100

    @property
    def first_column(self) -> int:
        """The first column of `[1, X, y]` in use."""
        return 0 if self.has_intercept else 1

    @property
    def first_slope(self) -> int:
        """Where the slopes begin among the columns in use."""
        return 1 if self.has_intercept else 0

    def penalty(self, total_weight: float) -> float:
        return self.ridge + self.ridge_per_weight * total_weight

    def solve(self, *blocks: Floats, penalties: Floats, is_plain: bool = False) -> Floats:
        """Least squares on weighted rows `[1, X, y]`, with a penalty on each squared slope.

        `is_plain` leaves out the slope solver.
        """
        rows = list(blocks)
        if penalties.any():
            rows.append(np.eye(len(penalties) + 2)[1:-1] * np.sqrt(penalties)[:, None])
        root = root_of_rows(*(block[:, self.first_column :] for block in rows))
        coef = np.zeros(len(penalties) + 1)
        if is_plain or self.slope_solver is None:
            solved = least_squares.solve(root, has_intercept=self.has_intercept)
            coef[self.first_column :] = solved.coef
            return coef
        total_weight = sum(float(block[:, 0] @ block[:, 0]) for block in blocks)
        coef[1:] = self.slope_solver(root[self.first_slope :, self.first_slope :], total_weight)
        if self.has_intercept:
            coef[0] = root[0] @ least_squares.residual_contrast(coef) / root[0, 0]
        return coef


def unshifted(coef: Floats, shift: Floats) -> Floats:
    """The coefficients for `[X, y]`, from those for `[X, y] - shift`."""
    intercept = coef[0] + shift[-1] - shift[:-1] @ coef[1:]
    return np.append(intercept, coef[1:])
