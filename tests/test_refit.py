"""The default fit keeps real rows and categories, however the data are stored or weighted."""

import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model

import tailsafe as ts
from tailsafe.learn import Lasso, LinearRegression, PoissonRegressor, Ridge

SIZES = [2000, 20_000]  # All in the sample, and in passes.


def test_a_costly_category_keeps_its_mean(rng):
    is_costly = np.arange(2000) < 20
    means = []
    for _ in range(100):
        X = np.c_[is_costly, rng.normal(size=(2000, 3))]
        y = rng.exponential(1, 2000) * np.where(is_costly, 20, 1)
        means.append([LinearRegression().fit(X, y).predict(X[:20]).mean(), y[:20].mean()])
    predicted, actual = np.mean(means, axis=0)
    assert predicted == pytest.approx(actual, rel=0.1)


@pytest.mark.parametrize("model", [LinearRegression(), PoissonRegressor(alpha=0)])
def test_categories_that_the_pilot_never_saw_are_fitted(rng, model):
    level = np.zeros(200_000, int)
    level[rng.permutation(200_000)[:60]] = np.arange(60) % 6 + 1
    y = rng.poisson(np.where(level, 100 * level, 1))
    found = model.fit(np.eye(7)[level, 1:], y).predict(np.eye(7)[:, 1:])
    assert found == pytest.approx([y[level == i].mean() for i in range(7)], rel=0.02)


def test_real_large_units_do_no_worse_than_least_squares(rng):
    errors = []
    for _ in range(200):
        size = rng.lognormal(0, 2, (2000, 1))
        y = rng.gamma(size[:, 0] * 5) / 5
        pair = LinearRegression(), linear_model.LinearRegression()
        errors.append([(model.fit(size, y).coef_[0] - 1) ** 2 for model in pair])
    ours, theirs = np.mean(errors, axis=0)
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("width", [2, 10])
@pytest.mark.parametrize("where", ["y", "X"])
def test_wild_rows_at_100_standard_deviations(rng, n, width, where):
    X = rng.normal(size=(n, width))
    y = X[:, 0] + rng.normal(size=n)
    expected = linear_model.LinearRegression().fit(X[5:], y[5:])
    (y if where == "y" else X)[:5] = 100
    model = LinearRegression().fit(X, y)
    assert sorted(model.discounted_rows_) == list(range(5))
    assert np.allclose(model.predict(X[5:]), expected.predict(X[5:]), atol=0.03)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.05, tol=1e-6)])
@pytest.mark.parametrize("shape", [(2000, 51), (9000, 51), (1500, 501), (80, 200)])
def test_storage_never_changes_a_fit(rng, model, shape):
    X = rng.lognormal(size=shape) * (rng.random(shape) < np.r_[0.9, [0.1] * (shape[1] - 1)])
    y = X[:, :3].sum(axis=1) + rng.standard_t(1.2, len(X))
    y[0] = 1e5
    dense = model.fit(X, y)
    predictions, discounted = dense.predict(X), dense.discounted_rows_
    assert len(discounted) > 0
    model.fit(sparse.csr_array(X), y)
    assert sorted(model.discounted_rows_) == sorted(discounted)
    assert np.allclose(model.predict(X), predictions, atol=1e-2)


@settings(max_examples=40)
@given(seeds, st.sampled_from([(12, 4), (300, 3), (5000, 10)]))
def test_normal_data_with_uneven_weights_get_the_ordinary_fit(seed, shape):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    y = X[:, 0] + rng.normal(size=len(X))
    weights = rng.lognormal(0, 2, len(X)) if len(X) > 12 else None
    ours, theirs = LinearRegression(), linear_model.LinearRegression()
    assert np.allclose(ours.fit(X, y, weights).coef_, theirs.fit(X, y, weights).coef_)


def test_a_tiny_exposure_does_not_make_its_rate_wild(rng):
    exposure = rng.uniform(0.5, 1, 2000)
    claims = rng.poisson(exposure).astype(float)
    exposure[0], claims[0] = 1e-6, 1
    model = PoissonRegressor().fit(rng.normal(size=(2000, 2)), claims / exposure, exposure)
    assert len(model.discounted_rows_) == 0


@pytest.mark.parametrize("shape", [(2000, 3), (1500, 501)])
def test_a_constant_column_serves_as_the_intercept(rng, shape):
    X = rng.normal(size=shape)
    y = rng.lognormal(0, 2, len(X))
    with_constant = np.c_[X, np.full(len(X), 2)]
    own = LinearRegression().fit(X, y)
    assert len(own.discounted_rows_) > 0
    found = LinearRegression(fit_intercept=False).fit(with_constant, y).predict(with_constant)
    assert found.sum() == pytest.approx(own.predict(X).sum(), rel=0.01)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("model", [LinearRegression(), PoissonRegressor(alpha=1e-3)])
@pytest.mark.parametrize("target", [[0] * 1800 + [10] * 194 + [100] * 6, [0] * 1997 + [1, 1, 2]])
def test_price_tiers_and_rare_counts_keep_their_total(rng, n, model, target):
    X, y = rng.normal(size=(n, 2)), np.resize(rng.permutation(target), n)
    assert model.fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.02)


@pytest.mark.parametrize("n", SIZES)
def test_an_exact_fit_stays_exact_beside_garbage(rng, n):
    X = rng.lognormal(0, 2, (n, 3))
    y = X @ [1, 2, 3] + 4
    assert len(LinearRegression().fit(X, y).discounted_rows_) == 0
    y[7] = 1e12
    model = LinearRegression().fit(X, y)
    assert list(model.discounted_rows_) == [7]
    assert np.allclose([*model.coef_, model.intercept_], [1, 2, 3, 4])


@pytest.mark.parametrize("shape", [(2000, 5), (20, 30)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {"positive": True, "copy_X": False, "n_jobs": 2}),
        ("Ridge", {"positive": True, "tol": 1e-8}),
        ("Ridge", {"alpha": np.array([1, 900]), "solver": "svd"}),
        ("Lasso", {"alpha": 0.1, "precompute": True, "tol": 1e-8}),
    ],
)
def test_scikit_learns_options(rng, shape, name, options):
    X = rng.normal(size=shape)
    y = X[:, :2] * [1, -1] + rng.normal(size=(len(X), 2))
    ours = globals()[name](**options).fit(X, y)
    theirs = getattr(linear_model, name)(**options).fit(X, y)
    assert np.allclose(ours.predict(X), theirs.predict(X), atol=1e-2)


@pytest.mark.parametrize("kind", [LinearRegression, Ridge, Lasso])
def test_a_column_of_targets_gives_an_array_of_one_intercept(rng, kind):
    X, y = rng.normal(size=(50, 2)), rng.normal(size=(50, 1))
    theirs = getattr(linear_model, kind.__name__)().fit(X, y)
    assert np.shape(kind().fit(X, y).intercept_) == np.shape(theirs.intercept_)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_cell_that_is_not_finite_is_named(rng, n, bad):
    X = rng.normal(size=(n, 3))
    X[1234, 1] = bad
    with pytest.raises(ValueError, match="1234|1,234"):  # noqa: RUF043
        LinearRegression().fit(X, X[:, 0])


@pytest.mark.parametrize("n", [60, 100])
def test_a_small_sample_of_a_heavy_tail_keeps_its_largest_rows(rng, n):
    dropped, totals = [], []
    for _ in range(150):
        X, y = rng.integers(0, 2, (n, 1)), rng.lognormal(0, 2, n)
        model = LinearRegression().fit(X, y)
        dropped.append((model.discounted_weights_ == 0).any())
        totals.append([model.predict(X).mean(), ts.mean(y).estimate])
    assert np.mean(dropped) <= 0.04
    predicted, of_mean = np.mean(totals, axis=0)
    assert predicted == pytest.approx(of_mean, rel=0.05)


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_many_dummies_keep_the_total_as_an_intercept_does(rng, stored):
    dummies = np.eye(600)[rng.integers(0, 600, 3000)]
    X = stored(np.column_stack([rng.normal(size=3000), dummies, rng.integers(0, 2, 3000)]))
    y = rng.lognormal(0, 2, 3000)
    model = LinearRegression(fit_intercept=False).fit(X, y)
    with_intercept = LinearRegression().fit(X, y)
    assert len(model.discounted_rows_) > 0
    assert model.predict(X).mean() == pytest.approx(with_intercept.predict(X).mean(), rel=1e-3)


def test_giving_the_total_back_to_dummies_leaves_other_slopes_at_zero(rng):
    X = np.column_stack([np.eye(4)[rng.integers(0, 4, 1000)], rng.normal(size=(1000, 5)) / 10])
    y = rng.lognormal(0, 2, 1000)
    model = Lasso(0.5, fit_intercept=False).fit(X, y)
    assert len(model.discounted_rows_) > 0
    assert np.flatnonzero(model.coef_).tolist() == [0, 1, 2, 3]
    assert LinearRegression(positive=True, fit_intercept=False).fit(X, y).coef_.min() >= 0
