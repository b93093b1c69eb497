"""`KernelRidge`."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from sklearn import kernel_ridge
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_kernels
from sklearn.utils.validation import check_is_fitted

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Ints, Seed
from tailsafe.data.blocks import spans
from tailsafe.kernels import dealing
from tailsafe.learn import conventions
from tailsafe.medians.rules import choose
from tailsafe.models import discount
from tailsafe.models.grouping import (
    METHODS,
    Discounted,
    Grouping,
    Method,
    prediction_coordinates,
    trimmed_median_shares,
)
from tailsafe.models.kernel_solver import KernelProblem, sketch_features

_GROUP_UNKNOWNS = 40  # So a group gets 120 rows: much fewer and the average of fits oversmooths.
_LARGEST_GROUP = 4096  # Rows; its kernel takes 134 MB.
_MOST_REFITTED = 10_000
_LANDMARKS = 500  # Rows whose kernel columns precondition the refit.
_JUDGES = 1000  # Rows at which the geometric median compares the group fits.


class KernelRidge(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel ridge regression that never builds the kernel of all the rows.

    It fits groups first, which is Hsu and Sabato's Hilbert-space case (Theorem 21). `"select"` is
    the whole-sample variant of Algorithm 4, and `"geometric-median"` combines the group fits. Both
    keep those fits' bias. `"refit"` goes on to discount wild rows and solve on all the rows, by
    conjugate gradients; with none discounted, it is scikit-learn's fit. Each step costs `n**2`
    kernel values, so the default, `"auto"`, refits up to 10,000 rows and takes the median beyond.

    Args:
        alpha: As in scikit-learn. A group gets its share of it.
        kernel: As in scikit-learn, except `"precomputed"`; so are `gamma`, `degree`, `coef0` and
            `kernel_params`.

    Attributes:
        X_fit_: The rows that predictions are built from.
        dual_coef_: Their coefficients.
        intercept_: Restores the total that discounting took away; 0 if nothing was discounted.
        n_groups_: The number of groups used.
        discounted_rows_: As for `LinearRegression`, as is `discounted_weights_`.

    Examples:
        >>> x = np.random.default_rng(0).uniform(-3, 3, (2000, 1))
        >>> y = np.sin(x[:, 0])
        >>> y[0] = 1e6
        >>> KernelRidge(kernel="rbf").fit(x, y).predict([[1.57]]).round(1)
        array([1.])
    """

    intercept_: Any

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        method: Method | Literal["auto"] = "auto",
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each group, combine the fits as functions, and refit if the method says so."""
        checks.one_of("method", self.method, ("auto", *METHODS))
        checks.positive("alpha", self.alpha, or_zero=True)
        if self.kernel == "precomputed":
            raise InputError("kernel='precomputed' is the full kernel that this estimator avoids")
        X, y = conventions.validate(self, X, y, multi_output=True, y_numeric=True, dtype=np.float64)
        weights = conventions.checked_weights(sample_weight, len(y))
        used = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        weights = np.ones(len(y)) if weights is None else weights[used]
        X, targets = X[used], y[used].reshape(len(used), -1).astype(np.float64)
        method = self.method
        if method == "auto":
            method = "refit" if len(used) <= _MOST_REFITTED else "geometric-median"
        grouping = conventions.grouping_of(self, method)
        duals = self._fit_groups(X, targets, weights, grouping)
        intercepts, roots = np.zeros(targets.shape[1]), np.ones(targets.shape)
        if method == "refit":
            self._refit(X, targets, weights, grouping, duals, intercepts, roots)
        support = np.flatnonzero(duals.any(axis=1)) if duals.any() else np.arange(1)
        self.X_fit_, self.dual_coef_ = X[support], duals.reshape(-1, *y.shape[1:])[support]
        conventions.record_targets(
            self, intercepts, [Discounted.of(used, r) for r in roots.T], y.ndim
        )
        return self

    def predict(self, X: Any) -> Floats:
        """Predictions, computed a block of rows at a time."""
        check_is_fitted(self)
        X = conventions.validate(self, X, reset=False)
        return np.asarray(self._evaluate(X, self.X_fit_, self.dual_coef_) + self.intercept_)

    def _fit_groups(self, X: Any, targets: Floats, weights: Floats, grouping: Grouping) -> Floats:
        n = len(targets)
        strict = grouping.method == "select" or (
            grouping.outliers > 0 and grouping.method != "refit"
        )
        k = grouping.count(n, 1 if self.n_groups else _GROUP_UNKNOWNS, n, strict=strict)
        self.n_groups_ = k if self.n_groups else max(k, -(-n // _LARGEST_GROUP))
        groups = dealing.members(0, n, self.n_groups_, grouping.seed)
        duals = np.empty(targets.shape)
        for rows in groups:
            share = weights[rows].sum() / weights.sum()
            solver = kernel_ridge.KernelRidge(self.alpha * share, kernel="precomputed")
            duals[rows] = solver.fit(
                self._kernel(X[rows], X[rows]), targets[rows], weights[rows]
            ).dual_coef_
        for rows, share in zip(groups, self._shares(X, weights, groups, duals), strict=True):
            duals[rows] *= share
        return duals

    def _refit(
        self,
        X: Any,
        targets: Floats,
        weights: Floats,
        grouping: Grouping,
        duals: Floats,
        intercepts: Floats,
        roots: Floats,
    ) -> None:
        """Replace, in place, each target's duals, intercept and root weights."""
        n, base = len(targets), np.sqrt(weights)
        diagonal = np.concatenate([self._kernel(X[s], X[s]).diagonal() for s in spans(n, cells=64)])
        leverage = discount.excess_norms(diagonal)
        landmarks = X[np.flatnonzero(leverage == 1)[:: max(8, n // _LANDMARKS)]]
        features = sketch_features(self._kernel(X, landmarks), self._kernel(landmarks, landmarks))
        problem = KernelProblem(
            lambda v: self._evaluate(X, X, v), features, base, leverage, self.alpha
        )
        for j, y in enumerate(targets.T):
            if (found := problem.refit(y, duals[:, j], grouping.outliers)) is None:
                message = "the refit did not converge, so the fits' median stands; raise alpha"
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
            else:
                duals[:, j], intercepts[j], roots[:, j] = found

    def _shares(self, X: Any, weights: Floats, groups: list[Ints], duals: Floats) -> Floats:
        judges = X if self.method == "select" else X[:: len(weights) // _JUDGES + 1]
        values = np.array([self._evaluate(judges, X[rows], duals[rows]) for rows in groups])
        if self.method != "select":
            return trimmed_median_shares(prediction_coordinates(values.reshape(len(groups), -1)))
        # By the reproducing property, the values at a group's rows give the inner products.
        inner = np.array([np.tensordot(values[:, rows], duals[rows]) for rows in groups])
        penalty = self.alpha * (inner.diagonal() + inner.diagonal()[:, None] - inner - inner.T)
        errors = np.array([((values - own) ** 2).sum(axis=2) @ weights for own in values])
        return np.asarray(np.eye(len(groups))[choose([np.abs(errors + penalty)])[0]])

    def _evaluate(self, X: Any, support: Any, duals: Floats) -> Floats:
        cuts = spans(X.shape[0], len(duals), cells=2**18)
        return np.concatenate([self._kernel(X[span], support) @ duals for span in cuts])

    def _kernel(self, A: Any, B: Any) -> Floats:
        named = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        options = (self.kernel_params or {}) if callable(self.kernel) else named
        return np.asarray(pairwise_kernels(A, B, metric=self.kernel, filter_params=True, **options))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
