"""`LinearRegression`, `Ridge` and `Lasso`."""

import functools
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import assert_all_finite

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import as_numbers, is_dask
from tailsafe.learn import conventions
from tailsafe.models.grouping import Grouping, LinearFit, Method
from tailsafe.models.row_regression import RowModel, fit_rows
from tailsafe.models.tall_regression import Model, fit_tall
from tailsafe.summaries.design import Rows, in_memory

_DENSE_ENOUGH = 50  # Sparse data with up to this many columns take the dense path.
_PENALISED_UNKNOWNS = 10  # A penalty needs no row for each column, so groups are sized by this.


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    _flattens_one_column = True  # Each follows its namesake on a `y` of shape (n, 1).

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target in turn. `X` may be dense, sparse, memory-mapped or a Dask collection."""
        grouping = conventions.grouping_of(self)
        checks.flag("fit_intercept", self.fit_intercept)
        if is_dask(X):
            fits = [self._fit_dask(X, target, sample_weight, grouping) for target in _targets(y)]
        else:
            # The first pass finds NaN and infinity in X for nothing.
            X, y = conventions.validate(
                self, X, y, multi_output=True, y_numeric=True, ensure_all_finite=False
            )
            y = as_numbers(y.toarray() if hasattr(y, "toarray") else y, "y")
            weights = conventions.checked_weights(sample_weight, len(y))
            fits = [self._fit_one(Rows.of(X, target, weights), grouping) for target in _targets(y)]
        coefs, intercepts, counts, discounted = zip(*fits, strict=True)
        ndim = 1 if len(fits) == 1 and self._flattens_one_column else y.ndim
        self.coef_ = coefs[0] if ndim == 1 else np.array(coefs)
        self.n_groups_ = min(counts)
        conventions.record_targets(self, np.array(intercepts), discounted, ndim)
        return self

    def predict(self, X: Any) -> Any:
        """Predicted means. For a Dask collection they are a lazy Dask array."""
        return conventions.validate_new(self, X) @ self.coef_.T + self.intercept_

    def _fit_one(self, rows: Rows, grouping: Grouping) -> LinearFit:
        n, width = rows.X.shape
        is_dense = isinstance(rows.X, np.ndarray) or width <= _DENSE_ENOUGH
        if is_dense and (model := self._tall_model(rows, n / (width + 1), grouping)):
            return fit_tall(in_memory(rows), model, grouping)
        assert_all_finite(rows.X, input_name="X")
        return fit_rows(rows, self._row_model(width), grouping)

    def _fit_dask(self, X: Any, y: Any, weights: Any, grouping: Grouping) -> LinearFit:
        if (model := self._tall_model(None, np.inf, grouping)) is None:
            raise TypeError(f"{self!r} cannot run on a Dask collection without loading it")
        return fit_tall(conventions.dask_rows(self, X, y, weights), model, grouping)

    def _tall_model(self, rows: Rows | None, height: float, grouping: Grouping) -> Model | None:
        """How to fit from Gram matrices, at `height` rows for each column, if that is possible."""
        raise NotImplementedError

    def _row_model(self, width: int) -> RowModel:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _targets(y: Any) -> list[Any]:
    if y is None:
        raise InputError("y is required, got None")
    columns = getattr(y, "iloc", y)
    return [y] if y.ndim == 1 else [columns[:, j] for j in range(y.shape[1])]


def _solved(estimator: Any, X: Any, y: Floats, weights: Floats | None) -> tuple[Floats, float]:
    estimator.fit(X, y.astype(np.float64), sample_weight=weights)
    return estimator.coef_.astype(np.float64), float(estimator.intercept_)


class LinearRegression(_Linear):
    """Least squares that a few wild rows cannot carry, with predicted totals kept right.

    The default fits groups, selects one by Hsu and Sabato's Algorithm 4, and uses its residuals to
    refit on all rows. On clean data it discounts nothing, and equals ordinary least squares. It is
    tuned by simulation; only `method="select"` has the paper's guarantee (Theorems 19 and 20).

    Args:
        fit_intercept: As in scikit-learn.
        whole_sample: Compare group fits in the whole sample's norm, the paper's variant.

    Attributes:
        coef_: The slopes, with a row for each target if there are several.
        intercept_: The intercept, or one for each target.
        n_groups_: The number of groups used. The default uses 1 on wide or large sparse data.
        discounted_rows_: Positions of the rows given less than full weight, lightest first. With
            several targets, a list of such arrays.
        discounted_weights_: Their weights, from 0 to 1.

    Examples:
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
        method: Method = "refit",
        whole_sample: bool = False,
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.method = method
        self.whole_sample = whole_sample
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    @property
    def _ridge(self) -> float:
        return 0.0

    def _tall_model(self, rows: Rows | None, height: float, grouping: Grouping) -> Model | None:
        least_height = 2 if grouping.method == "refit" else 9
        model = Model(
            self.fit_intercept, self._ridge, checks.flag("whole_sample", self.whole_sample)
        )
        return model if height > least_height else None

    def _row_model(self, width: int) -> RowModel:
        def solve(X: Any, y: Floats, weights: Floats | None, share: float) -> tuple[Floats, float]:
            solver = (
                linear_model.Ridge(self._ridge * share)
                if self._ridge
                else linear_model.LinearRegression()
            )
            return _solved(solver.set_params(fit_intercept=self.fit_intercept), X, y, weights)

        unknowns = width + self.fit_intercept
        if self._ridge:
            unknowns = min(unknowns, _PENALISED_UNKNOWNS)
        norm: Any = "whole-sample" if self.whole_sample else "group"
        return RowModel(solve, self.fit_intercept, unknowns, self._ridge, norm)


class Ridge(LinearRegression):
    """`LinearRegression` with scikit-learn's ridge penalty (Hsu and Sabato, Theorem 21).

    Args:
        alpha: The penalty on the sum of squared errors. A group gets its share of it.

    Examples:
        >>> Ridge(alpha=5).fit([[0], [1], [2], [3], [4], [5]], [0, 2, 4, 6, 8, 10]).coef_.round(2)
        array([1.56])
    """

    _flattens_one_column = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        method: Method = "refit",
        whole_sample: bool = False,
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        super().__init__(
            fit_intercept=fit_intercept,
            method=method,
            whole_sample=whole_sample,
            n_groups=n_groups,
            outliers=outliers,
            random_state=random_state,
        )

    @property
    def _ridge(self) -> float:
        return checks.positive("alpha", self.alpha, or_zero=True)


class Lasso(_Linear):
    """The Lasso for heavy-tailed noise, on scikit-learn's solver.

    `method="select"` is Hsu and Sabato's Theorem 24: a Lasso on each group, then Algorithm 2 on the
    coefficients. The default discounts rows as `LinearRegression` does, and has its attributes.

    Args:
        alpha: As in scikit-learn: the penalty on half the mean squared error.
        max_iter: As in scikit-learn.
        tol: As in scikit-learn.
        positive: Keep the slopes at or above 0.

    Examples:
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
        max_iter: int = 1000,
        tol: float = 1e-4,
        positive: bool = False,
        method: Method = "refit",
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.positive = positive
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def _tall_model(self, rows: Rows | None, height: float, grouping: Grouping) -> Model | None:
        if rows is None or grouping.method != "refit" or height < 9:
            return None
        total = rows.weights.sum() if len(rows.weights) else len(rows)
        return Model(
            self.fit_intercept, final_slopes=functools.partial(self._from_root, total=total)
        )

    def _from_root(self, root: Floats, total: float) -> Floats:
        """The root's few rows have the same sum of squared errors as all the data."""
        _, slopes, _, [steps] = linear_model.lasso_path(
            np.asfortranarray(root[:, :-1]),
            root[:, -1].copy(),
            alphas=np.array(
                [checks.positive("alpha", self.alpha, or_zero=True) * total / len(root)]
            ),
            precompute=False,
            return_n_iter=True,
            check_input=False,
            **self._solver_options(),
        )
        self.n_iter_ = max(steps, 1)
        return np.asarray(slopes[:, 0])

    def _row_model(self, width: int) -> RowModel:
        self.n_iter_ = 0
        # A refit solves nearly the same problem again, but groups must not see each other's fits.
        options = {"fit_intercept": self.fit_intercept, "warm_start": self.method == "refit"}
        solver = linear_model.Lasso(self.alpha, **options, **self._solver_options())

        def solve(X: Any, y: Floats, weights: Floats | None, share: float) -> tuple[Floats, float]:
            fit = _solved(solver, X, y, weights)
            self.n_iter_ = max(self.n_iter_, solver.n_iter_, 1)
            return fit

        return RowModel(
            solve, self.fit_intercept, min(width + 1, _PENALISED_UNKNOWNS), norm="coefficients"
        )

    def _solver_options(self) -> dict[str, Any]:
        return {
            "max_iter": checks.whole("max_iter", self.max_iter),
            "tol": checks.positive("tol", self.tol, or_zero=True),
            "positive": checks.flag("positive", self.positive),
        }
