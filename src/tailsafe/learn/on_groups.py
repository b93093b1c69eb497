"""What the wrappers share: fitting a copy of any estimator on each group of rows."""

import functools
from typing import Any, Literal

import narwhals as nw
import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from tailsafe.base import checks
from tailsafe.base.types import Array, Floats
from tailsafe.data.arrays import as_finite
from tailsafe.learn import conventions
from tailsafe.medians.group_fits import fit_groups, report_failures
from tailsafe.models.estimator_groups import Dealt, deal_rows
from tailsafe.models.grouping import Grouping
from tailsafe.summaries.design import Matrix


class OnGroups(conventions.Unpickled, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a copy of `estimator` on each group."""

    estimator: BaseEstimator | None
    keep_total: bool
    outliers: int
    n_jobs: int | None
    _default = linear_model.LinearRegression

    @property
    def _base(self) -> BaseEstimator:
        return self._default() if self.estimator is None else self.estimator

    @property
    def _keeps_total(self) -> bool:
        is_published = getattr(self, "method", None) == "select"
        return checks.flag("keep_total", self.keep_total) and not is_published

    def _validate(self, X: Any, y: Any, **options: Any) -> tuple[Matrix, Array]:
        if not has_categories(X):
            X, y = conventions.validate(self, X, y, **options)
            return X, y
        conventions.validate(self, X, skip_check_array=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None), warn=True)
        check_consistent_length(X, y)
        return X, y

    def _fit_groups(self, X: Matrix, y: Array, weights: Floats | None, grouping: Grouping) -> None:
        groups, weights = self._deal(y, weights, grouping, width=X.shape[1])
        parts = (X, y) if weights is None else (X, y, weights)
        outcomes = fit_groups(functools.partial(_fit_copy, self._base), parts, groups, self.n_jobs)
        fits = []
        self.failures_ = {}
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, Exception):
                self.failures_[index] = outcome
            else:
                fits.append(outcome)
        if not fits:  # Then the fault is in the data or the settings.
            raise self.failures_[0]
        report_failures(self.failures_, len(groups))
        self.estimators_ = fits
        self.n_groups_ = len(groups)

    def _deal(self, y: Array, weights: Floats | None, grouping: Grouping, *, width: int) -> Dealt:
        return deal_rows(y, weights, grouping, width=width, shares_events=self._keeps_total)

    def _validate_new(self, X: Any) -> Matrix:
        check_is_fitted(self)
        if has_categories(X):
            return conventions.validate(self, X, reset=False, skip_check_array=True)
        return conventions.validate(self, X, reset=False, ensure_all_finite=self._finite_rule())

    def _finite_rule(self) -> Literal[True, "allow-nan"]:
        return "allow-nan" if get_tags(self._base).input_tags.allow_nan else True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base_tags = get_tags(self._base)
        tags.input_tags.sparse = base_tags.input_tags.sparse
        tags.input_tags.allow_nan = base_tags.input_tags.allow_nan
        tags.target_tags.positive_only = base_tags.target_tags.positive_only
        return tags


def has_categories(X: Any) -> bool:
    """Whether `X` is a frame that no array of numbers could stand for."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return False
    return any(dtype in (nw.Categorical, nw.Enum, nw.String) for dtype in frame.schema.dtypes())


def _fit_copy(
    base: BaseEstimator, X: Matrix, y: Array, weights: Floats | None = None
) -> BaseEstimator:
    if weights is None:
        fitted = clone(base).fit(X, y)
    else:
        fitted = clone(base).fit(X, y, sample_weight=weights)
    for name in ("coef_", "intercept_"):
        if isinstance(getattr(fitted, name, None), np.ndarray | float):
            as_finite(np.ravel(getattr(fitted, name)), name)  # A fit that diverged has failed.
    return fitted
