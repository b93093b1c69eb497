"""`Covariance`."""

import math
from typing import Any, Literal, Self

import numpy as np
from scipy import linalg
from sklearn.covariance import EmpiricalCovariance

from tailsafe.base import checks
from tailsafe.base.types import Seed
from tailsafe.data.arrays import is_dask, refuse_dask
from tailsafe.learn import conventions
from tailsafe.models.covariance import CovarianceFit, fit_covariance
from tailsafe.models.grouping import Method
from tailsafe.summaries.design import Rows, in_memory


class Covariance(EmpiricalCovariance):  # type: ignore[misc]
    """The covariance matrix itself, without the wild errors that heavy tails cause.

    The default discounts the few rows furthest from a pilot estimate, and on clean data equals the
    sample covariance (divided by `n`). `method="select"` is Hsu and Sabato's selection among the
    groups' matrices in the spectral norm.

    Args:
        store_precision: As in scikit-learn.
        assume_centered: As in scikit-learn. This gives the paper's second-moment matrix.
        threshold: Subtracted from every eigenvalue, down to 0, for a low-rank estimate (Lemma 26).
            `"auto"` takes three times the radius that holds most groups' matrices, over
            `sqrt(n_groups_)` for the methods that use all the rows.

    Attributes:
        covariance_: The estimate.
        location_: The mean that goes with it.
        precision_: Its pseudo-inverse.
        threshold_: The threshold used.
        n_groups_: The number of groups used.
        discounted_rows_: Positions of the rows given less than full weight, lightest first.
        discounted_weights_: Their weights, from 0 to 1.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [1, 3]
        >>> X[5] = 1e6
        >>> Covariance().fit(X).covariance_.diagonal().round()
        array([1., 9.])
    """

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        threshold: float | Literal["auto"] = 0.0,
        method: Method = "refit",
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.threshold = threshold
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` may be dense, sparse, memory-mapped or a Dask collection. `y` is ignored."""
        if self.threshold != "auto":
            checks.positive("threshold", self.threshold, or_zero=True)
        X = X if is_dask(X) else conventions.validate(self, X, ensure_all_finite=False)
        fit = fit_and_record(self, X, checks.flag("assume_centered", self.assume_centered))
        self.location_, self.covariance_, self.threshold_ = (
            fit.location,
            fit.covariance,
            self.threshold,
        )
        if self.threshold == "auto":
            pooled = 1 if self.method == "select" else self.n_groups_
            self.threshold_ = 3 * fit.spectral_radius() / math.sqrt(pooled)
        if self.threshold_:
            variances, axes = np.linalg.eigh(self.covariance_)
            self.covariance_ = (axes * (variances - self.threshold_).clip(0)) @ axes.T
        self.precision_ = (
            linalg.pinvh(self.covariance_, check_finite=False) if self.store_precision else None
        )
        return self

    def score(self, X_test: Any, y: Any = None) -> float:
        """The Gaussian log-likelihood of rows in memory, as in scikit-learn."""
        refuse_dask(X_test, "X_test")
        return float(super().score(X_test))

    def mahalanobis(self, X: Any) -> Any:
        """The squared distances of rows in memory, as in scikit-learn."""
        refuse_dask(X, "X")
        return super().mahalanobis(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.array_api_support = False
        return tags


def fit_and_record(estimator: Any, X: Any, centred: bool) -> CovarianceFit:
    """Fit validated or Dask data, and set the attributes that `Covariance` and `PCA` share."""
    source = conventions.dask_rows(estimator, X) if is_dask(X) else in_memory(Rows.of(X))
    fit = fit_covariance(source, centred, conventions.grouping_of(estimator))
    estimator.n_groups_ = len(fit.groups)
    estimator.discounted_rows_, estimator.discounted_weights_ = fit.discounted
    return fit
