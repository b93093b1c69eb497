"""Estimators that fit another one on each group, and take a median of the results."""

import copy
from typing import Any, Literal, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import has_fit_parameter

from tailsafe.base import checks
from tailsafe.base.types import Array, Floats, Seed
from tailsafe.data.rows import take_rows
from tailsafe.learn import conventions
from tailsafe.learn.on_groups import OnGroups, has_categories
from tailsafe.models import totals
from tailsafe.models.estimator_groups import Dealt, deal_classes, judging_rows, linear_shares
from tailsafe.models.grouping import Grouping
from tailsafe.summaries.design import Matrix

_MOST_COUNT_ROUNDS = 20
_COUNT_TOLERANCE = 1e-3


def _linear_predictions(fit: BaseEstimator, X: Matrix) -> Floats:
    """Or, where only the estimator knows how to code the columns, the nearest that it offers."""
    if not has_categories(X):
        return np.ravel(X @ fit.coef_.T + fit.intercept_)
    return np.ravel(getattr(fit, "decision_function", fit.predict)(X))


def _base_has_probabilities(wrapper: OnGroups) -> bool:
    return hasattr(wrapper._base, "predict_proba")


class _MedianOfFits(OnGroups):
    """Combines the coefficients of linear group fits."""

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        method: Literal["geometric-median", "select"] = "geometric-median",
        keep_total: bool = True,
        n_groups: int | None = None,
        outliers: int = 0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.keep_total = keep_total
        self.n_groups = n_groups
        self.outliers = outliers
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_and_combine(self, X: Matrix, y: Array, weights: Floats | None) -> None:
        checks.one_of("method", self.method, ("geometric-median", "select"))
        self._fit_groups(X, y, weights, conventions.grouping_of(self))
        if not all(name in vars(self.estimators_[0]) for name in ("coef_", "intercept_")):
            raise TypeError(
                f"estimator must be a linear model that sets coef_ and intercept_, got "
                f"{self._base!r}; MedianPredictionRegressor takes any regressor"
            )
        coefs = np.array([fit.coef_ for fit in self.estimators_])
        intercepts = np.array([fit.intercept_ for fit in self.estimators_])
        judges = take_rows(X, judging_rows(len(y)))
        predictions = [_linear_predictions(fit, judges) for fit in self.estimators_]
        shares = linear_shares(predictions, method=self.method, n_failed=len(self.failures_))
        self.coef_ = np.tensordot(shares, coefs, axes=1)
        self.estimator_ = copy.deepcopy(self.estimators_[shares.argmax()])
        self.estimator_.coef_ = self.coef_
        self._set_intercept(shares @ intercepts)

    @property
    def _can_move_intercept(self) -> bool:
        return self._keeps_total and bool(getattr(self._base, "fit_intercept", True))

    def _set_intercept(self, intercept: Any) -> None:
        self.intercept_ = intercept
        self.estimator_.intercept_ = intercept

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
    over five times further out than most are left out of the geometric median. For least squares
    and the usual families, this package's own estimators are more accurate.

    Args:
        estimator: A model that sets `coef_` and `intercept_`; least squares by default. Each group
            gets an unchanged copy, so a penalty on a sum of losses weighs `n_groups_` times more.
        keep_total: Move the intercept so that the predictions add up to the target, and give each
            group enough rows of a mostly tied target. Without it, as published and as always with
            `method="select"`, the total of a right-skewed target is too low. Turn it off for a
            model of something other than the mean.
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
        X, y = self._validate(X, y, y_numeric=True)
        weights = conventions.checked_weights(sample_weight, len(y))
        self._fit_and_combine(X, y, weights)
        if self._can_move_intercept:
            self._restore_total(X, y, weights)
        return self

    @np.errstate(over="ignore")
    def _restore_total(self, X: Matrix, y: Floats, weights: Floats | None) -> None:
        combined = self.intercept_

        def predict(change: float) -> Floats:
            self._set_intercept(combined + change)
            return np.ravel(self.estimator_.predict(X))

        lacking = totals.shortfall(y, predict(0.0), weights, self.outliers)
        self._set_intercept(combined + totals.intercept_change(predict, lacking))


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
        X, y = self._validate(X, y)
        check_classification_targets(y)
        weights = conventions.checked_weights(sample_weight, len(y))
        self._fit_and_combine(X, y, weights)
        self.classes_ = self.estimator_.classes_
        is_reweighted = getattr(self._base, "class_weight", None) is not None
        if self._can_move_intercept and _base_has_probabilities(self) and not is_reweighted:
            self._restore_counts(X, y, weights)
        return self

    def _restore_counts(self, X: Matrix, y: Array, weights: Floats | None) -> None:
        """Move the intercepts until each class's chances add up to its count."""
        observed = np.average(y[:, None] == self.classes_, axis=0, weights=weights)
        for _ in range(_MOST_COUNT_ROUNDS):
            predicted = np.average(self.estimator_.predict_proba(X), axis=0, weights=weights)
            log_ratios = np.log(observed / np.maximum(predicted, np.finfo(float).eps))
            if np.abs(log_ratios).max() < _COUNT_TOLERANCE:
                break
            if len(self.classes_) == 2:  # One intercept serves both.
                log_ratios = np.diff(log_ratios)
            self._set_intercept(self.intercept_ + log_ratios)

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


class MedianPredictionRegressor(RegressorMixin, OnGroups):  # type: ignore[misc]
    """Any regressor, fitted on groups, that predicts the median of their predictions.

    If `1/2 + g` of the group fits have risk at most `r`, this has risk at most `(1 + 1/(2g)) r`
    (Hsu and Sabato, Lemma 34). It has `estimators_`, `failures_` and `n_groups_`.

    Args:
        estimator: Any regressor; least squares by default.
        keep_total: Multiply the median by `scale_` if it is always positive, or else add `shift_`,
            so that the predictions add up to the target. The lemma is for the median without them.
        n_jobs: Fits to run at once, as in joblib.

    Examples:
        >>> import numpy as np
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> x = np.linspace(0, 1, 500)[:, None]
        >>> y = np.where(np.arange(500) == 250, 1e6, 1.0 + x[:, 0])
        >>> MedianPredictionRegressor(DecisionTreeRegressor()).fit(x, y).predict(x[[250]]).round(1)
        array([1.5])
    """

    scale_ = 1.0
    shift_ = 0.0

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        keep_total: bool = True,
        n_groups: int | None = None,
        outliers: int = 0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.keep_total = keep_total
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
        X, y = self._validate(X, y, y_numeric=True, ensure_all_finite=self._finite_rule())
        weights = conventions.checked_weights(sample_weight, len(y))
        grouping = conventions.grouping_of(self, "geometric-median")  # Any median needs the same.
        self._fit_groups(X, y, weights, grouping)
        self.scale_ = 1.0
        self.shift_ = 0.0
        if self._keeps_total:
            medians = self._medians(X)
            lacking = totals.shortfall(y, medians, weights, self.outliers)
            if medians.min() > 0 and y.min() >= 0:
                self.scale_ = 1 + lacking.amount / lacking.mean_of(medians)
            else:
                self.shift_ = lacking.amount
        return self

    def predict(self, X: Any) -> Floats:
        """Predict with every group fit.

        Returns:
            The median of their predictions for each row, adjusted if `keep_total` says so.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or values that `estimator` refuses.
            TypeError: If `X` is a Dask collection.
        """
        return self._medians(self._validate_new(X)) * self.scale_ + self.shift_

    def _medians(self, X: Matrix) -> Floats:
        return np.asarray(np.median([fit.predict(X) for fit in self.estimators_], axis=0))
