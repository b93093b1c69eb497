"""`LinearRegression`, `Ridge` and `Lasso`."""

import functools
import math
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
from tailsafe.models.grouping import Grouping, Method
from tailsafe.models.results import LinearFit
from tailsafe.models.row_groups import median_of_row_fits
from tailsafe.models.row_model import RowModel
from tailsafe.models.row_refit import refit_rows
from tailsafe.models.tall_model import TallModel
from tailsafe.models.tall_regression import fit_tall
from tailsafe.summaries.design import Matrix, Rows, in_memory

_DENSE_ENOUGH = 50  # Sparse data with up to this many columns take the dense path.
_PENALISED_UNKNOWNS = 10  # A penalty needs no row for each column, so groups are sized by this.
# Rows for each column from which a fit is made from Gram matrices.
_TALL_FOR_ONE_FIT = 2
_TALL_FOR_GROUPS = 9


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What the linear models share. Each says how to fit tall data, and how to fit any other."""

    fit_intercept: bool
    _flattens_one_column = True  # Each follows its namesake on a `y` of shape (n, 1).

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target in turn. `X` may be dense, sparse, memory-mapped or a Dask collection.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If an option has the wrong type, or `Lasso` is given a Dask collection.
        """
        grouping = conventions.grouping_of(self)
        checks.flag("fit_intercept", self.fit_intercept)
        if is_dask(X):
            fits = [self._fit_dask(X, target, sample_weight, grouping) for target in _targets(y)]
        else:
            # The first pass finds NaN and infinity in X at no extra cost.
            X, y = conventions.validate(
                self, X, y, multi_output=True, y_numeric=True, ensure_all_finite=False
            )
            if sparse.issparse(y):
                y = y.toarray()
            y = as_numbers(y, "y")
            weights = conventions.checked_weights(sample_weight, len(y))
            fits = [self._fit_rows(Rows.of(X, target, weights), grouping) for target in _targets(y)]

        flat = y.ndim == 1 or (len(fits) == 1 and self._flattens_one_column)
        self.coef_ = fits[0].coef if flat else np.array([fit.coef for fit in fits])
        self.n_groups_ = min(fit.n_groups for fit in fits)
        intercepts = np.array([fit.intercept for fit in fits])
        conventions.record_targets(self, intercepts, [fit.discounted for fit in fits], flat=flat)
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

    def _fit_rows(self, rows: Rows, grouping: Grouping) -> LinearFit:
        n, width = rows.X.shape
        if isinstance(rows.X, np.ndarray) or width <= _DENSE_ENOUGH:
            tall_model = self._tall_model(rows, grouping, rows_per_column=n / (width + 1))
            if tall_model is not None:
                return fit_tall(in_memory(rows), tall_model, grouping)
        assert_all_finite(rows.X, input_name="X")
        row_model = self._row_model(width)
        if grouping.is_refit:
            return refit_rows(rows, row_model, grouping.outliers)
        return median_of_row_fits(rows, row_model, grouping)

    def _fit_dask(self, X: Any, y: Any, weights: Any, grouping: Grouping) -> LinearFit:
        model = self._tall_model(None, grouping, rows_per_column=math.inf)
        if model is None:
            raise TypeError(f"{self!r} cannot run on a Dask collection without loading it")
        return fit_tall(conventions.dask_rows(self, X, y, weights), model, grouping)

    def _tall_model(
        self, rows: Rows | None, grouping: Grouping, *, rows_per_column: float
    ) -> TallModel | None:
        """How to fit from Gram matrices, if that is possible. `rows` is None for Dask."""
        raise NotImplementedError

    def _row_model(self, width: int) -> RowModel:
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


def _slopes_and_intercept(
    estimator: BaseEstimator, X: Matrix, y: Floats, weights: Floats | None
) -> tuple[Floats, float]:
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

    def _tall_model(
        self, rows: Rows | None, grouping: Grouping, *, rows_per_column: float
    ) -> TallModel | None:
        model = TallModel(
            has_intercept=self.fit_intercept,
            ridge=self._ridge,
            whole_sample=checks.flag("whole_sample", self.whole_sample),
        )
        needed = _TALL_FOR_ONE_FIT if grouping.is_refit else _TALL_FOR_GROUPS
        return model if rows_per_column > needed else None

    def _row_model(self, width: int) -> RowModel:
        def solve(
            X: Matrix, y: Floats, weights: Floats | None, share: float
        ) -> tuple[Floats, float]:
            if self._ridge:
                solver = linear_model.Ridge(self._ridge * share, fit_intercept=self.fit_intercept)
            else:
                solver = linear_model.LinearRegression(fit_intercept=self.fit_intercept)
            return _slopes_and_intercept(solver, X, y, weights)

        unknowns = width + 1 if self.fit_intercept else width
        if self._ridge:
            unknowns = min(unknowns, _PENALISED_UNKNOWNS)
        return RowModel(
            solver=solve,
            has_intercept=self.fit_intercept,
            unknowns=unknowns,
            ridge=self._ridge,
            norm="whole-sample" if self.whole_sample else "group",
        )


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

    def _tall_model(
        self, rows: Rows | None, grouping: Grouping, *, rows_per_column: float
    ) -> TallModel | None:
        if rows is None or not grouping.is_refit or rows_per_column < _TALL_FOR_GROUPS:
            return None
        total_weight = rows.weights.sum() if rows.has_weights else len(rows)
        final_slopes = functools.partial(self._slopes_from_root, total_weight=total_weight)
        return TallModel(has_intercept=self.fit_intercept, final_slopes=final_slopes)

    def _slopes_from_root(self, root: Floats, total_weight: float) -> Floats:
        """The root's few rows have the same sum of squared errors as all the data."""
        alpha = checks.positive("alpha", self.alpha, or_zero=True)
        # The solver divides that sum by its own number of rows.
        root_alpha = alpha * total_weight / len(root)
        _alphas, slopes, _gaps, steps = linear_model.lasso_path(
            np.asfortranarray(root[:, :-1]),
            root[:, -1].copy(),
            alphas=np.array([root_alpha]),
            precompute=False,
            return_n_iter=True,
            check_input=False,
            **self._solver_options(),
        )
        self.n_iter_ = max(steps[0], 1)
        return np.asarray(slopes[:, 0])

    def _row_model(self, width: int) -> RowModel:
        self.n_iter_ = 0
        solver = linear_model.Lasso(
            self.alpha,
            fit_intercept=self.fit_intercept,
            # A refit solves nearly the same problem again, but groups must not share their fits.
            warm_start=self.method == "refit",
            **self._solver_options(),
        )

        def solve(
            X: Matrix, y: Floats, weights: Floats | None, share: float
        ) -> tuple[Floats, float]:
            fit = _slopes_and_intercept(solver, X, y, weights)
            self.n_iter_ = max(self.n_iter_, solver.n_iter_, 1)
            return fit

        return RowModel(
            solver=solve,
            has_intercept=self.fit_intercept,
            unknowns=min(width + 1, _PENALISED_UNKNOWNS),
            norm="coefficients",
        )

    def _solver_options(self) -> dict[str, float]:
        return {
            "max_iter": checks.whole("max_iter", self.max_iter),
            "tol": checks.positive("tol", self.tol, or_zero=True),
            "positive": checks.flag("positive", self.positive),
        }
