"""What the generalised linear models share."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.data.arrays import as_finite, is_dask
from tailsafe.learn import conventions
from tailsafe.models.families import Family
from tailsafe.models.fitting import refit_in_memory
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.results import LinearFit
from tailsafe.models.row_model import ridge_solver
from tailsafe.models.tall_refit import refit_tall
from tailsafe.summaries.design import Rows
from tailsafe.summaries.sources import Source


class Glm(BaseEstimator):  # type: ignore[misc]
    """Fits a family with a ridge penalty, on rows in memory or on a cluster."""

    fit_intercept: bool
    max_iter: int
    tol: float
    outliers: int

    def _model(
        self, family: Family, *, ridge: float = 0, ridge_per_weight: float = 0
    ) -> LinearModel:
        return LinearModel(
            has_intercept=checks.flag("fit_intercept", self.fit_intercept),
            family=family,
            ridge=ridge,
            ridge_per_weight=ridge_per_weight,
            tolerance=checks.positive("tol", self.tol),
            most_steps=checks.whole("max_iter", self.max_iter),
        )

    def _refit(self, rows: Rows | Source[Rows], model: LinearModel) -> LinearFit:
        """Also records the discounted rows, and warns if the fit has no finite limit."""
        outliers = checks.whole("outliers", self.outliers, 0, checks.MOST_OUTLIERS)
        if isinstance(rows, Rows):
            penalty = model.penalty(float(rows.weights_or_ones().sum()))
            solver = ridge_solver(penalty, has_intercept=model.has_intercept)
            fit = refit_in_memory(rows, model, solver, outliers)
        else:
            fit = refit_tall(rows, model, width=self.n_features_in_, outliers=outliers)
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        names = ["intercept", *getattr(self, "feature_names_in_", numbered)]
        for note in fit.convergence_notes(names):
            warnings.warn(note.text, ConvergenceWarning, stacklevel=3)
        conventions.record_discounted(self, fit.discounted)
        return fit

    def _linear(self, X: Any, offset: Any) -> Any:
        """The linear predictions, which are lazy if `X` is Dask."""
        X = conventions.validate_new(self, X)
        linear = X @ np.ravel(self.coef_) + np.ravel(self.intercept_)[0]
        if offset is None:
            return linear
        if is_dask(offset):
            return linear + getattr(offset, "values", offset)
        offset = as_finite(offset, "offset")
        if offset.shape != linear.shape:
            raise InputError(f"X has {len(linear):,} rows, but offset has shape {offset.shape}")
        return linear + offset

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
