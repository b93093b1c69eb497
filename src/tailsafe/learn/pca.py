"""`PCA`."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import decomposition
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_array, check_is_fitted

from tailsafe.base import checks
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import as_finite, is_dask
from tailsafe.learn import conventions
from tailsafe.models.grouping import Method
from tailsafe.models.pca import Spectrum, tall_spectrum, wide_spectrum
from tailsafe.models.sparse_pca import sparse_spectrum

_LARGEST_SPARSE = 200  # With more columns than this, sparse data are not made dense.


class PCA(conventions.Unpickled, decomposition.PCA):  # type: ignore[misc]
    """Principal components of `Covariance`'s estimate, so that no wild row becomes one.

    It has scikit-learn's attributes and methods, and `Covariance`'s record of groups and discounted
    rows. Its solver is exact, so `copy`, `svd_solver` and that solver's options change nothing.

    Args:
        n_components: A number of components, or the fraction of variance to keep. All by default.
        whiten: Scale the transformed columns to unit variance.

    Examples:
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 5, 1]
        >>> X[5, 0] = 1e6
        >>> PCA(1).fit(X).components_.round(1) + 0
        array([[0., 1., 0.]])
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        method: Method = "refit",
        n_groups: int | None = None,
        outliers: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.method = method
        self.n_groups = n_groups
        self.outliers = outliers
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of `X`: dense, sparse, memory-mapped or Dask. `y` is ignored.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if there are too few rows
                for the groups, or if an option is out of range.
            TypeError: If an option has the wrong type.
        """
        if not is_dask(X):
            X = conventions.validate(self, X, ensure_all_finite=False)
        spectrum = self._spectrum(X).unbiased()
        ratios = spectrum.variance_ratios()
        count = self._count_components(ratios)
        self.n_components_ = count
        self.n_samples_ = spectrum.n
        self.mean_ = spectrum.mean
        self.components_ = spectrum.components(count)
        self.explained_variance_ = spectrum.variances[:count]
        self.explained_variance_ratio_ = ratios[:count]
        self.singular_values_ = np.sqrt(self.explained_variance_ * (spectrum.n - 1))
        self.noise_variance_ = spectrum.noise_variance(count)
        self.n_groups_ = spectrum.n_groups
        conventions.record_discounted(self, spectrum.discounted)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return what `transform` gives for the same rows."""
        return self.fit(X).transform(X)

    def transform(self, X: Any) -> Any:
        """Project rows on the components.

        Returns:
            The coordinates, of shape `(n, n_components_)`. They are lazy if `X` is Dask.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
        """
        X = conventions.validate_new(self, X)
        axes = self.components_.T / self._scales
        if sparse.issparse(X):  # Centring it would make it dense.
            return X @ axes - self.mean_ @ axes
        return (X - self.mean_) @ axes

    def inverse_transform(self, X: Any) -> Any:
        """Map coordinates back to the original columns.

        Returns:
            The rows that have these coordinates. They are lazy if `X` is Dask.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has the wrong width, or a value that is not finite.
        """
        check_is_fitted(self)
        if not is_dask(X):
            X = check_array(X)
        return (X * self._scales) @ self.components_ + self.mean_

    def _spectrum(self, X: Any) -> Spectrum:
        grouping = conventions.grouping_of(self)
        count = self.n_components
        is_large_sparse = sparse.issparse(X) and X.shape[1] > _LARGEST_SPARSE
        can_stay_sparse = is_large_sparse and grouping.is_refit
        if can_stay_sparse and isinstance(count, int | np.integer) and 0 < count < min(X.shape):
            assert_all_finite(X, input_name="X")
            return sparse_spectrum(X, int(count), grouping)
        if is_dask(X) or X.shape[0] >= X.shape[1]:
            return tall_spectrum(conventions.feature_rows(self, X), grouping, width=X.shape[1])
        if sparse.issparse(X):
            X = X.toarray()
        return wide_spectrum(as_finite(X, "X"), grouping)

    def _count_components(self, ratios: Floats) -> int:
        if self.n_components is None:
            return len(ratios)
        wanted = checks.real("n_components", self.n_components)
        if 0 < wanted < 1:
            too_few = int(np.searchsorted(ratios.cumsum(), wanted, side="right"))
            return min(too_few + 1, len(ratios))
        return checks.whole("n_components", self.n_components, 1, len(ratios))

    @property
    def _scales(self) -> Floats | float:
        """What the coordinates are divided by."""
        if not self.whiten:
            return 1.0
        deviations = np.sqrt(self.explained_variance_)
        return np.where(deviations > 0, deviations, 1.0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.array_api_support = False
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
