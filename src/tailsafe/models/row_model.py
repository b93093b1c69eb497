"""A linear model whose solver takes the rows themselves, as wide or sparse data need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tailsafe.base.types import Floats, Ints
from tailsafe.summaries.design import Matrix, Rows

# From X, y, any weights, and those rows' share of all the weight, to slopes and an intercept.
Solver: TypeAlias = Callable[[Matrix, Floats, Floats | None, float], tuple[Floats, float]]


@dataclass(frozen=True, kw_only=True)
class RowModel:
    """What to fit.

    Attributes:
        solver: Fits some of the rows.
        has_intercept: Whether the solver fits an intercept.
        unknowns: The rows that one fit needs.
        ridge: The solver's penalty on the squared slopes.
        norm: Compare group fits by each group's predictions (Algorithm 4), by the whole sample's,
            or by the coefficients alone (Theorem 24).
    """

    solver: Solver
    has_intercept: bool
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
