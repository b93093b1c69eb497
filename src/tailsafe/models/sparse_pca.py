"""The leading components of a large sparse matrix, without its covariance matrix."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from tailsafe.base.types import Floats
from tailsafe.models.covariance_weights import discount_in_memory
from tailsafe.models.grouping import Grouping
from tailsafe.models.pca import Spectrum
from tailsafe.summaries.design import Matrix, squared_cells


def sparse_spectrum(X: Matrix, n_components: int, grouping: Grouping) -> Spectrum:
    """The same as for the dense matrix, by Lanczos iteration."""
    X = X.astype(np.float64, copy=False)
    n, width = X.shape
    discounted = discount_in_memory(X, grouping.outliers)
    weights = discounted.spread_over(n)
    weights /= weights.sum()
    mean = X.T @ weights

    def covariance_times(vector: Floats) -> Floats:
        return np.asarray(X.T @ (weights * (X @ vector - mean @ vector)))

    covariance = LinearOperator((width, width), covariance_times, dtype=float)
    start = np.random.default_rng(grouping.seed).normal(size=width)
    rising_variances, rising_axes = eigsh(covariance, n_components, v0=start)
    axes = rising_axes[:, ::-1]
    return Spectrum(
        mean=mean,
        variances=rising_variances[::-1],
        axes=lambda count: axes[:, :count],
        total_variance=float((weights @ squared_cells(X)).sum() - mean @ mean),
        n=n,
        n_groups=1,
        discounted=discounted,
    )
