"""Solve kernel ridge regression on all the rows, by conjugate gradients.

It never holds the whole kernel.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tailsafe.base.types import Floats, Ints
from tailsafe.data.blocks import spans
from tailsafe.models import discount, least_squares
from tailsafe.models.families import NORMAL
from tailsafe.models.grouping import off_median
from tailsafe.models.kernel_groups import KernelProblem, evaluate
from tailsafe.models.least_squares import diagonal_scales
from tailsafe.models.refit import MOST_FLEXIBLE_SOLVES, Suspects, refit
from tailsafe.summaries.design_survey import importance_of, usual_weight_of

_TOLERANCE = 1e-7
_MOST_STEPS = 300
_FAR = 10.0  # Times the usual distance: such a row is no landmark.
_LANDMARKS = 500  # Rows whose kernel columns precondition the solver.
_ROWS_PER_LANDMARK = 8  # At least.
_DIAGONAL_BLOCK = 64  # Rows whose kernel is built at a time, for its diagonal alone.
_ZERO_EIGENVALUE = 1e-10  # Times the largest.
_PRECONDITIONER_FLOOR = 1e-12  # Times the largest eigenvalue.
_TINY = 1e-300  # Avoids 0 / 0 when there is no penalty.


class NotConvergedError(Exception):
    """Conjugate gradients ran out of steps."""


class TargetFit(NamedTuple):
    """The fit to one target. The intercept restores the total that clipping took away."""

    duals: Floats
    intercept: float
    weights: Floats


class KernelRows:
    """What the refits of all the targets share."""

    def __init__(self, problem: KernelProblem) -> None:
        self.problem = problem
        self.distances = _distances(_kernel_diagonal(problem))
        self.features = _nystrom_features(problem, np.flatnonzero(self.distances < _FAR))

    def refit(self, y: Floats, pilot_duals: Floats, outliers: int) -> TargetFit:
        solver = _KernelSolver(self, y, pilot_duals)
        weights = refit(solver, outliers, MOST_FLEXIBLE_SOLVES)
        terms = NORMAL.terms(y, solver.predictions)
        intercept = weights.intercept_step(NORMAL, terms, self.problem.weights)
        return TargetFit(solver.duals, intercept, weights.slopes)

    def predict(self, duals: Floats) -> Floats:
        problem = self.problem
        return evaluate(problem.kernel, problem.X, problem.X, duals)

    def degrees_of_freedom(self) -> float:
        """Of the fit, with far-out rows scaled back."""
        scales = np.sqrt(self.problem.weights) / np.maximum(self.distances / _FAR, 1)
        features = self.features * scales[:, None]
        eigenvalues = np.linalg.eigvalsh(features.T @ features).clip(_TINY)
        return float((eigenvalues / (eigenvalues + self.problem.alpha)).sum())


class _KernelSolver:
    """Every row is a suspect."""

    def __init__(self, rows: KernelRows, y: Floats, pilot_duals: Floats) -> None:
        self._rows = rows
        self._y = y
        self.duals = pilot_duals
        self.predictions = rows.predict(pilot_duals)
        self.suspects = Suspects(
            targets=y,
            distances=rows.distances,
            importance=importance_of(rows.problem.weights, usual_weight_of(rows.problem.weights)),
            family=NORMAL,
            n=len(y),
            n_differing=int(off_median(y).sum()),
            unknowns=rows.degrees_of_freedom(),
            rounding=discount.ROUNDING * float(np.median(np.abs(y))),
            trusts_start=False,  # The groups' fits are too smooth.
        )

    def start(self) -> Floats:
        """The residuals from the median of the group fits, or from the target's own if better."""
        candidates = (self._y - self.predictions, self._y - np.median(self._y))
        return min(candidates, key=lambda residuals: np.median(np.abs(residuals)))

    def solve(self, weights: Floats) -> Floats:
        roots = np.sqrt(self._rows.problem.weights * weights)
        alpha = self._rows.problem.alpha

        def system_times(vector: Floats) -> Floats:
            return roots * self._rows.predict(roots * vector) + alpha * vector

        system = LinearOperator((len(roots), len(roots)), system_times, dtype=float)
        inverse = _preconditioner(self._rows.features * roots[:, None], alpha)
        target = roots * self._y
        solution, failed = cg(system, target, rtol=_TOLERANCE, maxiter=_MOST_STEPS, M=inverse)
        if failed:
            raise NotConvergedError
        self.duals = roots * solution
        self.predictions = self._rows.predict(self.duals)
        return self._y - self.predictions

    def overlaps(self, chosen: Ints, sizes: Floats, level: float) -> Floats:
        features = self._rows.features
        # The penalty tells the fit as much as rows would that had the usual noise.
        noise = np.median(sizes) / level
        penalty_rows = noise * np.sqrt(self._rows.problem.alpha) * np.eye(features.shape[1])
        weighted = features * (sizes / level)[:, None]
        return least_squares.overlaps(features[chosen], weighted, penalty_rows)


def _distances(squared_norms: Floats) -> Floats:
    """From 1 up, by the rows' norms in the kernel's own space."""
    norms = np.sqrt(np.fmin(np.abs(squared_norms), discount.LARGEST_SIZE))
    if not norms.any():
        return np.ones(len(norms))
    return np.asarray(np.hypot(1, norms / np.median(norms[norms > 0])))


def _kernel_diagonal(problem: KernelProblem) -> Floats:
    X = problem.X
    cuts = spans(X.shape[0], cells=_DIAGONAL_BLOCK)
    return np.concatenate([problem.kernel(X[span], X[span]).diagonal() for span in cuts])


def _nystrom_features(problem: KernelProblem, usable: Ints) -> Floats:
    """Rows whose inner products are close to the kernel, from landmarks among the usable rows."""
    step = max(_ROWS_PER_LANDMARK, len(problem.weights) // _LANDMARKS)
    landmarks = problem.X[usable[::step]]
    among = problem.kernel(landmarks, landmarks)
    scales = diagonal_scales(among)
    eigenvalues, axes = np.linalg.eigh(among / scales / scales[:, None])
    kept = eigenvalues > _ZERO_EIGENVALUE * np.abs(eigenvalues).max()
    whitener = axes[:, kept] / np.sqrt(eigenvalues[kept]) / scales[:, None]
    return np.asarray(problem.kernel(problem.X, landmarks) @ whitener)


def _preconditioner(features: Floats, alpha: float) -> LinearOperator:
    """A multiple of the inverse of `features @ features.T + alpha * I`, by Woodbury's identity."""
    eigenvalues, axes = np.linalg.eigh(features.T @ features)
    floor = alpha + _PRECONDITIONER_FLOOR * eigenvalues.max(initial=1)
    basis = features @ (axes / np.sqrt(eigenvalues.clip(0) + floor))
    n = len(features)
    return LinearOperator((n, n), lambda vector: vector - basis @ (vector @ basis), dtype=float)
