"""A regression on the columns of a table, beside ordinary least squares."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.models import least_squares
from tailsafe.models.grouping import Grouping, LinearFit
from tailsafe.models.tall_regression import Model, fit_tall
from tailsafe.summaries import design
from tailsafe.summaries.design import NO_ROWS, Rows
from tailsafe.summaries.sources import Source

MOST_LEVELS = 200  # A text column with more is an id or free text, and no category.


@dataclass(frozen=True)
class Formula:
    """The target and the features. A feature with `levels` is a category; its first is the base."""

    target: str
    features: list[str]
    levels: dict[str, list[str]]

    def __post_init__(self) -> None:
        for name, levels in self.levels.items():
            if len(levels) > MOST_LEVELS:
                raise InputError(
                    f"column {name!r} holds {len(levels):,} different texts, such as "
                    f"{levels[0]!r}, and a category may have at most {MOST_LEVELS}"
                )

    @property
    def terms(self) -> list[str]:
        return [
            term
            for name in self.features
            for term in (
                [f"{name}={level}" for level in self.levels[name][1:]]
                if name in self.levels
                else [name]
            )
        ]

    def rows(self, table: pa.Table) -> Rows:
        """The design matrix, with no weight on a row that lacks any value."""
        y = table[self.target].to_numpy()
        X, complete, start = np.zeros((len(y), len(self.terms))), ~np.isnan(y), 0
        for name in self.features:
            if name in self.levels:
                codes = (
                    pc.index_in(table[name], pa.array(self.levels[name], pa.string()))
                    .fill_null(-1)
                    .to_numpy()
                )
                X[codes > 0, start + codes[codes > 0] - 1] = 1.0
                complete &= codes >= 0
                start += max(len(self.levels[name]) - 1, 0)
            else:
                X[:, start] = table[name].to_numpy()
                complete &= ~np.isnan(X[:, start])
                start += 1
        X[~complete] = 0.0
        return Rows(X, np.where(complete, y, 0.0), complete.astype(float))


class Regression(NamedTuple):
    """The fit, and least squares' intercept and slopes, over the `n` complete rows."""

    fit: LinearFit
    ordinary: Floats
    n: int
    missing: int


def regress(
    tables: Source[pa.Table], formula: Formula, grouping: Grouping, ridge: float
) -> Regression:
    source = tables.map(formula.rows)
    n, total = source.reduce(
        lambda rows, _: np.array([rows.weights.sum(), len(rows)], int), operator.add
    )
    if n <= len(formula.terms) + 1:
        raise InputError(
            f"{len(formula.terms) + 1} coefficients need more than {n:,} complete rows"
        )
    fit = fit_tall(source, Model(has_intercept=True, ridge=ridge), grouping)
    shift = design.survey(source).centre
    with np.errstate(all="ignore"):
        ordinary = least_squares.solve(design.accurate_root(source, shift, 0, NO_ROWS), True).coef
        ordinary[0] += shift[-1] - shift[:-1] @ ordinary[1:]
    return Regression(fit, ordinary, int(n), int(total - n))
