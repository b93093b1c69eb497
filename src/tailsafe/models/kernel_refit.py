"""Kernel ridge regression on all the rows, with the few that would carry it discounted.

It solves by conjugate gradients, and so never holds the whole kernel.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tailsafe.base.types import Floats
from tailsafe.data.blocks import spans
from tailsafe.kernels.discount import size_limit
from tailsafe.models import discount
from tailsafe.models.kernel_groups import KernelProblem, evaluate
from tailsafe.models.least_squares import diagonal_scales

_TOLERANCE = 1e-7
_MOST_STEPS = 300
_GROSS = 10.0  # Times the usual limit on a residual.
_LANDMARKS = 500  # Rows whose kernel columns precondition the solver.
_ROWS_PER_LANDMARK = 8  # At least.
_DIAGONAL_BLOCK = 64  # Rows whose kernel is built at a time, for its diagonal alone.
_ZERO_EIGENVALUE = 1e-10  # Times the largest.
_PRECONDITIONER_FLOOR = 1e-12  # Times the largest eigenvalue.
_TINY = 1e-300  # Avoids 0 / 0 when there is no penalty.


class TargetFit(NamedTuple):
    """The fit to one target. The intercept restores the total that discounting took away."""

    duals: Floats
    intercept: float
    root_weights: Floats


class KernelRefit:
    """What the refits of all the targets share."""

    def __init__(self, problem: KernelProblem, outliers: int) -> None:
        self._problem = problem
        self._outliers = outliers
        self._sample_roots = np.sqrt(problem.weights)
        self._leverage = discount.excess_norms(_kernel_diagonal(problem))
        self._features = _nystrom_features(problem, self._leverage)

    def fit(self, y: Floats, pilot_duals: Floats) -> TargetFit | None:
        """None if a solve does not converge."""
        n = len(y)
        centred = y - np.median(y)
        wanted_budget = self._degrees_of_freedom() + discount.SURPRISE
        budget = discount.discount_budget(wanted_budget, int(np.count_nonzero(centred)))
        rounding = discount.ROUNDING * np.sqrt(n) * np.median(np.abs(y))

        def weigh(residuals: Floats, lenience: float = 1.0) -> Floats:
            sizes = np.abs(residuals) * self._sample_roots * self._leverage
            limit, garbage = size_limit(np.sort(sizes), rounding, n, budget, self._outliers)
            roots = discount.root_weights(sizes, limit * lenience, garbage)
            return np.where(roots < discount.NEGLIGIBLE, 0.0, roots)

        residuals = y - self._predict(pilot_duals)
        if np.median(np.abs(centred)) < np.median(np.abs(residuals)):
            residuals = centred  # The median is the better pilot.
        # The pilot oversmooths, so it only picks out gross rows; a fit on the rest judges all.
        first_roots = discount.drop_discounted(weigh(residuals, _GROSS))
        duals = self._solve(y, first_roots)
        if duals is None:
            return None
        roots = weigh(y - self._predict(duals))
        if not np.array_equal(roots, first_roots):
            duals = self._solve(y, roots)
        if duals is None:
            return None
        if roots.min() == 1:
            return TargetFit(duals, intercept=0.0, root_weights=roots)

        residuals = y - self._predict(duals)
        mild_roots = np.maximum(weigh(residuals, np.sqrt(budget)), roots)
        intercept = self._mean(residuals, mild_roots) - self._mean(residuals, roots)
        return TargetFit(duals, intercept, roots)

    def _predict(self, duals: Floats) -> Floats:
        problem = self._problem
        return evaluate(problem.kernel, problem.X, problem.X, duals)

    def _mean(self, residuals: Floats, root_weights: Floats) -> float:
        return float(np.average(residuals, weights=(self._sample_roots * root_weights) ** 2))

    def _degrees_of_freedom(self) -> float:
        """Of the fit, with far-out rows scaled back."""
        features = self._features * (self._sample_roots / self._leverage)[:, None]
        eigenvalues = np.linalg.eigvalsh(features.T @ features).clip(_TINY)
        return float((eigenvalues / (eigenvalues + self._problem.alpha)).sum())

    def _solve(self, y: Floats, root_weights: Floats) -> Floats | None:
        """The dual coefficients, or None if they do not converge."""
        roots = self._sample_roots * root_weights
        alpha = self._problem.alpha

        def system_times(vector: Floats) -> Floats:
            return roots * self._predict(roots * vector) + alpha * vector

        system = LinearOperator((len(y), len(y)), system_times, dtype=float)
        inverse = _preconditioner(self._features * roots[:, None], alpha)
        solution, failed = cg(system, roots * y, rtol=_TOLERANCE, maxiter=_MOST_STEPS, M=inverse)
        if failed:
            return None
        return np.asarray(roots * solution)


def _kernel_diagonal(problem: KernelProblem) -> Floats:
    X = problem.X
    cuts = spans(X.shape[0], cells=_DIAGONAL_BLOCK)
    return np.concatenate([problem.kernel(X[span], X[span]).diagonal() for span in cuts])


def _nystrom_features(problem: KernelProblem, leverage: Floats) -> Floats:
    """Rows whose inner products are close to the kernel, from landmarks that are not far out."""
    step = max(_ROWS_PER_LANDMARK, len(leverage) // _LANDMARKS)
    landmarks = problem.X[np.flatnonzero(leverage == 1)[::step]]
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
