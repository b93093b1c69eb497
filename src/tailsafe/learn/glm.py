"""`TweedieRegressor`, `PoissonRegressor` and `GammaRegressor`."""

from typing import Any, Literal, Self

from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import Tags

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.data.arrays import is_dask, refuse_lazy
from tailsafe.learn import conventions
from tailsafe.learn.glm_base import Glm
from tailsafe.models import families
from tailsafe.models.families import Family
from tailsafe.summaries.design import Rows
from tailsafe.summaries.sources import Source


class _PowerRegressor(RegressorMixin, Glm):  # type: ignore[misc]
    """A model whose variance is a power of its mean."""

    power: float
    link: Literal["auto", "identity", "log"] = "log"

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        outliers: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.outliers = outliers

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit on `X`, which may be dense, sparse, memory-mapped or a Dask collection.

        `offset` is added to each row's linear prediction, as the logarithm of an exposure is.
        A `ConvergenceWarning` tells of a fit that did not converge, or has no finite limit.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: If the data are empty, misshapen or not finite, if the family cannot have
                a value of `y`, or if an option is out of range.
            TypeError: If an option has the wrong type.
        """
        alpha = checks.positive("alpha", self.alpha, or_zero=True)
        model = self._model(self._family(), ridge_per_weight=alpha)
        rows: Rows | Source[Rows]
        if is_dask(X):
            rows = conventions.dask_rows(self, X, y, sample_weight, offset)
        else:
            refuse_lazy(offset, "offset")
            X, y = conventions.validate(self, X, y, y_numeric=True, ensure_all_finite=False)
            rows = Rows.of(X, y, conventions.checked_weights(sample_weight, len(y)), offset)
        fit = self._refit(rows, model)
        self.coef_ = fit.coef
        self.intercept_ = fit.intercept
        self.n_iter_ = fit.n_steps
        return self

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Predict the mean of the target for each row.

        Returns:
            An array, which is lazy if `X` is Dask.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If `X` has other columns than in `fit`, or a value that is not finite.
        """
        return self._family().mean(self._linear(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the share of the deviance that the model explains, as scikit-learn does."""
        refuse_lazy(X, "X")
        predictions = self.predict(X, offset)
        return float(
            d2_tweedie_score(y, predictions, sample_weight=sample_weight, power=self.power)
        )

    def _family(self) -> Family:
        checks.one_of("link", self.link, ("auto", "identity", "log"))
        with_log_link = families.tweedie(self.power)
        if self.link == "log" or (self.link == "auto" and self.power > 0):
            return with_log_link
        if self.power != 0:
            raise InputError(f"power={self.power!r} needs link='log'; 'identity' is for power=0")
        return families.NORMAL

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = isinstance(self.power, int | float) and self.power >= 1
        return tags


class PoissonRegressor(_PowerRegressor):
    """Counts and rates, with a log link, that a few wild rows cannot carry.

    The options and attributes are those of `TweedieRegressor`, at a power of 1.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(3000, 1))
        >>> exposure = rng.uniform(0.1, 1, 3000)
        >>> claims = rng.poisson(exposure * np.exp(1 + X[:, 0] / 2))
        >>> claims[0] = 100_000
        >>> model = PoissonRegressor(alpha=0).fit(X, claims, offset=np.log(exposure))
        >>> model.coef_.round(1), model.discounted_rows_
        (array([0.5]), array([0]))
    """

    power = 1.0


class GammaRegressor(_PowerRegressor):
    """Positive amounts, with a log link, that a few wild rows cannot carry.

    The options and attributes are those of `TweedieRegressor`, at a power of 2.

    Examples:
        >>> GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7]).predict([[1]]).round(2)
        array([6.])
    """

    power = 2.0


class TweedieRegressor(_PowerRegressor):
    """A generalised linear model that a few wild rows cannot carry, and that keeps its total.

    It discounts rows by their scores, as `LinearRegression` does by their residuals. On clean data
    it discounts nothing, and gives scikit-learn's fit.

    Args:
        power: The variance is the mean to this power. Between 1 and 2 suits amounts with zeros.
        alpha: As in scikit-learn: the penalty beside half the mean deviance. Use 0 for none.
        link: As in scikit-learn, except that `"identity"` needs a power of 0.
        max_iter: The most Newton steps.
        tol: They stop once one moves the linear predictions by less than this, in root mean square.
        solver: Changes nothing, and nor do `warm_start` and `verbose`.

    Attributes:
        coef_: The slopes.
        intercept_: The intercept.
        n_iter_: The Newton steps of the last solve.
        discounted_rows_: As for `LinearRegression`, as is `discounted_weights_`.

    Examples:
        >>> model = TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 0, 12])
        >>> model.predict([[0], [1]]).round(2)
        array([2., 6.])
    """

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: Literal["auto", "identity", "log"] = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        outliers: int = 0,
    ) -> None:
        self.power = power
        self.link = link
        super().__init__(
            alpha=alpha,
            fit_intercept=fit_intercept,
            solver=solver,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            verbose=verbose,
            outliers=outliers,
        )
