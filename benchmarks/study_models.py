"""Errors of the estimators against their ordinary counterparts."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import kernel_ridge, linear_model
from tables import show

from tailsafe import learn

N = 2000
NOISES = {
    "normal": lambda rng: rng.normal(size=N),
    "t(2.1)": lambda rng: rng.standard_t(2.1, N),
    "lognormal(0, 2)": lambda rng: rng.lognormal(0, 2, N) - np.exp(2),
}
PAIRS = {
    "LinearRegression": (learn.LinearRegression(), linear_model.LinearRegression()),
    "Ridge": (learn.Ridge(), linear_model.Ridge()),
    "Lasso": (learn.Lasso(0.05), linear_model.Lasso(0.05)),
}
REAL = {
    "RAND spend": (
        "randhie.csv.gz",
        "meddol",
        ["logc", "xage", "female", "linc", "disea", "hlthp"],
    ),
    "Hillstrom spend": ("hillstrom.csv.gz", "spend", ["recency", "history", "newbie", "segment"]),
}


def design(rng, width=10):
    X = rng.normal(size=(N, width))
    return X, 1 + X[:, :5] @ rng.normal(size=min(width, 5))


def error(model, X, mean):
    return np.sqrt(np.mean((model.predict(X) - mean) ** 2))


def against(errors):
    ours, theirs = np.transpose(errors)
    worst = np.quantile(ours, 0.99) / np.quantile(theirs, 0.99)
    return f"{ours.mean() / theirs.mean():.2f} / {worst:.2f}"


def _regression_rows():
    def cell(pair, noise, runs, reshape=lambda rng, X, mean: (X, mean)):
        rng, errors = np.random.default_rng(10), []
        for _ in range(runs):
            X, mean = reshape(rng, *design(rng))
            y = mean + noise(rng)
            errors.append([error(model.fit(X, y), X, mean) for model in pair])
        return against(errors)

    def rare(rng, X, mean):
        flags = np.zeros((N, 10))
        flags[rng.permutation(N)[:55], np.repeat(np.arange(10), np.arange(1, 11))] = 1
        return np.c_[X, flags], mean + flags @ rng.normal(0, 10, 10)

    for name, pair in PAIRS.items():
        yield f"`{name}`", *(cell(pair, noise, 4000) for noise in NOISES.values())
    ordinary = PAIRS["LinearRegression"][1]
    yield (
        "`LinearRegression`, with 10 rare categories",
        *(cell(PAIRS["LinearRegression"], noise, 1000, rare) for noise in NOISES.values()),
    )
    yield (
        '`method="select"`',
        *(
            cell((learn.LinearRegression(method="select"), ordinary), noise, 1000)
            for noise in NOISES.values()
        ),
    )
    yield (
        "scikit-learn's `HuberRegressor`",
        *(cell((linear_model.HuberRegressor(), ordinary), noise, 500) for noise in NOISES.values()),
    )
    kernels = learn.KernelRidge(kernel="rbf"), kernel_ridge.KernelRidge(kernel="rbf")
    yield (
        "`KernelRidge` (100 runs)",
        *(
            cell(kernels, noise, 100, lambda rng, X, _: (X[:, :2], np.sin(X[:, :2]).sum(axis=1)))
            for noise in NOISES.values()
        ),
    )


def regression(_):
    show(
        "Error over the ordinary estimator's: mean / 99% quantile",
        ["Estimator", *NOISES],
        _regression_rows(),
    )


def _wild_rows(sizes):
    cases = [
        (10, "5 in `y`"),
        (10, "5 in `X`"),
        (2, "5 in `y`"),
        (2, "5 in `X`"),
        (10, "20 in `y`, with `outliers=20`"),
    ]
    for width, where in cases:
        count, cells = int(where.split()[0]), []
        model = learn.LinearRegression(outliers=20 * (count == 20))
        for size in sizes:
            rng, errors = np.random.default_rng(11), []
            for _ in range(200):
                X, mean = design(rng, width)
                y = mean + rng.normal(size=N)
                dirty_X, dirty_y = X.copy(), y.copy()
                (dirty_y if "`y`" in where else dirty_X)[:count] = size
                errors.append(
                    [error(model.fit(*data), X, mean) for data in ((dirty_X, dirty_y), (X, y))]
                )
            cells.append(against(errors).split()[0])
        yield f"{where}, {width} features", *cells


def wild_rows(_):
    sizes = (10, 100, 1e3, 1e6, 1e12)
    show(
        "`LinearRegression`'s mean error with wild rows, over that on clean data",
        ["Rows set to", *(f"{size:g}" for size in sizes)],
        _wild_rows(sizes),
    )


def _real_rows(folder):
    models = {
        "`LinearRegression`": learn.LinearRegression(),
        "`MedianOfFitsRegressor`": learn.MedianOfFitsRegressor(),
        "`MedianPredictionRegressor`": learn.MedianPredictionRegressor(),
        "scikit-learn's `HuberRegressor`": linear_model.HuberRegressor(max_iter=1000),
    }
    ordinary, columns = linear_model.LinearRegression(), []
    for file, target, features in REAL.values():
        frame, rng = pd.read_csv(Path(folder, file)), np.random.default_rng(12)
        X, y = (
            pd.get_dummies(frame[features], drop_first=True).to_numpy(float),
            frame[target].to_numpy(),
        )
        best, scores = ordinary.fit(X, y).predict(X), []
        for rows in rng.integers(0, len(y), (500, N)):
            predictions = [
                model.fit(X[rows], y[rows]).predict(X) for model in (*models.values(), ordinary)
            ]
            scores.append([(np.mean((p - best) ** 2), p.mean()) for p in predictions])
        *means, baseline = np.mean(scores, axis=0)
        columns.append(
            [f"{risk / baseline[0]:.2f} / {total / baseline[1] - 1:+z.1%}" for risk, total in means]
        )
    return zip(models, *columns, strict=True)


def real_regression(folder):
    if folder:
        show(
            "Against least squares: excess risk / predicted total",
            ["Estimator", *REAL],
            _real_rows(folder),
        )


def covariance(_):
    def rows():
        for name, freedom in ("normal", 1e9), ("t(4.5)", 4.5), ("t(3)", 3):
            rng, errors = np.random.default_rng(13), []
            for _ in range(2000):
                X = rng.normal(size=(N, 10)) / np.sqrt(
                    rng.chisquare(freedom, (N, 1)) / (freedom - 2)
                )
                estimates = learn.Covariance().fit(X).covariance_, np.cov(X.T)
                errors.append([np.linalg.norm(estimate - np.eye(10), 2) for estimate in estimates])
            yield name, against(errors)

    show(
        "`Covariance`'s spectral error over the sample covariance's",
        ["Rows", "Mean / 99% quantile"],
        rows(),
    )
