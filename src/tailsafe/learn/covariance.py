"""`Covariance`."""

from typing import Any, Literal, Self

from scipy import linalg
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils import Tags

from tailsafe.base import checks
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import is_dask, refuse_lazy
from tailsafe.learn import conventions
from tailsafe.models.covariance import fit_covariance, soft_threshold
from tailsafe.models.grouping import Method


class Covariance(EmpiricalCovariance):  # type: ignore[misc]
    """The covariance matrix itself, without the wild errors that heavy tails cause.

    The default drops garbage and clips at most two rows of a real tail. On clean data it equals the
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
        n_groups_: The number of groups used. The default needs them only for `threshold="auto"`.
        discounted_rows_: Positions of the rows given less than full weight, lightest first.
        discounted_weights_: Their weights, from 0 to 1.

    Examples:
        >>> import numpy as np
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
        """Estimate the covariance of `X`: dense, sparse, memory-mapped or Dask. `y` is ignored.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If an option has the wrong type.
        """
        if self.threshold != "auto":
            checks.positive("threshold", self.threshold, or_zero=True)
        if not is_dask(X):
            X = conventions.validate(self, X, ensure_all_finite=False)
        centred = checks.flag("assume_centered", self.assume_centered)
        source = conventions.feature_rows(self, X)
        fit = fit_covariance(
            source,
            conventions.grouping_of(self),
            width=self.n_features_in_,
            centred=centred,
            needs_groups=self.threshold == "auto",
        )

        if self.threshold == "auto":
            self.threshold_ = fit.automatic_threshold(self.method)
        else:
            self.threshold_ = self.threshold
        self.location_ = fit.location
        self.covariance_ = fit.covariance
        if self.threshold_ > 0:
            self.covariance_ = soft_threshold(fit.covariance, self.threshold_)
        self.precision_ = None
        if self.store_precision:
            self.precision_ = linalg.pinvh(self.covariance_, check_finite=False)
        self.n_groups_ = len(fit.groups)
        conventions.record_discounted(self, fit.discounted)
        return self

    def score(self, X_test: Any, y: Any = None) -> float:
        """Score rows in memory, as in scikit-learn. `y` is ignored.

        Returns:
            The rows' mean Gaussian log-likelihood.

        Raises:
            ValueError: If `X_test` has other columns than in `fit`, or a value is not finite.
            TypeError: If `X_test` is a Dask collection.
        """
        refuse_lazy(X_test, "X_test")
        return float(super().score(X_test))

    def mahalanobis(self, X: Any) -> Floats:
        """Measure rows in memory against the estimate, as in scikit-learn.

        Returns:
            Each row's squared Mahalanobis distance from `location_`.

        Raises:
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
            TypeError: If `X` is a Dask collection.
        """
        refuse_lazy(X, "X")
        distances: Floats = super().mahalanobis(X)
        return distances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.array_api_support = False
        return tags
