"""Estimators that fit another one on each group, and take a median of the results."""

import copy
import functools
from typing import Any, Literal, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from tailsafe.base import checks
from tailsafe.base.types import Array, Floats, Seed
from tailsafe.data.arrays import as_finite
from tailsafe.learn import conventions
from tailsafe.medians.group_fits import fit_groups, report_failures
from tailsafe.models.estimator_groups import Dealt, deal_classes, deal_rows, linear_shares
from tailsafe.models.grouping import Grouping
from tailsafe.summaries.design import Matrix


class _OnGroups(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a copy of `estimator` on each group."""

    estimator: BaseEstimator | None
    n_jobs: int | None
    _default = linear_model.LinearRegression

    @property
    def _base(self) -> BaseEstimator:
        return self._default() if self.estimator is None else self.estimator

    def _fit_groups(self, X: Matrix, y: Array, sample_weight: Any, grouping: Grouping) -> None:
        weights = conventions.checked_weights(sample_weight, len(y))
        groups, weights = self._deal(y, weights, grouping, width=X.shape[1])
        parts = (X, y) if weights is None else (X, y, weights)
        outcomes = fit_groups(functools.partial(_fit_copy, self._base), parts, groups, self.n_jobs)
        fits = []
        self.failures_ = {}
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, Exception):
                self.failures_[index] = outcome
            else:
                fits.append(outcome)
        if not fits:  # Then the fault is in the data or the settings.
            raise self.failures_[0]
        report_failures(self.failures_, len(groups))
        self.estimators_ = fits
        self.n_groups_ = len(groups)

    def _deal(self, y: Array, weights: Floats | None, grouping: Grouping, *, width: int) -> Dealt:
        return deal_rows(y, weights, grouping, width=width)

    def _validate_new(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return conventions.validate(self, X, reset=False, ensure_all_finite=self._finite_rule())

    def _finite_rule(self) -> Literal[True, "allow-nan"]:
        return "allow-nan" if get_tags(self._base).input_tags.allow_nan else True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base_tags = get_tags(self._base)
        tags.input_tags.sparse = base_tags.input_tags.sparse
        tags.input_tags.allow_nan = base_tags.input_tags.allow_nan
        tags.target_tags.positive_only = base_tags.target_tags.positive_only
        return tags


def _fit_copy(
    base: BaseEstimator, X: Matrix, y: Array, weights: Floats | None = None
) -> BaseEstimator:
    if weights is None:
        fitted = clone(base).fit(X, y)
    else:
        fitted = clone(base).fit(X, y, sample_weight=weights)
    if isinstance(getattr(fitted, "coef_", None), np.ndarray):
        as_finite(fitted.coef_, "coef_")  # A fit that diverged counts as failed.
    return fitted


def _base_has_probabilities(wrapper: _OnGroups) -> bool:
    return hasattr(wrapper._base, "predict_proba")


class _MedianOfFits(_OnGroups):
    """Combines the coefficients of linear group fits."""

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        method: Literal["geometric-median", "select"] = "geometric-median",
        n_groups: int | None = None,
        outliers: int = 0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_and_combine(self, X: Matrix, y: Array, sample_weight: Any) -> None:
        checks.one_of("method", self.method, ("geometric-median", "select"))
        self._fit_groups(X, y, sample_weight, conventions.grouping_of(self))
        if not all(name in vars(self.estimators_[0]) for name in ("coef_", "intercept_")):
            raise TypeError(
                f"estimator must be a linear model that sets coef_ and intercept_, got "
                f"{self._base!r}; MedianPredictionRegressor takes any regressor"
            )
        coefs = np.array([fit.coef_ for fit in self.estimators_])
        intercepts = np.array([fit.intercept_ for fit in self.estimators_])
        shares = linear_shares(
            X, coefs, intercepts, method=self.method, n_failed=len(self.failures_)
        )
        self.coef_ = np.tensordot(shares, coefs, axes=1)
        self.intercept_ = shares @ intercepts
        self.estimator_ = copy.deepcopy(self.estimators_[shares.argmax()])
        self.estimator_.coef_ = self.coef_
        self.estimator_.intercept_ = self.intercept_

    def predict(self, X: Any) -> Any:
        """Predict with the combined coefficients.

        Returns:
            What `estimator_` predicts: a mean or a class for each row.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
            TypeError: If `X` is a Dask collection.
        """
        X = self._validate_new(X)
        return self.estimator_.predict(X)


class MedianOfFitsRegressor(RegressorMixin, _MedianOfFits):  # type: ignore[misc]
    """Any linear regressor, such as Poisson or Tweedie, fitted on groups and then combined.

    Fits are compared by their linear predictions, so the columns' units do not matter, and those
    over five times further out than most are left out of the geometric median. The result
    inherits the group fits' bias: on a right-skewed target its predicted total is too low.

    Args:
        estimator: A model that sets `coef_` and `intercept_`; least squares by default. Each group
            gets an unchanged copy, so a penalty on a sum of losses weighs `n_groups_` times more.
        n_jobs: Fits to run at once, as in joblib.

    Attributes:
        estimator_: A fitted model with the combined `coef_` and `intercept_`.
        estimators_: The group fits that succeeded.
        failures_: The error of each group that failed, by index.
        n_groups_: The number of groups used.

    Examples:
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(3000, 1))
        >>> y = np.random.default_rng(1).poisson(np.exp(1 + X[:, 0] / 2))
        >>> y[0] = 100_000
        >>> MedianOfFitsRegressor(linear_model.PoissonRegressor(alpha=0)).fit(X, y).coef_.round(1)
        array([0.5])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` on each group, and combine the coefficients.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If `estimator` is not linear, if the data are a Dask collection, or if an
                option has the wrong type.
            RuntimeError: If half or more of the group fits fail. If all do, the first one's own
                error is raised.
        """
        X, y = conventions.validate(self, X, y, y_numeric=True)
        self._fit_and_combine(X, y, sample_weight)
        return self


class MedianOfFitsClassifier(ClassifierMixin, _MedianOfFits):  # type: ignore[misc]
    """Any linear classifier, logistic regression by default, fitted on groups and then combined.

    Each class is dealt evenly. One with fewer rows than there are groups goes whole to every group,
    at a lower weight. Small groups bias logistic slopes away from 0, and the result inherits that.
    The options and attributes are those of `MedianOfFitsRegressor`.

    Examples:
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(900, 2))
        >>> MedianOfFitsClassifier().fit(X, X[:, 0] > 0).predict([[2, 0], [-2, 0]])
        array([ True, False])
    """

    _default = linear_model.LogisticRegression

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` on each group, and combine the coefficients.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If `estimator` is not linear, if the data are a Dask collection, or if an
                option has the wrong type.
            RuntimeError: If half or more of the group fits fail. If all do, the first one's own
                error is raised.
        """
        X, y = conventions.validate(self, X, y)
        check_classification_targets(y)
        self._fit_and_combine(X, y, sample_weight)
        self.classes_ = self.estimator_.classes_
        return self

    def _deal(self, y: Array, weights: Floats | None, grouping: Grouping, *, width: int) -> Dealt:
        can_weight = has_fit_parameter(self._base, "sample_weight")
        return deal_classes(y, weights, grouping, width=width, can_weight=can_weight)

    @available_if(_base_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Predict class probabilities with the combined coefficients.

        Returns:
            An array with a column for each of `classes_`.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
            TypeError: If `X` is a Dask collection.
        """
        X = self._validate_new(X)
        return self.estimator_.predict_proba(X)

    def decision_function(self, X: Any) -> Any:
        """Score rows with the combined coefficients.

        Returns:
            Linear scores: one for each row with two classes, or else a column for each class.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
            TypeError: If `X` is a Dask collection.
        """
        X = self._validate_new(X)
        return self.estimator_.decision_function(X)


class MedianPredictionRegressor(RegressorMixin, _OnGroups):  # type: ignore[misc]
    """Any regressor, fitted on groups, that predicts the median of their predictions.

    If `1/2 + g` of the group fits have risk at most `r`, this has risk at most `(1 + 1/(2g)) r`
    (Hsu and Sabato, Lemma 34). It inherits the group fits' bias: on a right-skewed target its
    predicted total is too low. It has `estimators_`, `failures_` and `n_groups_`.

    Args:
        estimator: Any regressor that takes arrays; least squares by default.
        n_jobs: Fits to run at once, as in joblib.

    Examples:
        >>> import numpy as np
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> x = np.linspace(0, 1, 500)[:, None]
        >>> y = np.where(np.arange(500) == 250, 1e6, 1.0 + x[:, 0])
        >>> MedianPredictionRegressor(DecisionTreeRegressor()).fit(x, y).predict(x[[250]]).round(1)
        array([1.5])
    """

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        n_groups: int | None = None,
        outliers: int = 0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_groups = n_groups
        self.outliers = outliers
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` on each group.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If the data are a Dask collection, or an option has the wrong type.
            RuntimeError: If half or more of the group fits fail. If all do, the first one's own
                error is raised.
        """
        X, y = conventions.validate(
            self, X, y, y_numeric=True, ensure_all_finite=self._finite_rule()
        )
        grouping = conventions.grouping_of(self, "geometric-median")  # Any median needs the same.
        self._fit_groups(X, y, sample_weight, grouping)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict with every group fit.

        Returns:
            The median of their predictions for each row.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or values that `estimator` refuses.
            TypeError: If `X` is a Dask collection.
        """
        X = self._validate_new(X)
        return np.asarray(np.median([fit.predict(X) for fit in self.estimators_], axis=0))
