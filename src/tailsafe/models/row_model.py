"""A linear model whose solver takes the rows themselves, as wide or sparse data need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.summaries.design import Matrix, Rows

# From X, y, any weights, and those rows' share of all the weight, to slopes and an intercept.
Solver: TypeAlias = Callable[[Matrix, Floats, Floats | None, float], tuple[Floats, float]]

_TOLERANCE = 1e-6  # Of the iterative solvers, so that sparse rows give the fit of dense ones.


def ridge_solver(penalty: float, *, has_intercept: bool, is_positive: bool = False) -> Solver:
    """scikit-learn's least squares, with a penalty on the squared slopes."""

    def solve(X: Matrix, y: Floats, weights: Floats | None, share: float) -> tuple[Floats, float]:
        from sklearn import linear_model

        options = {"fit_intercept": has_intercept, "positive": is_positive}
        if penalty:
            estimator = linear_model.Ridge(penalty * share, tol=_TOLERANCE, **options)
        else:
            estimator = linear_model.LinearRegression(**options)
        return slopes_and_intercept(estimator, X, y, weights)

    return solve


def slopes_and_intercept(
    estimator: Any, X: Matrix, y: Floats, weights: Floats | None
) -> tuple[Floats, float]:
    estimator.fit(X.astype(np.float64, copy=False), y.astype(np.float64), sample_weight=weights)
    return estimator.coef_.copy(), float(estimator.intercept_)


@dataclass(frozen=True, kw_only=True)
class RowModel:
    """What to fit.

    Attributes:
        solver: Fits some of the rows.
        unknowns: The rows that one fit needs.
        ridge: The solver's penalty on the squared slopes.
        norm: Compare group fits by each group's predictions (Algorithm 4), by the whole sample's,
            or by the coefficients alone (Theorem 24).
    """

    solver: Solver
    unknowns: float
    ridge: float = 0.0
    norm: Literal["group", "whole-sample", "coefficients"] = "group"

    def solve(
        self, rows: Rows, weights: Floats, chosen: Ints, *, share: float
    ) -> tuple[Floats, float]:
        """The slopes and the intercept for the `chosen` rows."""
        if len(chosen) < len(rows):
            rows = rows[chosen]
        if (weights == 1).all():
            return self.solver(rows.X, rows.y, None, share)
        return self.solver(rows.X, rows.y, weights[chosen], share)
