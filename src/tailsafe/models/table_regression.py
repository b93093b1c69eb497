"""A regression on the columns of a table that is read in parts, beside ordinary least squares."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.models import least_squares
from tailsafe.models.fitting import fit_in_passes
from tailsafe.models.grouping import Grouping
from tailsafe.models.linear_model import LinearModel, unshifted
from tailsafe.models.results import LinearFit, collinearity_notes
from tailsafe.summaries import gram
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import ROUGH_SAMPLE, take_survey
from tailsafe.summaries.sources import Source

MOST_LEVELS = 200  # A text column with more is an id or free text, and no category.
_MISSING = -1  # The code of a row with no level.


def require_few_levels(name: str, levels: Sequence[object]) -> None:
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"column {name!r} holds {len(levels):,} different texts, such as "
            f"{levels[0]!r}, and a category may have at most {MOST_LEVELS}; leave it out, or "
            "merge its rare texts"
        )


def require_more_rows(n: int, *, n_terms: int) -> None:
    if n <= n_terms:
        raise InputError(
            f"a fit of {text.counted(n_terms, 'coefficient')} needs at least {n_terms + 1:,} "
            f"complete rows, got {n:,}"
        )


@dataclass(frozen=True)
class Features:
    """The target and the features. A feature with `levels` is a category, relative to its first."""

    target: str
    features: list[str]
    levels: dict[str, list[str]]

    def __post_init__(self) -> None:
        for name, levels in self.levels.items():
            require_few_levels(name, levels)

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

    def seen_in(self, tables: Source[pa.Table]) -> "Features":
        """Without the levels that no complete row has, which a baseline must not be."""
        if not self.levels:
            return self
        counts = tables.reduce(lambda table, _: self._level_counts(table), operator.add)
        is_seen = iter(counts > 0)
        levels = {
            name: [level for level in own_levels if next(is_seen)]
            for name, own_levels in self.levels.items()
        }
        return replace(self, levels=levels)

    def _level_counts(self, table: pa.Table) -> Ints:
        is_complete = self.rows(table).weights > 0
        counts = [
            np.bincount(self._codes(table, name)[is_complete], minlength=len(levels))
            for name, levels in self.levels.items()
        ]
        return np.concatenate(counts)

    def _terms_of(self, name: str) -> list[str]:
        if name in self.levels:
            return [f"{name}={level}" for level in self.levels[name][1:]]
        return [name]

    def _codes(self, table: pa.Table, name: str) -> Ints:
        levels = pa.array(self.levels[name], pa.string())
        codes: Ints = pc.index_in(table[name], levels).fill_null(_MISSING).to_numpy()
        return codes


class TableFit(NamedTuple):
    """The fit, and least squares' intercept and slopes, over the `n` complete rows."""

    fit: LinearFit
    terms: list[str]
    ordinary: Floats
    n: int
    missing: int
    notes: list[Note]


def regress_table(
    tables: Source[pa.Table], features: Features, grouping: Grouping, ridge: float
) -> TableFit:
    features = features.seen_in(tables)
    source = tables.map(features.rows)
    n, missing = source.reduce(lambda rows, _: _complete_and_missing(rows), operator.add)
    terms = ["(intercept)", *features.terms]
    require_more_rows(int(n), n_terms=len(terms))
    model = LinearModel(has_intercept=True, ridge=ridge)
    fit = fit_in_passes(source, model, grouping, width=len(features.terms))

    survey = take_survey(source, ROUGH_SAMPLE)
    shift = survey.centre
    with np.errstate(all="ignore"):
        ordinary = least_squares.solve(gram.root_of_source(source, shift), has_intercept=True)
        ordinary_coef = unshifted(ordinary.coef, shift)
    notes = features.notes() + collinearity_notes(ordinary.null_space, terms)
    return TableFit(fit, terms, ordinary_coef, n=int(n), missing=int(missing), notes=notes)


def _complete_and_missing(rows: Rows) -> Ints:
    n_complete = np.count_nonzero(rows.weights)
    return np.array([n_complete, len(rows) - n_complete])
