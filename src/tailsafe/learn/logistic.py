"""`LogisticRegression`."""

import functools
import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.data.arrays import is_dask, refuse_lazy
from tailsafe.learn import conventions
from tailsafe.learn.glm_base import Glm
from tailsafe.models.families import Logistic
from tailsafe.summaries.design import Rows
from tailsafe.summaries.sources import Source

_MOST_CLASSES_SHOWN = 5


class LogisticRegression(ClassifierMixin, Glm):  # type: ignore[misc]
    """Logistic regression for two classes, which rows with wild features cannot carry.

    A class is never wild, so only rows with far-out features are discounted. On clean data it gives
    scikit-learn's fit. For more classes, or an L1 penalty, use `MedianOfFitsClassifier`.

    Args:
        penalty: `"l2"`, or None for no penalty.
        C: As in scikit-learn: the smaller, the stronger the penalty. So is `class_weight`.
        l1_ratio: Must be 0 or None.
        max_iter: As for `TweedieRegressor`, and so is `tol`.
        solver: Changes nothing, and nor do `dual`, `intercept_scaling`, `random_state`, `verbose`,
            `warm_start` and `n_jobs`.

    Attributes:
        classes_: The two classes. Chances and scores are for the second.
        coef_: The slopes, as one row.
        intercept_: The intercept, in an array of one.
        n_iter_: The Newton steps of the last solve, likewise.
        discounted_rows_: As for `LinearRegression`, as is `discounted_weights_`.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(3000, 1))
        >>> y = X[:, 0] + rng.logistic(size=3000) > 0
        >>> X[0], y[0] = 1e6, False
        >>> LogisticRegression().fit(X, y).coef_.round(1)
        array([[1.]])
    """

    def __init__(
        self,
        penalty: Literal["l2"] | None = "l2",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        outliers: int = 0,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.outliers = outliers

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit on `X`, which may be dense, sparse, memory-mapped or a Dask collection.

        `offset` is added to each row's log odds. A `ConvergenceWarning` tells of a fit that did not
        converge, or of classes that can be told apart perfectly with no penalty.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are not exactly
                two classes, or if an option is out of range.
            TypeError: If an option has the wrong type.
        """
        model = self._model(Logistic(), ridge=self._ridge())
        rows: Rows | Source[Rows]
        if is_dask(X):
            parts = conventions.dask_parts(self, X, y, sample_weight, offset)
            found = parts.reduce(lambda part, _: _Classes.of(*part[1:3]), _Classes.merge)
            encode = functools.partial(_encoded, self._weighted_classes(found))
            rows = parts.map(lambda part: encode(*part))
        else:
            refuse_lazy(offset, "offset")
            X, y = conventions.validate(self, X, y, ensure_all_finite=False)
            weights = conventions.checked_weights(sample_weight, len(y))
            rows = _encoded(self._weighted_classes(_Classes.of(y, weights)), X, y, weights, offset)
        fit = self._refit(rows, model)
        self.coef_ = fit.coef[None]
        self.intercept_ = np.array([fit.intercept])
        self.n_iter_ = np.array([fit.n_steps])
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """Predict the log odds of the second class.

        Returns:
            An array, which is lazy if `X` is Dask.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
        """
        return self._linear(X, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """Return each row's chance of each of `classes_`, on the terms of `decision_function`."""
        return special.expit(self._linear(X, offset)[:, None] * np.array([-1, 1]))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Any:
        """Return the logarithms of what `predict_proba` does."""
        return np.log(self.predict_proba(X, offset))

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Return each row's likelier class, on the terms of `decision_function`."""
        is_second = self._linear(X, offset) > 0
        return np.where(is_second, self.classes_[1:], self.classes_[:1])

    def _ridge(self) -> float:
        if self.penalty not in ("l2", None) or self.l1_ratio:
            raise InputError(
                f"penalty={self.penalty!r} with l1_ratio={self.l1_ratio!r} is not a ridge penalty; "
                "for an L1 one, put scikit-learn's model in MedianOfFitsClassifier"
            )
        if self.penalty is None or math.inf == self.C:
            return 0.0
        return 1 / checks.positive("C", self.C)

    def _weighted_classes(self, found: "_Classes") -> "_Classes":
        """The two classes, with what each one's rows are multiplied by. Sets `classes_`."""
        check_classification_targets(found.labels)
        if len(found.labels) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has the classes "
                f"{text.listed(found.labels.tolist(), _MOST_CLASSES_SHOWN)}; "
                "MedianOfFitsClassifier takes more"
            )
        if np.count_nonzero(found.weights) < 2:
            raise InputError("y needs two classes with weight, and has only one class")
        self.classes_ = found.labels
        if self.class_weight == "balanced":
            return found._replace(weights=found.weights.mean() / found.weights)
        factors = compute_class_weight(self.class_weight, classes=found.labels, y=found.labels)
        return found._replace(weights=factors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class _Classes(NamedTuple):
    """Labels in order, with a weight for each."""

    labels: Array
    weights: Floats

    @classmethod
    def of(cls, y: Any, weights: Any) -> "_Classes":
        """With each class's total weight."""
        y = np.asarray(y)
        labels = np.unique(y)
        return cls(labels, np.bincount(np.searchsorted(labels, y), weights).astype(np.float64))

    def merge(self, other: "_Classes") -> "_Classes":
        labels = np.concatenate([self.labels, other.labels])
        return _Classes.of(labels, np.concatenate([self.weights, other.weights]))


def _encoded(classes: _Classes, X: Any, y: Any, weights: Any, offsets: Any) -> Rows:
    is_second = np.asarray(y) == classes.labels[1]
    if (classes.weights != 1).any():
        factors = classes.weights[is_second.astype(int)]
        weights = factors if weights is None else factors * np.asarray(weights)
    return Rows.of(X, is_second.astype(np.float64), weights, offsets)
