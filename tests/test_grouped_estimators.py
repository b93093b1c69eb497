import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, kernel_ridge, linear_model, tree
from sklearn.metrics.pairwise import rbf_kernel

import tailsafe as ts
from tailsafe.kernels.dealing import members
from tailsafe.learn import (
    KernelRidge,
    MedianOfFitsClassifier,
    MedianOfFitsRegressor,
    MedianPredictionRegressor,
)


def test_kernel_select_is_the_whole_sample_variant_of_algorithm_4(rng):
    X, y = rng.normal(size=(280, 2)), rng.standard_t(2, 280)
    K, duals = rbf_kernel(X), np.zeros((7, 280))
    for dual, g in zip(duals, members(0, 280, 7, 0), strict=True):
        dual[g] = np.linalg.solve(K[np.ix_(g, g)] + 3 / 7 * np.eye(40), y[g])
    radii = [sorted((a - b) @ (K @ K + 3 * K) @ (a - b) for b in duals)[3] for a in duals]
    model = KernelRidge(3, kernel="rbf", method="select", n_groups=7).fit(X, y)
    assert np.allclose(model.predict(X), K @ duals[np.argmin(radii)])


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_kernel_refit_equals_scikit_learn_on_clean_data(rng, kernel):
    X, weights = rng.normal(size=(700, 4)), rng.choice([0, 1, 2], 700)
    y = np.c_[np.sin(X[:, 0]), X[:, 1]] + rng.normal(size=(700, 2))
    ours, theirs = (
        kind(kernel=kernel).fit(X, y, weights) for kind in (KernelRidge, kernel_ridge.KernelRidge)
    )
    assert np.allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "geometric-median"])
def test_kernel_ridge_survives_wild_rows_without_the_full_kernel(rng, monkeypatch, method):
    X = rng.uniform(-3, 3, (3000, 1))
    y = np.sin(X[:, 0]) + rng.normal(size=3000)
    clean = kernel_ridge.KernelRidge(kernel="rbf").fit(X[:1500], y[:1500]).predict(X)
    y[:5] = 1e12
    sizes, kernel = [], KernelRidge._kernel
    monkeypatch.setattr(
        KernelRidge, "_kernel", lambda s, A, B: sizes.append(len(A) * len(B)) or kernel(s, A, B)
    )
    found = KernelRidge(kernel="rbf", method=method).fit(X, y).predict(X)
    assert np.std(found - np.sin(X[:, 0])) < 1.5 * np.std(clean - np.sin(X[:, 0]))
    assert max(sizes) <= 3000**2 / 8


@pytest.mark.parametrize("method", ["geometric-median", "select"])
@pytest.mark.parametrize(
    "base",
    [linear_model.PoissonRegressor(alpha=0), linear_model.TweedieRegressor(power=1.5, alpha=0)],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_generalised_linear_models(rng, base, method):
    X = rng.normal(size=(4500, 2))
    y = rng.poisson(np.exp(1 + X @ [0.5, -0.2]))
    y[:5] = 100_000
    model = MedianOfFitsRegressor(base, method=method).fit(X, y)
    assert np.allclose(np.r_[model.intercept_, model.coef_], [1, 0.5, -0.2], atol=0.08)
    assert np.allclose(model.predict(X), np.exp(X @ model.coef_ + model.intercept_))


def test_units_and_wild_features_do_not_move_the_median(rng):
    X = rng.normal(size=(1500, 3))
    y = X.sum(axis=1) + rng.standard_t(2, 1500)
    X[:2] = 1e5
    plain, rescaled = (
        MedianOfFitsRegressor().fit(X * units, y).coef_ * units
        for units in ([1, 1, 1], [1, 8, 0.5])
    )
    assert np.allclose(plain, rescaled, atol=1e-4)
    assert np.allclose(plain, 1, atol=0.3)  # Least squares gives a sum of 0.


@pytest.mark.parametrize("rare", [1, 4, 40])
def test_rare_classes_reach_every_group(rng, rare):
    X = rng.normal(size=(3000, 2))
    y = np.where(rng.random(3000) < 1 / (1 + np.exp(-X[:, 0])), "a", "b").astype("U4")
    y[rng.permutation(3000)[:rare]] = "rare"
    model = MedianOfFitsClassifier(n_groups=9).fit(X, y)
    assert all(list(fit.classes_) == ["a", "b", "rare"] for fit in model.estimators_)
    assert model.predict_proba(X)[:, 2].sum() == pytest.approx(rare, rel=0.4)


def test_median_of_predictions_meets_lemma_34(rng):
    X = rng.uniform(size=(1500, 1))
    y = np.sin(6 * X[:, 0]) + rng.standard_t(1.5, 1500)
    base = tree.DecisionTreeRegressor(max_depth=3, random_state=0)
    model = MedianPredictionRegressor(base, keep_total=False).fit(X, y)
    groups = members(0, 1500, 15, 0)
    predictions = [
        tree.DecisionTreeRegressor(max_depth=3, random_state=0).fit(X[g], y[g]).predict(X)
        for g in groups
    ]
    assert np.allclose(model.predict(X), np.median(predictions, axis=0))
    risks = np.sort([np.mean((p - np.sin(6 * X[:, 0])) ** 2) for p in predictions])
    risk = np.mean((model.predict(X) - np.sin(6 * X[:, 0])) ** 2)
    for good in range(8, 15):
        assert risk <= ts.bounds.median_prediction_factor(margin=good / 15 - 0.5) * risks[good - 1]


def test_a_model_that_is_not_linear_is_pointed_elsewhere(rng):
    with pytest.raises(TypeError, match="MedianPredictionRegressor"):
        MedianOfFitsRegressor(tree.DecisionTreeRegressor()).fit(
            rng.normal(size=(99, 1)), rng.normal(size=99)
        )


def test_what_only_the_pilot_misses_is_not_taken_for_outliers(rng):
    X = rng.normal(size=(600, 3))
    y = np.exp(X[:, 0]) + 0.1 * rng.normal(size=600)
    assert len(KernelRidge(0.01, kernel="rbf").fit(X, y).discounted_rows_) <= 4


@pytest.mark.parametrize("wrapper", [MedianOfFitsRegressor, MedianPredictionRegressor])
@pytest.mark.parametrize("base", [None, linear_model.TweedieRegressor(power=1.5, alpha=0.01)])
def test_the_total_is_kept_unless_the_published_form_is_asked_for(rng, wrapper, base):
    X = rng.normal(size=(5000, 3))
    y = (rng.random(5000) < 0.05) * rng.lognormal(X[:, 0] / 3, 1)
    total = y.sum()
    y[np.flatnonzero(y == 0)[0]] = 1e12
    assert wrapper(base).fit(X, y).predict(X).sum() == pytest.approx(total, rel=0.03)
    assert wrapper(base, keep_total=False).fit(X, y).predict(X).sum() < 0.97 * total


def test_rare_events_give_a_finite_model(rng):
    X, y = rng.normal(size=(2000, 3)), np.zeros(2000)
    y[rng.permutation(2000)[:50]] = 1
    model = MedianOfFitsRegressor(linear_model.PoissonRegressor()).fit(X, y)
    assert not model.failures_
    assert model.predict(X).sum() == pytest.approx(50, rel=0.01)
    chances = MedianOfFitsClassifier().fit(X, y).predict_proba(X)
    assert chances[:, 1].sum() == pytest.approx(50, rel=0.01)


def test_categorical_columns_reach_a_model_that_takes_them(rng):
    plans = pd.Categorical(rng.choice(["free", "paid"], 3000))
    X = pd.DataFrame({"plan": plans, "age": rng.random(3000)})
    y = 5 * (X.plan == "paid") + rng.normal(size=3000)
    base = ensemble.HistGradientBoostingRegressor(max_iter=30, max_depth=1)
    predictions = MedianPredictionRegressor(base, n_groups=3).fit(X, y).predict(X)
    assert predictions[X.plan == "paid"].mean() == pytest.approx(5, abs=0.3)
