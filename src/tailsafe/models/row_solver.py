"""Solve for data with many columns, on all the rows at once.

Such a fit passes near every row, wild or not, so the rows are first judged against a constant.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from tailsafe.base.blas import serial_blas
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Ints
from tailsafe.models.families import Terms
from tailsafe.models.linear_model import LinearModel, unshifted
from tailsafe.models.newton import Descent, Newton
from tailsafe.models.refit import MOST_FLEXIBLE_SOLVES, Weights, refit
from tailsafe.models.results import LinearFit
from tailsafe.models.row_model import Solver
from tailsafe.models.setting import Setting
from tailsafe.summaries import gram
from tailsafe.summaries.design import Discounted, Matrix, Rows, in_memory, squared_cells

_ROWS_PER_SAMPLED = 8
_FEWEST_SAMPLED = 64
_MOST_SAMPLED = 2048
_FEWEST_AGREEING = 2  # Rows that must agree on the effect of a rare column.
_LARGE = 5.0  # Times the median score: rows from here on may share a rare column.


def refit_rows(rows: Rows, model: LinearModel, solver: Solver | None, outliers: int) -> LinearFit:
    """With no `solver`, each solve is a pass that makes a Gram matrix."""
    setting = _setting(rows, model, outliers)
    row_solver = RowSolver(setting, rows, solver)
    weights = refit(row_solver, outliers, MOST_FLEXIBLE_SOLVES)
    return LinearFit.of(
        row_solver.with_total(row_solver.descent.coef, weights),
        discounted=Discounted.of(row_solver.used, weights.slopes),
        garbage=Discounted.of(row_solver.used, weights.real),
        descent=row_solver.descent,
        runaway=setting.runaway(row_solver.descent),
    )


def ordinary_fit(rows: Rows, model: LinearModel, start: Floats) -> Floats:
    """The intercept and slopes with no row discounted, or NaN if garbage defeats that fit."""
    row_solver = RowSolver(_setting(rows, model, outliers=0), rows, None)
    with np.errstate(all="ignore"), contextlib.suppress(InputError):
        descent = row_solver.descend(np.ones(len(row_solver.used)), start)
        if descent.has_converged:
            return descent.coef
    return np.full(len(start), np.nan)


def _setting(rows: Rows, model: LinearModel, outliers: int) -> Setting:
    sample_size = int(np.clip(len(rows) // _ROWS_PER_SAMPLED, _FEWEST_SAMPLED, _MOST_SAMPLED))
    return Setting.of(in_memory(rows), model, outliers=outliers, sample_size=sample_size)


class RowSolver:
    """Every row with weight is a suspect. `used` holds their positions."""

    def __init__(self, setting: Setting, rows: Rows, solver: Solver | None) -> None:
        self._setting = setting
        self._model = setting.model
        self._solver = solver
        self._X = rows.X
        self.used = np.flatnonzero(rows.weights_or_ones())
        without_features = replace(rows, X=np.empty((len(rows), 0)))
        self._columns = without_features[self.used]
        self._model.family.require_in_range(self._columns.y)
        self.sample_weights = self._columns.weights_or_ones().astype(np.float64)

        width = rows.X.shape[1]
        zeros, distances = setting.survey.features.measure(rows, np.zeros(width))
        if not np.isfinite(zeros.sum() + rows.y.sum() + rows.offsets.sum()):
            rows.require_finite(0)
        self.suspects = setting.suspects(self._columns, distances[self.used])
        start = np.zeros(width + 1)
        if self._model.has_intercept:
            start[0] = setting.constant_fit
        self.descent = Descent(start, 0, np.zeros(width + 1), has_converged=False)

    def start(self) -> Floats:
        linear = np.full(len(self.used), self._setting.constant_fit)
        linear += self._columns.offsets_or_zero()
        scores = self._model.family.terms(self._columns.y, linear).scores
        sizes = self._unexplained(scores)
        # A row with far-out features is not cleared by a target that happens to be typical.
        return np.maximum(sizes, np.median(sizes))

    def solve(self, weights: Floats) -> Floats:
        self.descent = self.descend(weights, self.descent.coef)
        return self._unexplained(self._model.family.misfits(self.terms(self.descent.coef)))

    def descend(self, weights: Floats, start: Floats) -> Descent:
        kept = np.flatnonzero(weights)
        positions = self.used[kept]
        columns = self._columns[kept]
        penalty = self._model.penalty(self._setting.survey.total_weight)
        newton = Newton(
            model=self._model,
            y=columns.y.astype(np.float64),
            weights=weights[kept] * self.sample_weights[kept],
            offsets=columns.offsets_or_zero(),
            predict=lambda coef: self._predict(coef)[positions],
            least_squares=lambda y, row_weights: self._least_squares(positions, y, row_weights),
            other_loss=lambda coef: penalty * float(coef[1:] @ coef[1:]) / 2,
            usual_information=self._setting.survey.total_weight * self._setting.usual_information,
        )
        return newton.descend(start)

    def overlaps(self, chosen: Ints, sizes: Floats, level: float) -> Floats:
        """With the diagonal of `M` alone, which is all of it for the levels of a category."""
        features = sparse.csr_array(self._X[self.used[chosen]], dtype=np.float64)
        variances = np.zeros(self._X.shape[0])
        variances[self.used] = (sizes / level) ** 2
        diagonal = _weighted_squares(self._X, variances)
        inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)
        return np.asarray((features @ sparse.diags_array(inverse) @ features.T).toarray())

    def with_total(self, coef: Floats, weights: Weights) -> Floats:
        """The coefficients, moved so that the predicted total is right."""
        step = weights.intercept_step(self._model.family, self.terms(coef), self.sample_weights)
        if step == 0:
            return coef
        return coef + step * self._constant_direction(self.used[weights.real > 0])

    @np.errstate(over="ignore", invalid="ignore")
    def terms(self, coef: Floats) -> Terms:
        linear = self._predict(coef)[self.used] + self._columns.offsets_or_zero()
        return self._model.family.terms(self._columns.y, linear)

    def _constant_direction(self, positions: Ints) -> Floats:
        """The intercept, a constant column or a category's full set of dummies, or else zeros.

        A tall fit solves for any columns that make a constant. Wide ones can do so by chance, in a
        way that new rows would not follow.
        """
        width = self._X.shape[1]
        if self._model.has_intercept:
            return np.append(1.0, np.zeros(width))
        slopes = _constant_column(self._X)
        if slopes is not None:
            return np.append(0.0, slopes)
        for columns in _possible_dummies(self._X, positions):
            direction = np.zeros(width + 1)
            direction[1:][columns] = 1.0
            if (self._predict(direction)[positions] == 1).all():
                return direction
        return np.zeros(width + 1)

    def _predict(self, coef: Floats) -> Floats:
        if sparse.issparse(self._X) or self._X.dtype == np.float64:
            return np.asarray(self._X @ coef[1:] + coef[0])
        chunks = Rows.of(self._X).chunks()  # The product would convert all of X at once.
        return np.concatenate([chunk.X @ coef[1:] + coef[0] for _, chunk in chunks])

    def _least_squares(self, positions: Ints, y: Floats, weights: Floats) -> Floats:
        n, width = self._X.shape
        if self._solver is not None:
            X = self._X if len(positions) == n else self._X[positions]
            slopes, intercept = self._solver(X, y, None if (weights == 1).all() else weights, 1.0)
            return np.append(intercept, slopes)
        rows = Rows(self._X, y=np.zeros(n), weights=np.zeros(n))
        rows.y[positions] = y
        rows.weights[positions] = weights
        shift = self._setting.shift
        penalties = np.full(width, self._model.penalty(self._setting.survey.total_weight))
        with serial_blas:
            root = gram.root_of_source(in_memory(rows), shift)
            return unshifted(self._model.solve(root, penalties=penalties), shift)

    def _unexplained(self, scores: Floats) -> Floats:
        """The scores' sizes, less any effect of a rare column on which several large ones agree.

        Neither a constant nor a penalised fit reaches such an effect.
        """
        sizes = np.abs(scores)
        limit = _LARGE * np.median(sizes)
        large = np.flatnonzero(sizes > limit)
        in_large = _nonzero_per_column(self._X[self.used[large]])
        shared = np.flatnonzero(in_large >= _FEWEST_AGREEING)
        if len(shared) == 0 or (in_large == len(large)).all():
            return sizes
        rare = shared[2 * in_large[shared] > _nonzero_per_column(self._X)[shared]]
        for column in sparse.csr_array(self._X[:, rare][self.used].T, dtype=float):
            members = column.nonzero()[-1]
            values = column.data[column.data != 0]
            effect = np.quantile(scores[members] / values, 0.5, method="lower")
            unexplained = np.abs(scores[members] - effect * values)
            sizes[members] = np.minimum(sizes[members], np.maximum(unexplained, limit))
        return sizes


def _nonzero_per_column(X: Matrix) -> Ints:
    if sparse.issparse(X):
        return np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
    counts = [np.count_nonzero(chunk.X, axis=0) for _, chunk in Rows.of(X).chunks()]
    return np.asarray(np.sum(counts, axis=0))


def _weighted_squares(X: Matrix, weights: Floats) -> Floats:
    """Each column's weighted sum of squares."""
    if sparse.issparse(X):
        return np.asarray(weights @ squared_cells(X))
    chunks = Rows.of(X, weights=weights).chunks(fewest_rows=1)
    return np.asarray(sum(chunk.weights @ squared_cells(chunk.X) for _, chunk in chunks))


def _constant_column(X: Matrix) -> Floats | None:
    """The slopes that predict 1 for every row from one constant column, if there is one."""
    ends = [X.min(axis=0), X.max(axis=0)]
    lowest, highest = (end.toarray().ravel() if sparse.issparse(end) else end for end in ends)
    constant = np.flatnonzero((lowest == highest) & (lowest != 0))
    if len(constant) == 0:
        return None
    slopes = np.zeros(X.shape[1])
    slopes[constant[0]] = 1 / float(lowest[constant[0]])
    return slopes


def _possible_dummies(X: Matrix, positions: Ints) -> Iterator[slice]:
    """Runs of columns in which each of these rows may have a single 1, found by a checksum.

    The rows are numbered. In a full set of dummies, the numbers of each column's rows add up to
    the sum of all the numbers.
    """
    numbers = np.zeros(X.shape[0])
    numbers[positions] = np.arange(1, len(positions) + 1)
    whole = int(numbers.sum())
    with np.errstate(over="ignore"):
        by_column = np.minimum(_weighted_squares(X, numbers), whole + 1).astype(np.int64)
    running = np.append(0, np.cumsum(by_column))
    starts = np.flatnonzero(by_column)
    stops = np.searchsorted(running, running[starts] + whole).clip(max=X.shape[1])
    for run in np.flatnonzero(running[stops] - running[starts] == whole):
        yield slice(starts[run], stops[run])
