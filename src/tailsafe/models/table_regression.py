"""A regression on the columns of a table, beside ordinary least squares."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.models import least_squares
from tailsafe.models.grouping import Grouping
from tailsafe.models.results import LinearFit
from tailsafe.models.tall_model import TallModel, unshifted_intercept
from tailsafe.models.tall_regression import fit_tall
from tailsafe.summaries import gram
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import take_survey
from tailsafe.summaries.sources import Source

MOST_LEVELS = 200  # A text column with more is an id or free text, and no category.
_MISSING = -1  # The code of a row with no level.


@dataclass(frozen=True)
class Formula:
    """The target and the features. A feature with `levels` is a category, relative to its first."""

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
        """The names of the design matrix's columns."""
        return [term for name in self.features for term in self._terms_of(name)]

    def notes(self) -> list[Note]:
        return [
            Note("baseline", f"Terms of {name!r} are relative to {levels[0]!r}.")
            for name, levels in self.levels.items()
            if levels
        ]

    def rows(self, table: pa.Table) -> Rows:
        """The design matrix, with no weight on a row that lacks any value."""
        y = table[self.target].to_numpy()
        X = np.zeros((len(y), len(self.terms)))
        complete = ~np.isnan(y)
        column = 0
        for name in self.features:
            if name in self.levels:
                codes = self._codes(table, name)
                has_term = codes > 0
                X[has_term, column + codes[has_term] - 1] = 1.0
                complete &= codes != _MISSING
            else:
                X[:, column] = table[name].to_numpy()
                complete &= ~np.isnan(X[:, column])
            column += len(self._terms_of(name))
        X[~complete] = 0.0
        return Rows(X, y=np.where(complete, y, 0.0), weights=complete.astype(float))

    def _terms_of(self, name: str) -> list[str]:
        if name in self.levels:
            return [f"{name}={level}" for level in self.levels[name][1:]]
        return [name]

    def _codes(self, table: pa.Table, name: str) -> Ints:
        levels = pa.array(self.levels[name], pa.string())
        codes: Ints = pc.index_in(table[name], levels).fill_null(_MISSING).to_numpy()
        return codes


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
    n, missing = source.reduce(lambda rows, _: _complete_and_missing(rows), operator.add)
    n_coefficients = len(formula.terms) + 1
    if n <= n_coefficients:
        raise InputError(f"{n_coefficients} coefficients need more than {n:,} complete rows")
    fit = fit_tall(source, TallModel(has_intercept=True, ridge=ridge), grouping)
    return Regression(fit, ordinary=_ordinary_fit(source), n=int(n), missing=int(missing))


def _complete_and_missing(rows: Rows) -> Ints:
    n_complete = np.count_nonzero(rows.weights)
    return np.array([n_complete, len(rows) - n_complete])


@np.errstate(all="ignore")
def _ordinary_fit(source: Source[Rows]) -> Floats:
    shift = take_survey(source).centre
    root = gram.accurate_root(source, shift)
    coef = least_squares.solve(root, has_intercept=True).coef
    coef[0] = unshifted_intercept(coef, shift)
    return coef
