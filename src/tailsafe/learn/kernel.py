"""`KernelRidge`."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_kernels
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Seed
from tailsafe.learn import conventions
from tailsafe.models import kernel_groups
from tailsafe.models.estimator_groups import used_rows
from tailsafe.models.grouping import METHODS, Method
from tailsafe.models.kernel_groups import KernelProblem
from tailsafe.models.kernel_solver import KernelRows, NotConvergedError
from tailsafe.summaries.design import Discounted, Matrix

_MOST_REFITTED = 10_000
_NOT_CONVERGED = "the refit did not converge, so the groups' median fit is used; raise alpha"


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
        >>> import numpy as np
        >>> x = np.random.default_rng(0).uniform(-3, 3, (2000, 1))
        >>> y = np.sin(x[:, 0])
        >>> y[0] = 1e6
        >>> KernelRidge(kernel="rbf").fit(x, y).predict([[1.57]]).round(1)
        array([1.])
    """

    intercept_: float | Floats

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
        """Fit each group, combine the fits as functions, and refit if the method says so.

        If the refit does not converge, the combined fit stands, with a `ConvergenceWarning`.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If the data are a Dask collection, or an option has the wrong type.
        """
        checks.one_of("method", self.method, ("auto", *METHODS))
        checks.positive("alpha", self.alpha, or_zero=True)
        if self.kernel == "precomputed":
            raise InputError("kernel='precomputed' is the full kernel that this estimator avoids")
        X, y = conventions.validate(self, X, y, multi_output=True, y_numeric=True, dtype=np.float64)
        weights = conventions.checked_weights(sample_weight, len(y))
        used = used_rows(len(y), weights)
        n = len(used)
        problem = KernelProblem(
            kernel=self._kernel,
            X=X[used],
            targets=y[used].reshape(n, -1).astype(np.float64),
            weights=np.ones(n) if weights is None else weights[used],
            alpha=self.alpha,
        )
        grouping = conventions.grouping_of(self, self._method_for(n))
        groups = kernel_groups.deal_groups(n, grouping)
        duals = kernel_groups.median_of_kernel_fits(problem, groups, grouping)

        n_targets = duals.shape[1]
        intercepts = np.zeros(n_targets)
        discounted = [Discounted()] * n_targets
        if grouping.is_refit:
            rows = KernelRows(problem)
            for target in range(n_targets):
                try:
                    fit = rows.refit(problem.targets[:, target], duals[:, target], self.outliers)
                except NotConvergedError:
                    warnings.warn(_NOT_CONVERGED, ConvergenceWarning, stacklevel=2)
                    continue
                duals[:, target] = fit.duals
                intercepts[target] = fit.intercept
                discounted[target] = Discounted.of(used, fit.weights)

        support = np.flatnonzero(duals.any(axis=1))
        if len(support) == 0:  # A kernel needs at least one row.
            support = np.arange(1)
        flat = y.ndim == 1
        self.X_fit_ = problem.X[support]
        self.dual_coef_ = duals[support, 0] if flat else duals[support]
        self.n_groups_ = len(groups)
        conventions.record_targets(self, intercepts, discounted, flat=flat)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict, a block of rows at a time.

        Returns:
            The predicted means, with a column for each target if `y` had columns.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
            TypeError: If `X` is a Dask collection.
        """
        check_is_fitted(self)
        X = conventions.validate(self, X, reset=False)
        values = kernel_groups.evaluate(self._kernel, X, self.X_fit_, self.dual_coef_)
        return values + self.intercept_

    def _method_for(self, n: int) -> Method:
        if self.method != "auto":
            return self.method
        return "refit" if n <= _MOST_REFITTED else "geometric-median"

    def _kernel(self, A: Matrix, B: Matrix) -> Floats:
        if callable(self.kernel):
            options = self.kernel_params or {}
        else:
            options = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        return np.asarray(pairwise_kernels(A, B, metric=self.kernel, filter_params=True, **options))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
