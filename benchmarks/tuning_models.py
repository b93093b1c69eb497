"""The costs that the constants of regression and covariance trade against each other."""

import functools

import numpy as np
import pandas as pd
from populations import EXAMPLE_FILE
from study_models import NOISES, N, design, error
from study_real_models import EXAMPLE, INJURIES, RAND, matrices, read, resamples

import tailsafe as ts
from tailsafe import learn


def _least_squares(X, y, new_X):
    coef = np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0]
    return coef[0] + new_X @ coef[1:]


@functools.cache
def _real_tables(folder):
    """Each has features, a target, and the rows of a costly category."""
    people = pd.read_csv(EXAMPLE_FILE)
    tables = {"the example": (*matrices(people, EXAMPLE), people.coinsurance == 50)}
    if folder:
        X, y = matrices(read(folder, "randhie.csv.gz"), RAND)
        tables["RAND"] = X, y, X[:, -1] == 1
        injuries = read(folder, "ausautoBI8999.csv.gz")
        tables["injuries"] = *matrices(injuries, INJURIES), injuries.InjType1 == "fatal injury"
    return tables


def _real_costs(folder):
    for name, (X, y, is_costly) in _real_tables(folder).items():
        best = _least_squares(X, y, X)
        risks = []
        means = []
        for rows in resamples(len(y), 150):
            ours = learn.LinearRegression().fit(X[rows], y[rows]).predict(X)
            both = np.array([ours, _least_squares(X[rows], y[rows], X)])
            risks.append(np.mean((both - best) ** 2, axis=1))
            means.append(both[:, is_costly].mean(axis=1))
        yield f"excess risk, {name}", np.divide(*np.mean(risks, axis=0))
        yield f"a costly category's bias, {name}, %", abs(np.divide(*np.mean(means, axis=0)) - 1)


def regression(folder):
    yield from _real_costs(folder)
    model = learn.LinearRegression()
    rng = np.random.default_rng(55)
    for name, noise in NOISES.items():
        errors = []
        for _ in range(60):
            X, mean = design(rng)
            errors.append(error(model.fit(X, mean + noise(rng)), X, mean))
        yield f"error, {name} noise", np.mean(errors)

    for size in (15, 100):
        errors = []
        for _ in range(30):
            X, mean = design(rng, width=2)
            y = mean + rng.normal(size=N)
            y[:5] = size
            errors.append(100 * error(model.fit(X, y), X, mean))
        yield f"100 times the error, 5 targets of {size}", np.mean(errors)

    for name, draw in ("normal", rng.normal), ("lognormal", lambda size: rng.lognormal(0, 2, size)):
        fits = (model.fit(rng.integers(0, 2, (60, 1)), draw(size=60)) for _ in range(200))
        least_weights = np.array([fit.discounted_weights_.min(initial=1) for fit in fits])
        yield f"samples of 60 {name} rows with one discounted, %", np.mean(least_weights < 1)
        yield f"samples of 60 {name} rows with one dropped, %", np.mean(least_weights == 0)

    targets = {
        "price tiers": lambda: rng.choice([0, 10, 100], N, p=[0.9, 0.097, 0.003]),
        "rare amounts": lambda: (rng.random(N) < 0.01) * rng.lognormal(size=N),
        "lognormal": lambda: rng.lognormal(0, 2, N),
    }
    for name, draw in targets.items():
        totals = []
        for _ in range(60):
            X, y = rng.normal(size=(N, 3)), draw()
            totals.append([model.fit(X, y).predict(X).sum(), y.sum()])
        yield f"the total's bias, {name}, %", abs(np.divide(*np.sum(totals, axis=0)) - 1)


def coefficients(_):
    noises = {
        "normal": lambda rng: rng.normal(size=N),
        "lognormal": lambda rng: rng.lognormal(-2, 2, N) - 1,
    }
    for name, noise in noises.items():
        rng = np.random.default_rng(56)
        limits = []
        for _ in range(250):
            frame = pd.DataFrame({"x": rng.normal(size=N), "rare": 1.0 * (np.arange(N) < 40)})
            frame["y"] = (1 + frame.rare) * noise(rng)
            fit = ts.regress(frame, "y ~ x + rare")
            limits.append([(fit[term].low, fit[term].high) for term in ("x", "rare")])
        for term, (low, high) in zip(
            ("a slope", "a 2% category"), np.transpose(limits, (1, 2, 0)), strict=True
        ):
            yield f"misses, {term}, {name}, %", np.mean((low > 0) | (high < 0))
            yield f"width, {term}, {name}", np.median(high - low)


def covariance(_):
    rng = np.random.default_rng(57)
    errors = []
    kept = []
    rare_kept = []
    for _ in range(200):
        X = rng.normal(size=(N, 10)) / np.sqrt(rng.chisquare(3, (N, 1)))
        errors.append(np.linalg.norm(learn.Covariance().fit(X).covariance_ - np.eye(10), 2))
        losses = rng.lognormal(0, 1.2, (N, 3))
        kept.append([learn.Covariance().fit(losses).covariance_.trace(), losses.var(axis=0).sum()])
        flagged = np.c_[rng.normal(size=(N, 3)), np.arange(N) < 3]
        rare_kept.append(learn.Covariance().fit(flagged).covariance_[3, 3] / flagged[:, 3].var())
    yield "mean error, t(3)", np.mean(errors)
    yield "variance lost, lognormal, %", 1 - np.divide(*np.sum(kept, axis=0))
    yield "variance lost, a category of 3 rows, %", 1 - np.mean(rare_kept)
