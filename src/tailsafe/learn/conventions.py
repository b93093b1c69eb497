"""scikit-learn's conventions for an estimator's options, data and attributes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import is_dask, refuse_lazy
from tailsafe.models.grouping import Grouping, Method
from tailsafe.summaries.design import Discounted, Rows, in_memory
from tailsafe.summaries.sources import Source


class Unpickled:
    """An estimator that was pickled before it had some option gets that option's default."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        defaults = vars(type(self)())
        super().__setstate__(defaults | state)  # type: ignore[misc]


def grouping_of(estimator: BaseEstimator, method: Method | None = None) -> Grouping:
    """The estimator's shared options, with `method` in place of its own if that is given."""
    return Grouping(
        method=method or estimator.method,
        n_groups=estimator.n_groups,
        outliers=estimator.outliers,
        seed=checks.seed(estimator.random_state, "random_state"),
    )


def validate(estimator: BaseEstimator, *data: Any, **options: Any) -> Any:
    """scikit-learn's `validate_data`, which alone would load a Dask collection without a word."""
    for name, part in zip(("X", "y"), data, strict=False):
        refuse_lazy(part, name)
    return validate_data(estimator, *data, accept_sparse="csr", **options)


def validate_new(estimator: BaseEstimator, X: Any) -> Any:
    """Rows to predict or transform. A Dask collection stays lazy."""
    check_is_fitted(estimator)
    if not is_dask(X):
        return validate(estimator, X, reset=False)
    _validate_columns(estimator, X, reset=False)
    return X.to_dask_array() if hasattr(X, "to_dask_array") else X


def feature_rows(estimator: BaseEstimator, X: Any) -> Source[Rows]:
    """The source for validated rows or a Dask collection, with no target."""
    if is_dask(X):
        return dask_rows(estimator, X)
    return in_memory(Rows.of(X))


def dask_rows(estimator: BaseEstimator, X: Any, *columns: Any) -> Source[Rows]:
    """`columns` may be the target, the weights and the offsets, in that order."""
    return dask_parts(estimator, X, *columns).map(lambda parts: Rows.of(*parts))


def dask_parts(estimator: BaseEstimator, X: Any, *columns: Any) -> Source[tuple[Any, ...]]:
    """The matching partitions of `X` and the columns."""
    from tailsafe.summaries.cluster import zipped

    _validate_columns(estimator, X, reset=True)
    return zipped(X, *columns)


def _validate_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Record or check a Dask collection's columns, through one row of zeros that has the same."""
    if X.ndim != 2:
        raise InputError(f"X must have 2 dimensions, got {X.ndim}")
    if hasattr(X, "columns"):
        import pandas

        example = pandas.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
    else:
        example = np.zeros((1, X.shape[1]))
    validate_data(estimator, example, reset=reset)


def record_discounted(estimator: BaseEstimator, discounted: Discounted) -> None:
    estimator.discounted_rows_ = discounted.rows
    estimator.discounted_weights_ = discounted.weights


def record_targets(
    estimator: BaseEstimator, intercepts: Floats, discounted: Sequence[Discounted], *, flat: bool
) -> None:
    """Set the attributes that hold an entry for each target or, if `flat`, just the one entry."""
    if flat:
        estimator.intercept_ = intercepts[0]
        record_discounted(estimator, discounted[0])
    else:
        estimator.intercept_ = intercepts
        estimator.discounted_rows_ = [target.rows for target in discounted]
        estimator.discounted_weights_ = [target.weights for target in discounted]


def checked_weights(sample_weight: Any, n: int) -> Floats | None:
    if sample_weight is None:
        return None
    refuse_lazy(sample_weight, "sample_weight")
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
