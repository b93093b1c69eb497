"""Timings of medians in metric spaces, and of the scikit-learn estimators."""

import functools
import importlib.util
import itertools

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from geom_median.numpy import compute_geometric_median
from glum import GeneralizedLinearRegressor
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn import covariance, decomposition, kernel_ridge, linear_model, tree
from study_glms import MODELS, TARGETS
from timing import race

import tailsafe as ts
from tailsafe import learn

rng = np.random.default_rng(7)


def label(X):
    return f"{X.shape[0]:,} x {X.shape[1]:,}" + " sparse" * sparse.issparse(X)


def _median_cases():
    peers = {"geom-median": lambda X: compute_geometric_median(X).median}
    if importlib.util.find_spec("hdmedians"):
        import hdmedians

        peers["hdmedians"] = lambda X: np.asarray(hdmedians.geomedian(X, axis=0))
    for shape in (100_000, 20), (50, 200_000), (15, 5):
        X = rng.standard_t(3, shape)
        for name, peer in peers.items():
            ours, theirs = (
                np.linalg.norm(X - found, axis=1).sum()
                for found in (ts.geometric_median(X), peer(X))
            )
            assert ours <= theirs * (1 + 1e-13), "speed must not come from a worse answer"
            yield (
                f"`geometric_median`, {label(X)}",
                lambda X=X: ts.geometric_median(X),
                name,
                lambda X=X, peer=peer: peer(X),
            )
    for shape in (10**6, 20), (30_000, 700), (50, 200_000):
        X = rng.standard_t(3, shape)
        yield (
            f"`vector_mean`, {label(X)}",
            lambda X=X: ts.vector_mean(X),
            "`X.mean(axis=0)`",
            lambda X=X: X.mean(axis=0),
        )
    points = rng.normal(size=(4000, 8))
    yield (
        "`select`, 4,000 x 8",
        lambda: ts.select(points),
        "full `cdist`",
        lambda: np.median(cdist(points, points), axis=1).argmin(),
    )
    X = rng.normal(size=(200_000, 8))
    y = X.sum(axis=1) + rng.standard_t(2, len(X))
    yield (
        "`median_of_fits`, `lstsq`",
        lambda: ts.median_of_fits(lambda X, y: np.linalg.lstsq(X, y)[0], (X, y)),
        "one fit",
        lambda: np.linalg.lstsq(X, y),
    )

    def loss(w, X, y):
        return np.mean((X @ w - y) ** 2)

    def gradient(w, X, y):
        return 2 * (X @ w - y) @ X / len(y)

    start = np.zeros(8)
    yield (
        "`minimize_loss`",
        lambda: ts.minimize_loss(loss, (X, y), start, gradient=gradient),
        "one BFGS",
        lambda: optimize.minimize(loss, start, (X, y), jac=gradient),
    )
    groups = [(X[group::23], y[group::23]) for group in range(23)]
    yield (
        "`minimize_loss`",
        lambda: ts.minimize_loss(loss, (X, y), start, gradient=gradient),
        "BFGS on each of 23 groups",
        lambda: [optimize.minimize(loss, start, group, jac=gradient) for group in groups],
    )


def medians():
    race("Medians", _median_cases())


def _fit(ours, theirs, X, note=""):
    y = 3 * (X @ (np.arange(X.shape[1]) < 5)) + rng.standard_t(2.1, X.shape[0])
    y = y > 0 if "Classifier" in type(ours).__name__ else y
    return (
        f"`{type(ours).__name__}`, {label(X)}{note}",
        lambda: ours.fit(X, y),
        f"`{type(theirs).__name__}`",
        lambda: theirs.fit(X, y),
    )


GLUM_FAMILIES = {
    "poisson": "poisson",
    "gamma": "gamma",
    "tweedie": "tweedie (1.5)",
    "logistic": "binomial",
}


def _estimator_cases():
    linear = learn.LinearRegression(), linear_model.LinearRegression()
    ridge, pca = (learn.Ridge(), linear_model.Ridge()), (learn.PCA(3), decomposition.PCA(3))
    for shape in (10**6, 20), (200_000, 100), (2 * 10**6, 5), (2000, 10), (20_000, 400):
        X = rng.normal(size=shape)
        yield _fit(*linear, X)
        yield _fit(learn.Lasso(0.05), linear_model.Lasso(0.05), X)
        yield (
            f"`Covariance`, {label(X)}",
            lambda X=X: learn.Covariance().fit(X),
            "`numpy.cov`",
            lambda X=X: np.cov(X.T),
        )
        if len(X) <= 20_000:  # Here validation and the precision matrix are much of the time.
            yield _fit(learn.Covariance(), covariance.EmpiricalCovariance(), X)
    X = rng.normal(size=(700_000, 33))
    y = rng.standard_t(2, len(X))
    yield (
        f"`LinearRegression`, {label(X)}",
        lambda: learn.LinearRegression().fit(X, y),
        "`X.T @ X`",
        lambda: X.T @ X,
    )
    for note, form in (
        (" float32", X.astype(np.float32)),
        (" order F", np.asfortranarray(X)),
        (" pandas", pd.DataFrame(X)),
    ):
        yield _fit(*linear, form, note)
    yield _fit(*ridge, X)
    yield _fit(*pca, X)
    wide, scattered = (
        rng.normal(size=(500, 5000)),
        sparse.random_array((100_000, 2000), density=0.005, rng=0, format="csr"),
    )
    for data, alpha in (wide, 0.3), (scattered, 0.001):
        for pair in linear, ridge, (learn.Lasso(alpha), linear_model.Lasso(alpha)), pca:
            yield _fit(*pair, data)
    yield _fit(
        learn.KernelRidge(kernel="rbf"), kernel_ridge.KernelRidge(kernel="rbf"), X[:4000, :5]
    )
    part, logistic, stump = (
        X[:100_000, :12],
        linear_model.LogisticRegression(),
        tree.DecisionTreeRegressor(max_depth=5),
    )
    yield _fit(learn.MedianOfFitsRegressor(), linear[1], part)
    yield _fit(learn.MedianOfFitsClassifier(logistic), logistic, part)
    yield _fit(learn.MedianPredictionRegressor(stump), stump, part)


def _glm_cases():
    for shape in (10**6, 20), (300_000, 50), (5000, 10):
        X = rng.normal(size=shape)
        linear = X @ rng.normal(size=shape[1]) / 2 / np.sqrt(shape[1])
        for family, draw in TARGETS.items():
            y = draw(rng, linear)
            name, options = MODELS[family]
            options = {key: value for key, value in options.items() if key != "solver"}
            ours = functools.partial(getattr(learn, name)(**options).fit, X, y)
            peers = {
                f"scikit-learn, {solver}": getattr(linear_model, name)(solver=solver, **options)
                for solver in ("lbfgs", "newton-cholesky")
            }
            peers["glum"] = GeneralizedLinearRegressor(alpha=0, family=GLUM_FAMILIES[family])
            for peer, model in peers.items():
                yield f"`{name}`, {label(X)}", ours, peer, functools.partial(model.fit, X, y)


def _formula_cases():
    for shape in (10**6, 20), (2000, 5):
        X = rng.normal(size=shape)
        frame = pd.DataFrame(X).add_prefix("x")
        formula = f"y ~ {' + '.join(frame.columns)}"
        frame["y"] = X[:, 0] + rng.standard_t(2.1, len(X))
        yield (
            f"`regress`, {label(X)}",
            functools.partial(ts.regress, frame, formula),
            "statsmodels, HC3",
            lambda f=formula, frame=frame: smf.ols(f, frame).fit(cov_type="HC3").conf_int(),
        )


def glms():
    race("Generalised linear models and formulas", itertools.chain(_formula_cases(), _glm_cases()))


def estimators():
    race("Estimators", _estimator_cases())
