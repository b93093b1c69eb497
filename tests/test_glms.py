import re

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from tailsafe import learn

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

MODELS = {
    "poisson": ("PoissonRegressor", {}, lambda rng, mean: rng.poisson(mean)),
    "gamma": ("GammaRegressor", {}, lambda rng, mean: rng.gamma(2, mean / 2)),
    "tweedie": ("TweedieRegressor", {"power": 1.5}, lambda rng, m: rng.gamma(2 * rng.poisson(m))),
    "power 3": ("TweedieRegressor", {"power": 3}, lambda rng, mean: rng.gamma(9, mean / 9)),
    "power 0": ("TweedieRegressor", {}, lambda rng, mean: rng.normal(mean)),
    "logistic": ("LogisticRegression", {}, lambda rng, m: 1 * (rng.random(len(m)) < m / (1 + m))),
}
each_model = pytest.mark.parametrize(("name", "options", "draw"), MODELS.values(), ids=MODELS)


def problem(rng, draw, n, width=4):
    X = rng.normal(size=(n, width))
    return X, draw(rng, np.exp(0.5 + X[:, :2] @ [0.4, -0.3])).astype(float)


def penalty(name, strength):
    return {"C": 1 / (2000 * strength)} if name == "LogisticRegression" else {"alpha": strength}


def coefficients(model):
    return np.r_[model.intercept_, np.ravel(model.coef_)]


@each_model
@pytest.mark.parametrize("shape", [(2000, 4), (20_000, 4), (40, 60)])
@pytest.mark.parametrize("intercept", [True, False])
def test_clean_data_give_scikit_learns_fit(rng, name, options, draw, shape, intercept):
    X, y = problem(rng, draw, *shape)
    weights = rng.choice([0, 1, 1.5], len(y))
    options = options | penalty(name, 0.1) | {"fit_intercept": intercept}
    ours = getattr(learn, name)(**options).fit(X, y, weights)
    theirs = getattr(linear_model, name)(tol=1e-10, max_iter=9999, **options).fit(X, y, weights)
    assert len(ours.discounted_rows_) == 0
    assert np.allclose(coefficients(ours), coefficients(theirs), atol=1e-4)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)
    from_sparse = getattr(learn, name)(**options).fit(sparse.csr_array(X), y, weights)
    assert np.allclose(coefficients(from_sparse), coefficients(ours), atol=1e-4)


@each_model
@pytest.mark.parametrize("n", [2000, 20_000])
@pytest.mark.parametrize("size", [150, 1e12, 1e200])
@pytest.mark.parametrize("where", ["y", "X"])
def test_five_wild_rows_are_harmless(rng, name, options, draw, n, size, where):
    X, y = problem(rng, draw, n)
    model = getattr(learn, name)(**options | penalty(name, 1e-6))
    expected = coefficients(model.fit(X[5:], y[5:]))
    if where == "X" or name == "LogisticRegression":
        X[:5, 0] = size * (1 if where == "X" else -1)
    else:
        y[:5] = size * y.std()
    assert np.allclose(coefficients(model.fit(X, y)), expected, atol=0.02)


@pytest.mark.parametrize("n", [2000, 20_000])
def test_an_offset_is_the_same_as_a_rate_with_a_weight(rng, n):
    X, exposure = rng.normal(size=(n, 2)), rng.uniform(0.2, 2, n)
    claims = rng.poisson(exposure * np.exp(X[:, 0] / 3))
    counts = learn.PoissonRegressor(alpha=0).fit(X, claims, offset=np.log(exposure))
    rates = linear_model.PoissonRegressor(alpha=0, tol=1e-10).fit(X, claims / exposure, exposure)
    assert np.allclose(counts.predict(X, np.log(exposure)), rates.predict(X) * exposure)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_heavy_tails_give_smaller_errors_and_keep_the_total(rng, power):
    errors, totals = [], []
    for _ in range(100):
        X = rng.normal(size=(2000, 4))
        y = np.exp(X[:, 0] / 4) * rng.lognormal(0, 1.8, 2000)
        kinds = learn.TweedieRegressor, linear_model.TweedieRegressor
        fits = [kind(power=power, alpha=0).fit(X, y) for kind in kinds]
        errors.append([np.linalg.norm(fit.coef_ - [0.25, 0, 0, 0]) for fit in fits])
        totals.append([fit.predict(X).sum() for fit in fits])
    assert np.divide(*np.mean(errors, axis=0)) < 0.95
    assert np.divide(*np.mean(totals, axis=0)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"yes": 3}])
def test_classes_and_their_weights(rng, class_weight):
    X = rng.normal(size=(500, 2))
    y = np.where(rng.random(500) < special.expit(X[:, 0] - 1), "yes", "no")
    ours = learn.LogisticRegression(class_weight=class_weight).fit(X, y)
    theirs = linear_model.LogisticRegression(class_weight=class_weight, tol=1e-10).fit(X, y)
    assert np.allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert list(ours.predict(X)) == list(theirs.predict(X))


@pytest.mark.parametrize("n", [500, 20_000])
def test_separation_is_named_and_the_fit_stays_finite(rng, n):
    X = np.c_[rng.normal(size=n), np.arange(n) % 20 == 0]
    with pytest.warns(ConvergenceWarning, match="no finite value for 'x1'"):
        model = learn.PoissonRegressor(alpha=0).fit(X, rng.poisson(1 - X[:, 1]))
    assert model.predict([[0, 0], [0, 1]]) == pytest.approx([1, 0], abs=0.1)
    with pytest.warns(ConvergenceWarning):
        model = learn.LogisticRegression(penalty=None).fit(X, X[:, 0] > 0)
    assert model.score(X, X[:, 0] > 0) > 0.999


def test_collinear_columns_are_not_taken_for_separation(rng):
    X, y = problem(rng, MODELS["poisson"][2], 2000)
    plain = learn.PoissonRegressor(alpha=0).fit(X, y).predict(X)
    X = np.c_[X, 50 * X[:, 0]]
    assert np.allclose(learn.PoissonRegressor(alpha=0).fit(X, y).predict(X), plain)


def test_running_out_of_steps_is_told(rng):
    X, y = problem(rng, MODELS["poisson"][2], 20_000)
    with pytest.warns(ConvergenceWarning, match="had not converged after 1 step"):
        learn.PoissonRegressor(max_iter=1).fit(X, y)


@pytest.mark.parametrize("n", [300, 20_000])
@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        (learn.PoissonRegressor(), -1, "the value -1, but must be at least 0"),
        (learn.GammaRegressor(), 0, "a power below 2 allows zeros"),
        (learn.TweedieRegressor(power=0.5), 1, "between 0 and 1"),
        (learn.TweedieRegressor(power=1, link="identity"), 1, "needs link='log'"),
        (learn.LogisticRegression(), 3, "Only binary classification"),
        (learn.LogisticRegression(l1_ratio=1), 1, "for an L1 one"),
    ],
)
def test_refusals(rng, n, model, value, message):
    y = 1 + np.arange(n) % 2
    y[123] = value
    with pytest.raises(ValueError, match=re.escape(message)):
        model.fit(rng.normal(size=(n, 2)), y)


@pytest.mark.parametrize("seed", [17, 153])
def test_weights_that_have_settled_do_not_keep_the_passes_going(seed):
    """On these data, the weights of three rows would go back and forth by under 1%."""
    rng, n = np.random.default_rng(seed), 20_000
    X = np.c_[rng.normal(size=(n, 3)), rng.random((n, 5)) < 0.03]
    exposure = rng.uniform(0.02, 1, n)
    y = (rng.random(n) < 0.01) * rng.lognormal(0, 1.5, n) / exposure
    assert learn.TweedieRegressor(power=1.5, alpha=1e-4).fit(X, y, exposure).n_iter_ <= 15
