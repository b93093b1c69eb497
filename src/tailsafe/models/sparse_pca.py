"""The leading components of a large sparse matrix, without its covariance matrix."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from tailsafe.base.types import Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.models import covariance_refit, discount
from tailsafe.models.grouping import Grouping
from tailsafe.models.pca import Spectrum
from tailsafe.models.results import Discounted
from tailsafe.summaries.design import Matrix


def sparse_spectrum(X: Matrix, n_components: int, grouping: Grouping) -> Spectrum:
    """Rows are discounted by their squared length, as a sparse row's typical value is 0."""
    X = X.astype(np.float64, copy=False)
    n, width = X.shape
    sizes = np.ravel(X.multiply(X).sum(axis=1))
    budget = covariance_refit.budget(width, grouping.outliers, int(np.count_nonzero(sizes)))
    # No row is left out of the sizes, and the outliers are already in the budget.
    limit, _ = size_limit(np.sort(sizes), 0.0, n, budget, 0)
    roots = discount.root_weights(sizes, limit)
    weights = roots**2 / (roots**2).sum()
    mean = X.T @ weights

    def covariance_times(vector: Floats) -> Floats:
        return np.asarray(X.T @ (weights * (X @ vector - mean @ vector)))

    covariance = LinearOperator((width, width), covariance_times, dtype=float)
    start = np.random.default_rng(grouping.seed).normal(size=width)
    rising_variances, rising_axes = eigsh(covariance, n_components, v0=start)
    axes = rising_axes[:, ::-1]
    kept = roots > 0  # A dropped row's size may be infinite.
    return Spectrum(
        mean=mean,
        variances=rising_variances[::-1],
        axes=lambda count: axes[:, :count],
        total_variance=float(weights[kept] @ sizes[kept] - mean @ mean),
        n=n,
        n_groups=1,
        discounted=Discounted.of(np.arange(n), roots),
    )
