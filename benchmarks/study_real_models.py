"""The estimators on real tables. Each table is the population, and its ordinary fit the truth."""

from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import statsmodels.api as sm
from populations import EXAMPLE_FILE
from sklearn import dummy, linear_model, metrics, tree
from tables import show

from tailsafe import learn

N = 2000
RAND = "meddol ~ logc + xage + female + linc + disea + hlthp"
HILLSTROM = "spend ~ recency + history + newbie + segment"
EXAMPLE = "spend ~ age + female + C(coinsurance)"
INJURIES = "AggClaim ~ InjType1"
MOTORCYCLES = "ClaimAmount ~ OwnerAge + VehAge + Gender + Area"
FILES = {
    "RAND spend": ("randhie.csv.gz", RAND),
    "RAND doctor visits": ("randhie.csv.gz", RAND.replace("meddol", "mdvis")),
    "Hillstrom spend": ("hillstrom.csv.gz", HILLSTROM),
    "Injury claims": ("ausautoBI8999.csv.gz", INJURIES),
    "Swedish tariff, by policies": ("swautoins.csv.gz", "Payment ~ Insured"),
    "Swedish tariff, by claims": ("swautoins.csv.gz", "Payment ~ Claims"),
    "Motorcycles": ("swmotorcycle.csv.gz", MOTORCYCLES),
    "Danish fires": ("danishmulti.csv.gz", "Contents ~ Building"),
    "Danish lost profits": ("danishmulti.csv.gz", "Profits ~ Building + Contents"),
    "Cookie Cats rounds": ("cookie_cats.csv.gz", "sum_gamerounds ~ retention_1 + retention_7"),
    "Casual bicycle hires": ("bike_hour.csv.gz", "casual ~ temp + hum + workingday + registered"),
    "Generated tokens": ("azure_llm_conv.csv.gz", "GeneratedTokens ~ ContextTokens"),
}
# These come with statsmodels.
PACKAGED = {
    "Engel's food spending": ("engel", "foodexp ~ income"),
    "Grunfeld's investment": ("grunfeld", "invest ~ value + capital"),
    "Credit card spending": ("ccard", "AVGEXP ~ AGE + INCOME + OWNRENT"),
    "Cancer cases by county": ("cancer", "cancer ~ population"),
    "Pupils by district": ("star98", "NABOVE ~ NBELOW + LOWINC"),
    "Murder rates by state": ("statecrime", "murder ~ poverty + single + urban"),
    "Fair's affairs": ("fair", "affairs ~ rate_marriage + age + yrs_married + religious"),
}


def read(folder, file):
    return pd.read_csv(Path(folder, file))


def matrices(frame, formula):
    y, X = formulaic.model_matrix(formula, frame)
    return X.to_numpy(float)[:, 1:], y.to_numpy(float)[:, 0]


def resamples(n, runs):
    return np.random.default_rng(12).integers(0, n, (runs, min(n, N)))


def risks_and_totals(models, ordinary, X, y, runs):
    """For each model: its excess risk, and its predicted total, against the ordinary fit's."""
    best = ordinary.fit(X, y).predict(X)
    scores = []
    for rows in resamples(len(y), runs):
        predictions = [model.fit(X[rows], y[rows]).predict(X) for model in (*models, ordinary)]
        scores.append([(np.mean((p - best) ** 2), p.mean()) for p in predictions])
    *means, (ordinary_risk, ordinary_total) = np.mean(scores, axis=0)
    return [
        f"{risk / ordinary_risk:.2f} / {total / ordinary_total - 1:+z.1%}" for risk, total in means
    ]


def real_regression(folder):
    def tables():
        for name, (file, formula) in FILES.items() if folder else ():
            yield name, *matrices(read(folder, file), formula)
        for name, (module, formula) in PACKAGED.items():
            yield name, *matrices(getattr(sm.datasets, module).load_pandas().data, formula)

    pair = [learn.LinearRegression()], linear_model.LinearRegression()
    show(
        "`LinearRegression` against least squares",
        ["Table", "Rows", "Excess risk / predicted total"],
        ((name, f"{len(y):,}", *risks_and_totals(*pair, X, y, 500)) for name, X, y in tables()),
    )


def categories(folder):
    def rows():
        injuries, people = read(folder, "ausautoBI8999.csv.gz"), read(folder, "randhie.csv.gz")
        people = people.dropna(subset=formulaic.Formula(RAND).required_variables)
        cases = {
            f"Claims: {kind}": (injuries, INJURIES, kind == injuries.InjType1)
            for kind in sorted(set(injuries.InjType1))
        }
        cases["RAND: poor health"] = people, RAND, people.hlthp == 1
        example = pd.read_csv(EXAMPLE_FILE)
        for rate in (0, 50):
            is_member = example.coinsurance == rate
            cases[f"The example file: coinsurance of {rate}"] = example, EXAMPLE, is_member
        for name, (frame, formula, is_member) in cases.items():
            X, y = matrices(frame, formula)
            pair = learn.LinearRegression(), linear_model.LinearRegression()
            means = [
                [model.fit(X[rows], y[rows]).predict(X[is_member]).mean() for model in pair]
                for rows in resamples(len(y), 300)
            ]
            ours, ordinary = np.mean(means, axis=0)
            yield name, f"{is_member.mean():.1%}", f"{ours / ordinary - 1:+z.1%}"

    if folder:
        show("A category's predicted mean", ["Category", "Share of rows", "Bias"], rows())


def motorcycles(folder):
    frame = read(folder, "swmotorcycle.csv.gz").query("Exposure > 0")
    X, amounts = matrices(frame, MOTORCYCLES)
    exposure = frame.Exposure.to_numpy()
    return (X - X.mean(axis=0)) / X.std(axis=0), amounts / exposure, exposure


def real_glms(folder):
    def row(name, power, X, y, weights, size, runs):
        options = {"power": power, "alpha": 1e-4}
        ordinary = linear_model.TweedieRegressor(solver="newton-cholesky", **options)
        best = ordinary.fit(X, y, weights).predict(X)
        scores = []
        for rows in np.random.default_rng(16).integers(0, len(y), (runs, size)):
            fits = (learn.TweedieRegressor(**options), ordinary)
            predictions = [fit.fit(X[rows], y[rows], weights[rows]).predict(X) for fit in fits]
            scores.append([(np.std(np.log(p / best)), p @ weights) for p in predictions])
        error, total = np.divide(*np.mean(scores, axis=0))
        return name, power, f"{size:,}", f"{error:.2f}", f"{total - 1:+z.1%}"

    def rows():
        X, y = matrices(read(folder, "randhie.csv.gz"), RAND)
        ones = np.ones(len(y))
        yield row("RAND spend", 1, X, y, ones, N, 200)
        yield row("RAND spend", 1.5, X, y, ones, N, 200)
        yield row("RAND spend above 0", 2, X[y > 0], y[y > 0], ones[y > 0], N, 200)
        yield row("Motorcycles", 1.5, *motorcycles(folder), N, 100)
        yield row("Motorcycles", 1.5, *motorcycles(folder), 20_000, 100)

    if folder:
        header = ["Table", "Power", "Rows", "Error of the log means", "Predicted total"]
        show("`TweedieRegressor` against scikit-learn's", header, rows())


def wrappers(folder):
    if not folder:
        return
    models = {
        "`MedianOfFitsRegressor`": learn.MedianOfFitsRegressor(),
        "The same, `keep_total=False`": learn.MedianOfFitsRegressor(keep_total=False),
        "`MedianPredictionRegressor`": learn.MedianPredictionRegressor(),
        "scikit-learn's `HuberRegressor`": linear_model.HuberRegressor(max_iter=1000),
    }
    names = ["RAND spend", "Hillstrom spend"]
    columns = []
    for file, formula in map(FILES.get, names):
        X, y = matrices(read(folder, file), formula)
        columns.append(
            risks_and_totals(models.values(), linear_model.LinearRegression(), X, y, 100)
        )
    show(
        "Against least squares: excess risk / predicted total",
        ["Estimator", *names],
        zip(models, *columns, strict=True),
    )

    X, y, exposure = motorcycles(folder)
    tweedie = linear_model.TweedieRegressor(power=1.5, alpha=1e-3, solver="newton-cholesky")
    models = {
        "A constant": dummy.DummyRegressor(),
        "scikit-learn's `TweedieRegressor`": tweedie,
        "`MedianOfFitsRegressor` around it": learn.MedianOfFitsRegressor(tweedie),
        "`MedianPredictionRegressor` around it": learn.MedianPredictionRegressor(tweedie),
        "`MedianPredictionRegressor` around a tree": learn.MedianPredictionRegressor(
            tree.DecisionTreeRegressor(max_depth=3, min_samples_leaf=500)
        ),
    }

    def row(name, model):
        scores = []
        for seed in range(10):
            seen, unseen = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
            predicted = model.fit(X[seen], y[seen], sample_weight=exposure[seen]).predict(X)
            deviance = metrics.mean_tweedie_deviance(
                y[unseen], predicted[unseen].clip(1e-9), sample_weight=exposure[unseen], power=1.5
            )
            scores.append(
                [deviance, (predicted * exposure)[seen].sum() / (y * exposure)[seen].sum()]
            )
        deviance, total = np.mean(scores, axis=0)
        return name, f"{deviance:.1f}", f"{total - 1:+z.1%}"

    show(
        "Half of the motorcycles, scored on the other half",
        ["Estimator", "Tweedie deviance", "Predicted total"],
        (row(*case) for case in models.items()),
    )
