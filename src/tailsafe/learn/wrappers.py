"""Estimators that fit another one on each group, and take a median of the results."""

import copy
import functools
from typing import Any, Literal, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from tailsafe.base import checks
from tailsafe.base.types import Array, Floats, Ints, Seed
from tailsafe.data.arrays import as_finite
from tailsafe.kernels import dealing
from tailsafe.learn import conventions
from tailsafe.medians.fits import fit_groups, report_failures
from tailsafe.medians.rules import choose
from tailsafe.models import discount
from tailsafe.models.grouping import prediction_coordinates, trimmed_median_shares

_MOST_UNKNOWNS = 30  # A model with more columns is taken to be regularised.
_JUDGES = 20_000  # Rows at which the group fits are compared.
_RAREST_PER_GROUP = 5  # Fewer rows of a class than this, and a group's classes tend to separate.


class _OnGroups(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Any
    n_jobs: int | None
    _default: Any = linear_model.LinearRegression

    @property
    def _base(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _fit_groups(self, X: Any, y: Array, sample_weight: Any) -> None:
        weights = conventions.checked_weights(sample_weight, len(y))
        used = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        groups, weights = self._deal(used, X.shape[1], y, weights)
        parts = (X, y) if weights is None else (X, y, weights)
        outcomes = fit_groups(functools.partial(_fit_copy, self._base), parts, groups, self.n_jobs)
        self.failures_ = {
            i: error for i, error in enumerate(outcomes) if isinstance(error, Exception)
        }
        if len(self.failures_) == len(groups):  # Then the fault is in the data or the settings.
            raise self.failures_[0]
        report_failures(self.failures_, len(groups))
        self.estimators_ = [fit for i, fit in enumerate(outcomes) if i not in self.failures_]
        self.n_groups_ = len(groups)

    def _count(self, n: int, width: int, n_differing: int) -> tuple[int, int]:
        """The number of groups, and the seed."""
        grouping = conventions.grouping_of(self, getattr(self, "method", "geometric-median"))
        strict = grouping.method == "select" or grouping.outliers > 0
        return grouping.count(
            n, min(width + 1, _MOST_UNKNOWNS), n_differing, strict=strict
        ), grouping.seed

    def _deal(
        self, used: Ints, width: int, y: Array, weights: Floats | None
    ) -> tuple[list[Ints], Floats | None]:
        k, seed = self._count(len(used), width, discount.count_off_median(y[used]))
        return [used[hand] for hand in dealing.members(0, len(used), k, seed)], weights

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return conventions.validate(self, X, reset=False, **self._accepted())

    def _accepted(self) -> dict[str, Any]:
        return {
            "ensure_all_finite": "allow-nan" if get_tags(self._base).input_tags.allow_nan else True
        }

    def __sklearn_tags__(self) -> Any:
        tags, base = super().__sklearn_tags__(), get_tags(self._base)
        tags.input_tags.sparse, tags.input_tags.allow_nan = (
            base.input_tags.sparse,
            base.input_tags.allow_nan,
        )
        tags.target_tags.positive_only = base.target_tags.positive_only
        return tags


def _fit_copy(base: Any, X: Any, y: Array, *weights: Floats) -> Any:
    fitted = clone(base).fit(X, y, **({"sample_weight": weights[0]} if weights else {}))
    if isinstance(getattr(fitted, "coef_", None), np.ndarray):
        as_finite(fitted.coef_, "coef_")
    return fitted


class _MedianOfFits(_OnGroups):
    def __init__(
        self,
        estimator: Any = None,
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

    def _combine(self, X: Any, y: Array, sample_weight: Any) -> Self:
        checks.one_of("method", self.method, ("geometric-median", "select"))
        self._fit_groups(X, y, sample_weight)
        if not all(name in vars(self.estimators_[0]) for name in ("coef_", "intercept_")):
            raise TypeError(
                f"estimator must be a linear model that sets coef_ and intercept_, got "
                f"{self._base!r}; MedianPredictionRegressor takes any regressor"
            )
        coefs = np.array([fit.coef_ for fit in self.estimators_])
        intercepts = np.array([fit.intercept_ for fit in self.estimators_])
        judges = X[:: len(y) // _JUDGES + 1]
        scores = [np.ravel(judges @ coef.T + b) for coef, b in zip(coefs, intercepts, strict=True)]
        coordinates = prediction_coordinates(np.array(scores))
        if self.method == "select":
            index, _ = choose([cdist(coordinates, coordinates)], absent=len(self.failures_))
            shares = np.eye(len(coefs))[index]
        else:
            shares = trimmed_median_shares(coordinates)
        self.estimator_ = copy.deepcopy(self.estimators_[shares.argmax()])
        self.coef_ = self.estimator_.coef_ = np.tensordot(shares, coefs, 1)
        self.intercept_ = self.estimator_.intercept_ = shares @ intercepts
        return self

    def predict(self, X: Any) -> Any:
        """The predictions of the model with the combined coefficients."""
        X = self._checked(X)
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
        >>> X = np.random.default_rng(0).normal(size=(3000, 1))
        >>> y = np.random.default_rng(1).poisson(np.exp(1 + X[:, 0] / 2))
        >>> y[0] = 100_000
        >>> MedianOfFitsRegressor(linear_model.PoissonRegressor(alpha=0)).fit(X, y).coef_.round(1)
        array([0.5])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` on each group, and combine the coefficients."""
        X, y = conventions.validate(self, X, y, y_numeric=True)
        return self._combine(X, y, sample_weight)


class MedianOfFitsClassifier(ClassifierMixin, _MedianOfFits):  # type: ignore[misc]
    """Any linear classifier, logistic regression by default, fitted on groups and then combined.

    Each class is dealt evenly. One with fewer rows than there are groups goes whole to every group,
    at a lower weight. Small groups bias logistic slopes away from 0, and the result inherits that.
    The options and attributes are those of `MedianOfFitsRegressor`.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(900, 2))
        >>> MedianOfFitsClassifier().fit(X, X[:, 0] > 0).predict([[2, 0], [-2, 0]])
        array([ True, False])
    """

    _default = linear_model.LogisticRegression

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` on each group, and combine the coefficients."""
        X, y = conventions.validate(self, X, y)
        check_classification_targets(y)
        self.classes_ = self._combine(X, y, sample_weight).estimator_.classes_
        return self

    def _deal(
        self, used: Ints, width: int, y: Array, weights: Floats | None
    ) -> tuple[list[Ints], Floats | None]:
        _, classes, sizes = np.unique(y[used], return_inverse=True, return_counts=True)
        k, seed = self._count(len(used), width, max(9, 3 * int(sizes.min()) // _RAREST_PER_GROUP))
        hands: list[list[Ints]] = [[] for _ in range(k)]
        for label, size in enumerate(sizes.tolist()):
            rows = used[classes == label]
            if size < k and has_fit_parameter(self._base, "sample_weight"):
                weights = np.ones(len(y)) if weights is None else weights.copy()
                weights[rows] /= k
            for hand, share in zip(hands, dealing.members(0, size, k, seed), strict=True):
                hand.append(rows if size < k else rows[share])
        return [np.sort(np.concatenate(hand)) for hand in hands], weights

    @available_if(lambda self: hasattr(self._base, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Class probabilities under the combined coefficients."""
        X = self._checked(X)
        return self.estimator_.predict_proba(X)

    def decision_function(self, X: Any) -> Any:
        """Linear scores under the combined coefficients."""
        X = self._checked(X)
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
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> x = np.linspace(0, 1, 500)[:, None]
        >>> y = np.where(np.arange(500) == 250, 1e6, 1.0 + x[:, 0])
        >>> MedianPredictionRegressor(DecisionTreeRegressor()).fit(x, y).predict(x[[250]]).round(1)
        array([1.5])
    """

    def __init__(
        self,
        estimator: Any = None,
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
        """Fit a copy of `estimator` on each group."""
        X, y = conventions.validate(self, X, y, y_numeric=True, **self._accepted())
        self._fit_groups(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """The pointwise median of the group fits' predictions."""
        X = self._checked(X)
        return np.asarray(np.median([fit.predict(X) for fit in self.estimators_], axis=0))
