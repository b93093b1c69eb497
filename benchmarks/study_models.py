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


def _clean_cases():
    def rare(rng):
        X, mean = design(rng)
        flags = np.zeros((N, 10))
        flags[rng.permutation(N)[:55], np.repeat(np.arange(10), np.arange(1, 11))] = 1
        return np.c_[X, flags], mean + flags @ rng.normal(0, 10, 10), None

    def heavy_features(rng):
        X = rng.lognormal(0, 2, (N, 10))
        return X, X.sum(axis=1), None

    yield "Ten rare categories", rare
    yield "Lognormal(0, 2) weights", lambda rng: (*design(rng), rng.lognormal(0, 2, N))
    yield "Lognormal(0, 2) features", heavy_features


def clean_regression(_):
    def rows():
        for name, draw in _clean_cases():
            rng, errors, touched = np.random.default_rng(14), [], []
            for _ in range(300):
                X, mean, weights = draw(rng)
                y = mean + rng.normal(size=N)
                fits = [model.fit(X, y, weights) for model in PAIRS["LinearRegression"]]
                errors.append([error(fit, X, mean) for fit in fits])
                touched.append(len(fits[0].discounted_rows_) > 0)
            yield name, against(errors), f"{np.mean(touched):.1%}"

    header = ["Design", "Error over least squares': mean / 99%", "Samples with a discounted row"]
    show("Normal noise on awkward designs", header, rows())


def totals(_):
    targets = {
        "Prices of 0, 10 and 100": lambda rng: rng.choice([0, 10, 100], N, p=[0.9, 0.097, 0.003]),
        "Counts with a mean of 0.005": lambda rng: rng.poisson(0.005, N),
        "1% pay a lognormal amount": lambda rng: (rng.random(N) < 0.01) * rng.lognormal(size=N),
        "5% pay a lognormal amount": lambda rng: (rng.random(N) < 0.05) * rng.lognormal(size=N),
    }
    models = {
        "`LinearRegression`": learn.LinearRegression(),
        "`PoissonRegressor`": learn.PoissonRegressor(alpha=1e-4),
    }

    def cell(model, draw):
        rng, sums = np.random.default_rng(15), []
        for _ in range(300):
            X, y = rng.normal(size=(N, 3)), draw(rng)
            sums.append([model.fit(X, y).predict(X).sum(), y.sum()])
        predicted, actual = np.sum(sums, axis=0)
        return f"{predicted / actual - 1:+z.1%}"

    show(
        "The predicted total against the actual one",
        ["Target", *models],
        ((name, *(cell(m, draw) for m in models.values())) for name, draw in targets.items()),
    )


def covariance(folder):
    def rows():
        for name, freedom in ("normal", 1e9), ("t(4.5)", 4.5), ("t(3)", 3):
            rng, errors = np.random.default_rng(13), []
            for _ in range(2000):
                scales = np.sqrt(rng.chisquare(freedom, (N, 1)) / (freedom - 2))
                X = rng.normal(size=(N, 10)) / scales
                estimates = learn.Covariance().fit(X).covariance_, np.cov(X.T)
                errors.append([np.linalg.norm(estimate - np.eye(10), 2) for estimate in estimates])
            yield name, against(errors)

    show(
        "`Covariance`'s spectral error over the sample covariance's",
        ["Rows", "Mean / 99% quantile"],
        rows(),
    )
    if folder:
        X = pd.read_csv(Path(folder, "danishmulti.csv.gz"))[["Building", "Contents", "Profits"]]
        samples = [X.sample(N, replace=True, random_state=seed) for seed in range(500)]
        total = X.var(ddof=0).sum()
        kept = [learn.Covariance().fit(rows).covariance_.trace() / total for rows in (X, *samples)]
        print(
            f"\nDanish losses: {kept[0]:.0%} of the variance, and {np.mean(kept[1:]):.0%} resampled"
        )
