"""Generalised linear models on simulated data, and the coverage of `regress`."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import special
from sklearn import linear_model
from statsmodels.genmod import families
from study_order import ALIKE, newey_west_fit
from study_real_models import HILLSTROM, RAND, read
from tables import show

import tailsafe as ts
from tailsafe import learn

N = 2000
RUNS = 1000
NEWTON = {"alpha": 0, "solver": "newton-cholesky"}
# For each family: a draw of the target from linear predictions, and the estimators' options.
TARGETS = {
    "poisson": lambda rng, linear: rng.poisson(np.exp(linear)),
    "gamma": lambda rng, linear: rng.gamma(2, np.exp(linear) / 2),
    "tweedie": lambda rng, linear: rng.gamma(
        2 * rng.poisson(np.exp(linear / 2)), np.exp(linear / 2) / 2
    ),
    "logistic": lambda rng, linear: 1 * (rng.random(len(linear)) < special.expit(linear)),
}
MODELS = {
    "poisson": ("PoissonRegressor", NEWTON),
    "gamma": ("GammaRegressor", NEWTON),
    "tweedie": ("TweedieRegressor", NEWTON | {"power": 1.5}),
    "logistic": ("LogisticRegression", {"solver": "newton-cholesky"}),
}
PEER_FAMILIES = {
    "poisson": families.Poisson(),
    "gamma": families.Gamma(families.links.Log()),
    "tweedie": families.Tweedie(var_power=1.5),
    "logistic": families.Binomial(),
}


def _mean_error(model, family, width, spoil):
    rng, errors = np.random.default_rng(17), []
    for _ in range(40):
        X = rng.normal(size=(N, width))
        linear = 0.5 + X[:, :2] @ [0.4, -0.3]
        y = TARGETS[family](rng, linear).astype(float)
        model.fit(*spoil(X.copy(), y))
        errors.append(
            np.sqrt(np.mean((X @ np.ravel(model.coef_) + model.intercept_ - linear) ** 2))
        )
    return np.mean(errors)


def _spoilers(where):
    for size in (100, 1e3, 1e12):

        def spoil(X, y, size=size):
            if where == "y":
                y[:5] = y.mean() + size * y.std()
            else:
                X[:5, : 1 if where == "one column" else None] = size
            return X, y

        yield spoil


def glms(_):
    places = ["y", "one column", "X"]

    def row(family):
        name, options = MODELS[family]
        ours, theirs = (getattr(module, name)(**options) for module in (learn, linear_model))
        clean = {w: _mean_error(ours, family, w, lambda *data: data) for w in (2, 10)}
        cells = [f"{clean[10] / _mean_error(theirs, family, 10, lambda *data: data):.2f}"]
        for where in places:
            if (family, where) == ("logistic", "y"):
                cells.append("")
                continue
            ratios = [
                _mean_error(ours, family, width, spoil) / clean[width]
                for width in clean
                for spoil in _spoilers(where)
            ]
            cells.append(f"{max(ratios):.2f}")
        return f"`{name}`", *cells

    header = ["Estimator", "Clean, over scikit-learn's", *(f"Five wild in {p}" for p in places)]
    show("The error of a GLM, with wild rows at worst", header, map(row, MODELS))


def _simulated(family, draw, n_units=None):
    """A maker of frames, the formula's true coefficients, and the options of `regress`."""
    truth = np.array([0.5, 0.3, -0.3, 0.4])

    def make(rng):
        size = n_units or N
        unit = np.arange(N) % size
        common, rare = rng.random((2, size))[:, unit] < [[0.5], [0.02 if size == N else 0.1]]
        frame = pd.DataFrame({"x": rng.uniform(-1, 1, N), "common": 1 * common, "rare": 1 * rare})
        linear = truth[0] + frame.to_numpy() @ truth[1:]
        return frame.assign(y=draw(rng, linear, unit), unit=unit)

    return make, "y ~ x + common + rare", truth, {"family": family, "unit": n_units and "unit"}


def _real(frame, formula, family):
    frame = frame.dropna(subset=["logc", "linc"] if "logc" in frame else ["spend"])
    truth = _peer(frame, formula, family, None).params

    def make(rng):
        return frame.iloc[rng.integers(0, len(frame), N)]

    return make, formula, truth, {"family": family, "unit": None}


def _peer(frame, formula, family, unit):
    errors = {"cov_type": "HC3"}
    if unit:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": frame[unit]}}
    if family == "normal":
        return smf.ols(formula, frame).fit(**errors)
    return smf.glm(formula, frame, family=PEER_FAMILIES[family]).fit(**errors)


def _interval_cases(folder):
    def skewed(rng, sigma, size=N):
        return rng.lognormal(-(sigma**2) / 2, sigma, size)

    noises = {
        "Normal": lambda rng, linear, _: linear + rng.normal(size=N),
        "t(2.1)": lambda rng, linear, _: linear + rng.standard_t(2.1, N),
        "Lognormal(0, 2), multiplicative": lambda rng, linear, _: (linear + 1) * skewed(rng, 2) - 1,
    }
    for name, draw in noises.items():
        yield name, _simulated("normal", draw)
    for family, draw in TARGETS.items():
        yield family.title(), _simulated(family, lambda rng, linear, _, d=draw: d(rng, linear))
    yield (
        "Gamma, on lognormal(0, 1.5)",
        _simulated("gamma", lambda rng, linear, _: np.exp(linear) * skewed(rng, 1.5)),
    )

    def clustered(rng, linear, unit):
        return (linear + 1) * skewed(rng, 1, 200)[unit] * skewed(rng, 1) - 1

    yield "200 units, lognormal", _simulated("normal", clustered, n_units=200)
    if folder:
        people = read(folder, "randhie.csv.gz")
        yield "RAND", _real(people, RAND, "normal")
        yield "RAND, Tweedie", _real(people, RAND, "tweedie")
        yield "Hillstrom", _real(read(folder, "hillstrom.csv.gz"), HILLSTROM, "normal")
        yield "Swedish tariff", _tariff(folder)


def _tariff(folder):
    frame = read(folder, "swautoins.csv.gz").assign(spend=0)
    return _real(frame, "Payment ~ Insured", "normal")


def intervals(folder):
    def row(name, case):
        make, formula, truth, options = case
        rng, limits = np.random.default_rng(18), []
        for _ in range(RUNS):
            frame = make(rng)
            ours = ts.regress(frame, formula, **options).to_frame().set_index("term")
            with warnings.catch_warnings(action="ignore"):
                theirs = _peer(frame, formula, **options).conf_int().loc[ours.index]
            limits.append([ours[["low", "high"]].to_numpy(), theirs.to_numpy()])
        if isinstance(truth, pd.Series):
            truth = truth[ours.index].to_numpy()
        low, high = np.moveaxis(limits, -1, 0)
        worst = ((low <= truth) & (truth <= high)).mean(axis=0).min(axis=1)
        widths = np.divide(*np.median(high - low, axis=0))
        return (
            name,
            *(f"{share:.1%}" for share in worst),
            f"{widths.min():.2f} to {widths.max():.2f}",
        )

    header = ["Data", "Worst term's coverage", "The sandwich's", "Widths over the sandwich's"]
    show("Intervals for coefficients", header, (row(*case) for case in _interval_cases(folder)))


def ordered_regression(_):
    """The true slopes are 0. `slow` wanders as the noise does, and `late` marks the last third."""
    terms = ["Intercept", "shuffled", "slow", "late"]
    formula = "y ~ shuffled + slow + late"

    def row(name):
        rng = np.random.default_rng(19)
        law = ALIKE[name]
        limits = []
        for y, slow in law.draw(rng, (2 * 400, 5 * N)).reshape(400, 2, -1):
            late = 1.0 * (np.arange(len(y)) >= 2 / 3 * len(y))
            columns = {"shuffled": rng.normal(size=len(y)), "slow": slow - law.mean, "late": late}
            frame = pd.DataFrame(columns | {"y": y - law.mean})
            ours = ts.regress(frame, formula).to_frame()[["low", "high"]].to_numpy()
            theirs = newey_west_fit(smf.ols(formula, frame))
            limits.append([ours, theirs.conf_int().to_numpy()])
        low, high = np.moveaxis(limits, -1, 0)
        ours, theirs = ((low <= 0) & (high >= 0)).mean(axis=0)
        ideal = 3.92 * np.std((low + high)[:, 1] / 2, axis=0)
        widths = np.median((high - low)[:, 0], axis=0) / ideal
        cells = zip(ours, theirs, widths, strict=True)
        return name, *(f"{a:.1%} ({b:.1%}), {width:.2f}" for a, b, width in cells)

    names = ["AR(0.5)", "AR(0.9)", "AR(0.99)", "AR(0.9), lognormal", "M/M/1 at load 0.7"]
    title = "Rows in order: coverage (Newey and West's), and width over the ideal"
    show(title, ["Noise", *terms], map(row, names))
