"""scikit-learn estimators for heavy-tailed data.

Each takes its scikit-learn namesake's parameters, and `outliers`. All but the generalised linear
models, which always refit, also take the rest of these:

- `method`: `"refit"` uses all the rows, and discounts the few that would carry the fit. `"select"`
  is Hsu and Sabato's algorithm as published. `"geometric-median"` combines the same group fits.
- `n_groups`: 15 by default, or fewer if rows are scarce. `n_groups_` is the number used.
- `outliers`: how many rows may be garbage.
- `random_state`: the seed for dealing rows into groups.
"""

from tailsafe.learn.covariance import Covariance
from tailsafe.learn.glm import GammaRegressor, PoissonRegressor, TweedieRegressor
from tailsafe.learn.kernel import KernelRidge
from tailsafe.learn.linear import Lasso, LinearRegression, Ridge
from tailsafe.learn.logistic import LogisticRegression
from tailsafe.learn.pca import PCA
from tailsafe.learn.wrappers import (
    MedianOfFitsClassifier,
    MedianOfFitsRegressor,
    MedianPredictionRegressor,
)

__all__ = [
    "PCA",
    "Covariance",
    "GammaRegressor",
    "KernelRidge",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "MedianOfFitsClassifier",
    "MedianOfFitsRegressor",
    "MedianPredictionRegressor",
    "PoissonRegressor",
    "Ridge",
    "TweedieRegressor",
]
