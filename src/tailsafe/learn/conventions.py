"""scikit-learn's conventions for an estimator's options, data and attributes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import is_dask, refuse_dask
from tailsafe.models.grouping import Discounted, Grouping, Method
from tailsafe.summaries.design import Rows
from tailsafe.summaries.sources import Source


def grouping_of(estimator: Any, method: Method | None = None) -> Grouping:
    seed = checks.seed(estimator.random_state, "random_state")
    return Grouping(method or estimator.method, estimator.n_groups, estimator.outliers, seed)


def validate(estimator: Any, *data: Any, **options: Any) -> Any:
    """scikit-learn's `validate_data`, which alone would load a Dask collection without a word."""
    for name, part in zip("Xy", data, strict=False):
        refuse_dask(part, name)
    return validate_data(estimator, *data, **{"accept_sparse": "csr"} | options)


def validate_new(estimator: Any, X: Any) -> Any:
    """Rows to predict or transform. A Dask collection stays lazy."""
    check_is_fitted(estimator)
    if not is_dask(X):
        return validate(estimator, X, reset=False)
    _note_columns(estimator, X, reset=False)
    return X.to_dask_array() if hasattr(X, "to_dask_array") else X


def dask_rows(estimator: Any, X: Any, y: Any = None, weights: Any = None) -> Source[Rows]:
    from tailsafe.summaries.cluster import zipped

    _note_columns(estimator, X, reset=True)
    return zipped(X, y, weights).map(lambda parts: Rows.of(*parts))


def _note_columns(estimator: Any, X: Any, *, reset: bool) -> None:
    if X.ndim != 2:
        raise InputError(f"X must have 2 dimensions, got {X.ndim}")
    example = np.zeros((1, len(X.columns) if hasattr(X, "columns") else X.shape[1]))
    if hasattr(X, "columns"):
        import pandas

        example = pandas.DataFrame(example, columns=X.columns)
    validate_data(estimator, example, reset=reset)


def record_targets(
    estimator: Any, intercepts: Floats, discounted: Sequence[Discounted], ndim: int
) -> None:
    """Set the attributes that hold one entry for each target, or just the entry if `y` is 1-D."""
    rows, weights = map(list, zip(*discounted, strict=True))
    estimator.intercept_ = intercepts[0] if ndim == 1 else intercepts
    estimator.discounted_rows_ = rows[0] if ndim == 1 else rows
    estimator.discounted_weights_ = weights[0] if ndim == 1 else weights


def checked_weights(sample_weight: Any, n: int) -> Floats | None:
    if sample_weight is None:
        return None
    refuse_dask(sample_weight, "sample_weight")
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise InputError(f"sample_weight must have shape ({n},), got {weights.shape}")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError(f"sample_weight must be at least 0 and not all zero, got {weights.min()}")
    return weights
