"""`PCA`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, check_is_fitted

from tailsafe.base import checks
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import as_finite, is_dask
from tailsafe.learn import conventions
from tailsafe.learn.covariance import fit_and_record
from tailsafe.models.grouping import Method
from tailsafe.models.row_span import RowSpan
from tailsafe.models.sparse_pca import Spectrum, sparse_spectrum

_LARGEST_SPARSE = 200  # With more columns than this, sparse data are not made dense.


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Principal components of `Covariance`'s estimate, so that no wild row becomes one.

    It has scikit-learn's `components_`, `explained_variance_`, `explained_variance_ratio_`,
    `singular_values_`, `noise_variance_`, `mean_` and `n_components_`, and `Covariance`'s record of
    groups and discounted rows.

    Args:
        n_components: A number of components, or the fraction of variance to keep. All by default.
        whiten: Scale the transformed columns to unit variance.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 5, 1]
        >>> X[5, 0] = 1e6
        >>> PCA(1).fit(X).components_.round(1) + 0
        array([[0., 1., 0.]])
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        whiten: bool = False,
        method: Method = "refit",
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` may be dense, sparse, memory-mapped or a Dask collection. `y` is ignored."""
        X = X if is_dask(X) else conventions.validate(self, X, ensure_all_finite=False)
        mean, variances, axes, total, n = self._spectrum(X)
        rank = min(n, len(mean))
        unbias = n / max(n - 1, 1)
        variances, total = variances.clip(0) * unbias, total * unbias
        count = self.n_components_ = self._count(variances / (total or 1.0))
        components = axes(count).T
        signs = np.sign(components[np.arange(count), np.abs(components).argmax(axis=1)])
        self.components_, self.mean_, self.n_samples_ = components * signs[:, None], mean, n
        self.explained_variance_ = variances[:count]
        self.explained_variance_ratio_ = variances[:count] / (total or 1.0)
        self.singular_values_ = np.sqrt(variances[:count] * (n - 1))
        self.noise_variance_ = max(total - variances[:count].sum(), 0) / max(rank - count, 1)
        return self

    def _spectrum(self, X: Any) -> Spectrum:
        is_sparse, count = hasattr(X, "tocsr"), self.n_components
        is_large = is_sparse and X.shape[1] > _LARGEST_SPARSE and self.method == "refit"
        if is_large and isinstance(count, int) and 0 < count < min(X.shape):
            assert_all_finite(X, input_name="X")
            spectrum, discounted = sparse_spectrum(X, count, conventions.grouping_of(self))
            self.n_groups_, (self.discounted_rows_, self.discounted_weights_) = 1, discounted
            return spectrum
        span = None
        if not is_dask(X) and X.shape[0] < X.shape[1]:
            span = RowSpan(as_finite(X.toarray() if is_sparse else X, "X"))
        fit = fit_and_record(self, X if span is None else span.coordinates, centred=False)
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(fit.covariance))
        total = float(fit.covariance.trace())
        if span is None:
            return Spectrum(fit.location, variances, lambda k: axes[:, :k], total, fit.n)
        return Spectrum(
            span.point(fit.location),
            variances,
            lambda k: span.directions(axes[:, :k]),
            total,
            fit.n,
        )

    def transform(self, X: Any) -> Any:
        """The rows' coordinates along the components."""
        X, axes = conventions.validate_new(self, X), self.components_.T / self._scales
        return X @ axes - self.mean_ @ axes if hasattr(X, "tocsr") else (X - self.mean_) @ axes

    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these coordinates."""
        check_is_fitted(self)
        return (
            (X if is_dask(X) else check_array(X)) * self._scales
        ) @ self.components_ + self.mean_

    def _count(self, ratios: Floats) -> int:
        if self.n_components is None:
            return len(ratios)
        if 0 < checks.real("n_components", self.n_components) < 1:
            return min(
                int(np.searchsorted(ratios.cumsum(), self.n_components, "right")) + 1, len(ratios)
            )
        return checks.whole("n_components", self.n_components, 1, len(ratios))

    @property
    def _scales(self) -> Any:
        deviations = np.sqrt(self.explained_variance_)
        return np.where(deviations > 0, deviations, 1.0) if self.whiten else 1.0

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
