"""`LinearRegression`, `Ridge` and `Lasso`."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import as_numbers, is_dask
from tailsafe.learn import conventions
from tailsafe.models import row_model, slope_solvers
from tailsafe.models.fitting import fit_in_passes, refit_in_memory
from tailsafe.models.grouping import Grouping, Method
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.results import LinearFit
from tailsafe.models.row_groups import median_of_row_fits
from tailsafe.models.row_model import RowModel
from tailsafe.summaries.design import Matrix, Rows, in_memory

_PENALISED_UNKNOWNS = 10  # A penalty needs no row for each column, so groups are sized by this.
_TALL_FOR_GROUPS = 9  # Rows for each column from which groups are fitted from Gram matrices.
_MOST_SPARSE_FOR_GROUPS = 50  # With more columns, making sparse groups dense costs too much.


class _Linear(conventions.Unpickled, MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What the linear models share. Each says how to fit from Gram matrices, and from rows."""

    fit_intercept: bool
    positive: bool
    _flattens_one_column = True  # Each follows its namesake on a `y` of shape (n, 1).

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target in turn. `X` may be dense, sparse, memory-mapped or a Dask collection.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If an option has the wrong type, or `Lasso` is to fit groups on Dask.
        """
        grouping = conventions.grouping_of(self)
        checks.flag("fit_intercept", self.fit_intercept)
        checks.flag("positive", self.positive)
        if is_dask(X):
            fits = [
                self._fit_dask(X, target, sample_weight, alpha, grouping)
                for target, alpha in self._targets_and_alphas(y)
            ]
        else:
            # The first pass finds NaN and infinity in X at no extra cost.
            X, y = conventions.validate(
                self, X, y, multi_output=True, y_numeric=True, ensure_all_finite=False
            )
            if sparse.issparse(y):
                y = y.toarray()
            y = as_numbers(y, "y")
            weights = conventions.checked_weights(sample_weight, len(y))
            fits = [
                self._fit_rows(Rows.of(X, target, weights), alpha, grouping)
                for target, alpha in self._targets_and_alphas(y)
            ]

        flat = y.ndim == 1 or (len(fits) == 1 and self._flattens_one_column)
        self.coef_ = fits[0].coef if flat else np.array([fit.coef for fit in fits])
        self.n_groups_ = min(fit.n_groups for fit in fits)
        intercepts = np.array([fit.intercept for fit in fits])
        conventions.record_targets(self, intercepts, [fit.discounted for fit in fits], flat=flat)
        if y.ndim > 1 and self.fit_intercept:
            self.intercept_ = intercepts
        return self

    def predict(self, X: Any) -> Any:
        """Predict the mean of the target for each row.

        Returns:
            An array, with a column for each target if there are several. It is lazy if `X` is Dask.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
        """
        return conventions.validate_new(self, X) @ self.coef_.T + self.intercept_

    def _targets_and_alphas(self, y: Any) -> list[tuple[Any, float]]:
        targets = _targets(y)
        alphas = np.ravel(np.array(getattr(self, "alpha", 0.0), object))
        if len(alphas) not in (1, len(targets)):
            raise InputError(f"alpha has {len(alphas)} values, but y has {len(targets)} columns")
        return [
            (target, checks.positive("alpha", alpha, or_zero=True))
            for target, alpha in zip(targets, np.broadcast_to(alphas, len(targets)), strict=True)
        ]

    def _fit_rows(self, rows: Rows, alpha: float, grouping: Grouping) -> LinearFit:
        n, width = rows.X.shape
        model = self._model(alpha)
        on_rows = self._row_model(alpha, width)
        if grouping.is_refit:
            return refit_in_memory(rows, model, on_rows.solver, grouping.outliers)
        is_tall = n > _TALL_FOR_GROUPS * (width + 1)
        can_be_dense = not rows.is_sparse or width <= _MOST_SPARSE_FOR_GROUPS
        if is_tall and can_be_dense and model.slope_solver is None:
            return fit_in_passes(in_memory(rows), model, grouping, width=width)
        assert_all_finite(rows.X, input_name="X")
        return median_of_row_fits(rows, on_rows, grouping)

    def _fit_dask(
        self, X: Any, y: Any, weights: Any, alpha: float, grouping: Grouping
    ) -> LinearFit:
        model = self._model(alpha)
        if model.slope_solver is not None and not grouping.is_refit:
            raise TypeError(f"{self!r} cannot run on a Dask collection without loading it")
        source = conventions.dask_rows(self, X, y, weights)
        return fit_in_passes(source, model, grouping, width=self.n_features_in_)

    def _model(self, alpha: float) -> LinearModel:
        raise NotImplementedError

    def _row_model(self, alpha: float, width: int) -> RowModel:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _targets(y: Any) -> list[Any]:
    if y is None:
        raise InputError("y is required, got None")
    if y.ndim == 1:
        return [y]
    by_position = y.iloc if hasattr(y, "iloc") else y
    return [by_position[:, column] for column in range(y.shape[1])]


class LinearRegression(_Linear):
    """Least squares that a few wild rows cannot carry, with predicted totals kept right.

    The default drops garbage, and clips the few rows that would carry any one direction of the fit.
    On clean data it discounts nothing, and equals ordinary least squares. It is tuned by
    simulation; only `method="select"` has Hsu and Sabato's guarantee (Theorems 19 and 20).

    Args:
        fit_intercept: As in scikit-learn, and so is `positive`.
        copy_X: Changes nothing, and nor do `tol` and `n_jobs`.
        whole_sample: Compare group fits in the whole sample's norm, the paper's variant.

    Attributes:
        coef_: The slopes, with a row for each target if there are several.
        intercept_: The intercept, or one for each target.
        n_groups_: The number of groups used. The default uses 1.
        discounted_rows_: Positions of the rows given less than full weight, lightest first. With
            several targets, a list of such arrays.
        discounted_weights_: Their weights, from 0 to 1.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(1000, 2))
        >>> y = X @ [3, -1] + rng.normal(size=1000)
        >>> y[7] = 1e9
        >>> model = LinearRegression().fit(X, y)
        >>> model.coef_.round(1), model.discounted_rows_
        (array([ 3., -1.]), array([7]))
    """

    _flattens_one_column = False

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        method: Method = "refit",
        whole_sample: bool = False,
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.method = method
        self.whole_sample = whole_sample
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def _model(self, alpha: float) -> LinearModel:
        return LinearModel(
            has_intercept=self.fit_intercept,
            ridge=alpha,
            slope_solver=slope_solvers.nonnegative if self.positive else None,
            whole_sample=checks.flag("whole_sample", self.whole_sample),
        )

    def _row_model(self, alpha: float, width: int) -> RowModel:
        unknowns = width + 1 if self.fit_intercept else width
        if alpha:
            unknowns = min(unknowns, _PENALISED_UNKNOWNS)
        return RowModel(
            solver=row_model.ridge_solver(
                alpha, has_intercept=self.fit_intercept, is_positive=self.positive
            ),
            unknowns=unknowns,
            ridge=alpha,
            norm="whole-sample" if self.whole_sample else "group",
        )


class Ridge(LinearRegression):
    """`LinearRegression` with scikit-learn's ridge penalty (Hsu and Sabato, Theorem 21).

    Args:
        alpha: The penalty on the sum of squared errors, or one for each target. A group gets its
            share of it.
        solver: Changes nothing, and nor do `copy_X`, `max_iter` and `tol`.

    Examples:
        >>> Ridge(alpha=5).fit([[0], [1], [2], [3], [4], [5]], [0, 2, 4, 6, 8, 10]).coef_.round(2)
        array([1.56])
    """

    _flattens_one_column = True
    n_iter_ = 1

    def __init__(
        self,
        alpha: float | Floats = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        method: Method = "refit",
        whole_sample: bool = False,
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.method = method
        self.whole_sample = whole_sample
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state


class Lasso(_Linear):
    """The Lasso for heavy-tailed noise, on scikit-learn's solver.

    `method="select"` is Hsu and Sabato's Theorem 24: a Lasso on each group, then Algorithm 2 on the
    coefficients. The default discounts rows as `LinearRegression` does, and has its attributes.

    Args:
        alpha: As in scikit-learn: the penalty on half the mean squared error.
        max_iter: As in scikit-learn.
        tol: As in scikit-learn.
        positive: Keep the slopes at or above 0.
        precompute: Changes nothing, and nor do `copy_X`, `warm_start` and `selection`.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(1000, 4))
        >>> Lasso(alpha=0.3).fit(X, 3 * X[:, 0] + rng.standard_t(1.5, 1000)).coef_.round(1) + 0
        array([2.6, 0. , 0. , 0. ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        selection: str = "cyclic",
        method: Method = "refit",
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.selection = selection
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def _model(self, alpha: float) -> LinearModel:
        self.n_iter_ = 1

        def solve(root: Floats, total_weight: float) -> Floats:
            slopes, steps = slope_solvers.lasso(root, alpha * total_weight, self._solver_options())
            self.n_iter_ = max(self.n_iter_, steps)
            return slopes

        return LinearModel(has_intercept=self.fit_intercept, slope_solver=solve)

    def _row_model(self, alpha: float, width: int) -> RowModel:
        solver = linear_model.Lasso(
            alpha,
            fit_intercept=self.fit_intercept,
            # A refit solves nearly the same problem again, but groups must not share their fits.
            warm_start=self.method == "refit",
            **self._solver_options(),
        )

        def solve(
            X: Matrix, y: Floats, weights: Floats | None, share: float
        ) -> tuple[Floats, float]:
            fit = row_model.slopes_and_intercept(solver, X, y, weights)
            self.n_iter_ = max(self.n_iter_, solver.n_iter_)
            return fit

        return RowModel(
            solver=solve,
            unknowns=min(width + 1, _PENALISED_UNKNOWNS),
            norm="coefficients",
        )

    def _solver_options(self) -> dict[str, float]:
        return {
            "max_iter": checks.whole("max_iter", self.max_iter),
            "tol": checks.positive("tol", self.tol, or_zero=True),
            "positive": self.positive,
        }
