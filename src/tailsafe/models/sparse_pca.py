"""The leading components of a large sparse matrix, without its covariance matrix."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from tailsafe.base.types import Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.models import discount
from tailsafe.models.grouping import Discounted, Grouping


class Spectrum(NamedTuple):
    """Falling variances, a function for the first few axes, and the sum of all the variances."""

    mean: Floats
    variances: Floats
    axes: Callable[[int], Floats]
    total: float
    n: int


def sparse_spectrum(X: Any, count: int, grouping: Grouping) -> tuple[Spectrum, Discounted]:
    """Rows are discounted by their squared length, as a sparse row's typical value is 0."""
    X = X.astype(np.float64, copy=False)
    n, width = X.shape
    sizes = np.ravel(X.multiply(X).sum(axis=1))
    wanted = math.log(2 * width) + discount.SURPRISE + grouping.outliers
    budget = discount.discount_budget(wanted, int(np.count_nonzero(sizes)) // 2)
    roots = discount.root_weights(sizes, size_limit(np.sort(sizes), 0.0, n, budget, 0)[0])
    shares = roots**2 / (roots**2).sum()
    mean = X.T @ shares

    def covariance_times(v: Floats) -> Floats:
        return np.asarray(X.T @ (shares * (X @ v - mean @ v)))

    start = np.random.default_rng(grouping.seed).normal(size=width)
    variances, axes = eigsh(
        LinearOperator((width, width), covariance_times, dtype=float), count, v0=start
    )
    total = float(shares[roots > 0] @ sizes[roots > 0] - mean @ mean)
    return Spectrum(mean, variances[::-1], lambda k: axes[:, ::-1][:, :k], total, n), Discounted.of(
        np.arange(n), roots
    )
