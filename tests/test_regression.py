import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import seeds
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tailsafe as ts
from tailsafe.kernels.dealing import members
from tailsafe.learn import Lasso, LinearRegression, Ridge

PAIRS = {
    "least squares": (LinearRegression, linear_model.LinearRegression, {}),
    "ridge": (Ridge, linear_model.Ridge, {"alpha": 30}),
    "lasso": (Lasso, linear_model.Lasso, {"alpha": 0.05, "tol": 1e-8, "max_iter": 100_000}),
}
each_model = pytest.mark.parametrize(("ours", "theirs", "options"), PAIRS.values(), ids=PAIRS)


def problem(rng, n=2000, p=10, noise=None):
    X = rng.normal(size=(n, p))
    mean = X[:, :4] @ [2, -1, 1, 0.5] + 3
    return X, mean + (rng.normal(size=n) if noise is None else noise), mean


def error(model, X, mean):
    return np.sqrt(np.mean((model.predict(X) - mean) ** 2))


def algorithm_4(X, y, k, penalty, whole_sample):
    groups = members(0, len(y), k, 0)
    S = [X[g].T @ X[g] / len(g) + penalty for g in groups]
    w = [np.linalg.solve(S[i], X[g].T @ y[g] / len(g)) for i, g in enumerate(groups)]
    if whole_sample:
        S = [X.T @ X / len(X) + penalty] * k
    distances = [
        sorted((w[i] - w[j]) @ S[j] @ (w[i] - w[j]) for j in range(k) if j != i) for i in range(k)
    ]
    radii = np.array([row[(k - 2) // 2] for row in distances])
    return np.array(w)[np.isclose(radii, radii.min(), atol=0)]  # Symmetric distances can tie.


@given(seeds, st.integers(3, 12), st.sampled_from([0, 50]), st.booleans(), st.booleans())
def test_select_is_algorithm_4(seed, k, alpha, intercept, whole_sample):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_t(3, (400, 4)) + 2, rng.standard_t(2, 400)
    options = {"n_groups": k, "fit_intercept": intercept, "whole_sample": whole_sample}
    model = Ridge(alpha, method="select", **options).fit(X, y)
    penalty = np.diag([0] * intercept + [alpha / 400] * 4)
    winners = algorithm_4(np.c_[np.ones((400, int(intercept))), X], y, k, penalty, whole_sample)
    found = np.r_[[model.intercept_] * intercept, model.coef_]
    assert any(np.allclose(found, winner, atol=1e-8) for winner in winners)


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_select_on_wide_rows_is_algorithm_4(rng, convert):
    X, y = rng.normal(size=(150, 200)), rng.standard_t(2, 150)
    model = Ridge(500, method="select", n_groups=5, fit_intercept=False).fit(convert(X), y)
    assert np.allclose(model.coef_, algorithm_4(X, y, 5, 500 / 150 * np.eye(200), False), atol=1e-4)


def test_lasso_select_is_theorem_24(rng):
    X, y, _ = problem(rng, 600, 40, rng.standard_t(2, 600))
    fits = [linear_model.Lasso(0.2).fit(X[g], y[g]).coef_ for g in members(0, 600, 7, 0)]
    radii = [sorted(np.linalg.norm(a - b) for b in fits)[3] for a in fits]
    assert np.allclose(
        Lasso(0.2, method="select", n_groups=7).fit(X, y).coef_, fits[np.argmin(radii)]
    )


@each_model
@pytest.mark.parametrize("shape", [(2000, 10), (60, 10), (80, 300)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_clean_data_give_the_ordinary_fit(rng, ours, theirs, options, shape, intercept, weighted):
    X, y, _ = problem(rng, *shape)
    y = np.c_[y, X[:, 5] - y]
    weights = rng.choice([0, 1, 1.5], len(y)) if weighted else None
    a, b = (kind(fit_intercept=intercept, **options).fit(X, y, weights) for kind in (ours, theirs))
    assert np.allclose(a.coef_, b.coef_, atol=1e-4)
    assert np.allclose(a.intercept_, b.intercept_, atol=1e-4)
    assert [len(rows) for rows in a.discounted_rows_] == [0, 0]


def rare_categories(rng, X):
    Z = np.zeros((len(X), 8))
    Z[rng.permutation(len(X))[:36], np.repeat(np.arange(8), np.arange(1, 9))] = 1
    return np.c_[X, Z]


def nearly_collinear(rng, X):
    return X @ np.diag(np.geomspace(1, 1e-10, 10)) @ np.linalg.qr(rng.normal(size=(10, 10)))[0]


@pytest.mark.parametrize(
    "reshape",
    [
        rare_categories,
        nearly_collinear,
        lambda rng, X: np.c_[X, X[:, 0], np.full(len(X), 7)],
        lambda rng, X: np.c_[X, np.eye(3)[rng.integers(0, 3, len(X))]],
        lambda rng, X: X * np.geomspace(1e-5, 1e5, 10),
        lambda rng, X: X + 1e6,
    ],
)
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("effect", [0, 1, 1e4])
def test_awkward_columns_give_least_squares_predictions(rng, reshape, noise, effect):
    X = reshape(rng, rng.normal(size=(2000, 10)))
    centred = np.c_[np.ones(2000), X - X.mean(axis=0)]
    basis, strengths, _ = np.linalg.svd(
        centred / np.abs(centred).max(axis=0).clip(1e-30), full_matrices=False
    )
    basis = basis[:, strengths > 1e-12 * strengths[0]]
    y = 5 + effect * basis @ rng.normal(0, 10, basis.shape[1]) + noise * rng.normal(size=2000)
    found = LinearRegression().fit(X, y).predict(X)
    assert np.allclose(found, basis @ (basis.T @ y), atol=5e-5 * (1 + effect))


def test_duplicate_columns_share_their_coefficient(rng):
    X, y, _ = problem(rng)
    X = np.c_[X, 3 * X[:, 0]]
    assert np.allclose(
        LinearRegression().fit(X, y).coef_, linear_model.LinearRegression().fit(X, y).coef_
    )


def test_mostly_zero_targets_keep_their_mean():
    assert LinearRegression().fit(
        np.zeros((100, 1)), [0, 0, 0, 0, 100] * 20
    ).intercept_ == pytest.approx(20)
    assert LinearRegression().fit(
        np.ones((1000, 1)), [0] * 995 + [50] * 5
    ).intercept_ == pytest.approx(0.25)


@pytest.mark.parametrize("method", ["refit", "geometric-median", "select"])
def test_fits_scale_and_shift_with_the_target(rng, method):
    X, y, _ = problem(rng, noise=rng.lognormal(0, 2.5, 2000))
    plain, scaled = (LinearRegression(method=method).fit(X, v) for v in (y, y * 1e6 + 1e9))
    assert np.allclose(scaled.coef_, plain.coef_ * 1e6)
    assert scaled.intercept_ == pytest.approx(plain.intercept_ * 1e6 + 1e9)


@each_model
@pytest.mark.parametrize("size", [1e3, 1e6, 1e12, 1e200])
@pytest.mark.parametrize("where", ["y", "X", "one column"])
@pytest.mark.parametrize("shape", [(2000, 10), (600, 40)])
def test_five_wild_rows_are_listed_and_harmless(rng, ours, theirs, options, size, where, shape):
    X, y, mean = problem(rng, *shape)
    dirty_X, dirty_y, rows = X.copy(), y.copy(), [3, 50, 99, 300, 501]
    if where == "y":
        dirty_y[rows] = size
    else:
        dirty_X[rows, : 1 if where == "one column" else None] *= size
    model = ours(**options).fit(dirty_X, dirty_y)
    assert error(model, X, mean) <= 3 * error(theirs(**options).fit(X, y), X, mean)
    assert sorted(model.discounted_rows_) == rows
    assert (np.diff(model.discounted_weights_) >= 0).all()


@each_model
@pytest.mark.parametrize("kind", ["wide", "sparse", "narrow sparse"])
def test_wild_rows_in_wide_or_sparse_data(rng, ours, theirs, options, kind):
    X, _, _ = problem(
        rng, *{"wide": (150, 300), "sparse": (3000, 80), "narrow sparse": (3000, 8)}[kind]
    )
    X = X if kind == "wide" else sparse.csr_array(X * (rng.random(X.shape) < 0.2))
    y = X[:, :2] @ np.array([3, -2]) + rng.normal(size=X.shape[0])
    expected = theirs(**options).fit(X[5:], y[5:])
    y[:5] = 1e12
    model = ours(**options).fit(X, y)
    assert sorted(model.discounted_rows_) == list(range(5))
    assert np.allclose(model.coef_, expected.coef_, atol=0.02)


@pytest.mark.parametrize("size", [20, 300, 1e12])
@pytest.mark.parametrize("n", [2000, 100_000])
def test_one_percent_of_garbage_with_outliers_set(rng, size, n):
    X, y, mean = problem(rng, n)
    clean = error(LinearRegression().fit(X, y), X, mean)
    y[::100] = size
    assert error(LinearRegression(outliers=n // 100).fit(X, y), X, mean) <= 1.5 * clean


@each_model
def test_heavy_tails_give_smaller_worst_errors(rng, ours, theirs, options):
    problems = [problem(rng, noise=rng.lognormal(0, 2, 2000) - np.exp(2)) for _ in range(300)]
    errors = [
        [error(kind(**options).fit(X, y), X, mean) for X, y, mean in problems]
        for kind in (ours, theirs)
    ]
    ours_worst, theirs_worst = np.quantile(errors, 0.99, axis=1)
    assert ours_worst <= 0.5 * theirs_worst


def test_predicted_totals_stay_right(rng):
    totals = []
    for _ in range(200):
        X = rng.normal(size=(2000, 4))
        y = (rng.random(2000) < 0.05) * rng.lognormal(X[:, 0] / 4, 1)
        totals.append([LinearRegression().fit(X, y).predict(X).sum(), y.sum()])
    predicted, actual = np.sum(totals, axis=0)
    assert predicted == pytest.approx(actual, rel=0.02)


def test_too_few_rows(rng):
    X, y, _ = problem(rng, 50)
    assert LinearRegression().fit(X, y).n_groups_ == 1
    with pytest.raises(ValueError, match="needs 99 rows, got n_samples=50"):
        LinearRegression(method="select").fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "huber"}, "got 'huber'"),
        ({"alpha": -1}, "alpha must be at least 0"),
        ({"n_groups": 5000}, "1,000"),
        ({"outliers": 9, "n_groups": 5, "method": "select"}, "cannot outvote"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        Ridge(**options).fit(*problem(rng)[:2])


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, np.float32, pd.DataFrame])
def test_a_tall_matrix_is_never_copied_whole(rng, layout):
    X, y, _ = problem(rng, 400_000, 20)
    given_X, expected = layout(X), ts.learn.LinearRegression().fit(X, y).coef_
    LinearRegression().fit(given_X[:500], y[:500])
    tracemalloc.start()
    found = LinearRegression().fit(given_X, y).coef_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
    assert np.allclose(found, expected, atol=1e-6)


def test_pipelines_searches_and_feature_names(rng):
    X, y, _ = problem(rng, p=4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), Ridge())
    search = GridSearchCV(
        pipeline, {"ridge__alpha": [1, 1e5], "ridge__method": ["refit", "select"]}
    ).fit(frame, y)
    assert search.best_params_ == {"ridge__alpha": 1, "ridge__method": "refit"}
    assert list(search.best_estimator_[-1].feature_names_in_) == list("abcd")


def test_the_fit_command(cli, rng, tmp_path):
    X, y, _ = problem(rng, 500, 4)
    frame = pd.DataFrame({"x": X[:, 0], "plan": rng.choice(["b", "[red]a", "C"], 500), "y": y})
    frame.loc[7, "y"], frame.loc[2, "x"] = 1e7, np.nan
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    [found] = cli("fit", path, "y", "--features", "x,plan", "--json").objects
    complete = frame.dropna()
    design = np.c_[complete.x, complete.plan == "b", complete.plan == "C"]
    for key, kind in (
        ("coefficient", LinearRegression),
        ("least_squares", linear_model.LinearRegression),
    ):
        model = kind().fit(design, complete.y)
        assert list(found[key].values()) == pytest.approx(
            [model.intercept_, *model.coef_], rel=1e-3
        )
    assert list(found["coefficient"]) == ["(intercept)", "x", "plan=b", "plan=C"]
    assert (found["n"], found["missing"], [row["row"] for row in found["discounted"]]) == (
        499,
        1,
        [9],
    )
    shown = cli("fit", path, "y", "--features", "x", "--features", "plan").out
    assert "row 9: weight" in shown
    assert "relative to '[red]a'" in shown


def test_features_that_overflow_are_bad_input(cli, rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["y", "x", "z"])
    frame.loc[[3, 9], "x"] = 1.7e308
    path = tmp_path / "data.csv"
    frame.to_csv(path, index=False)
    run = cli("fit", path, "y", "--features", "x,z")
    assert run.err.startswith("Error: the data are too large")


def test_a_stray_word_does_not_make_a_category(cli, write):
    run = cli("fit", write("y,x\n1,1\n2,2\n3,#REF!\n5,4\n"), "y", "--features", "x")
    assert "row 4, column 'x': '#REF!' is not a number" in run.err


@each_model
@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("effect", [10, 1000])
def test_a_rare_category_with_a_large_effect_is_not_wild(
    rng, ours, theirs, options, convert, effect
):
    category = np.r_[0, 0, 0, rng.integers(1, 60, 1997)]
    X, y = convert(np.eye(60)[category]), effect * (category == 0) + rng.normal(size=2000)
    options = options | ({"alpha": options["alpha"] / 30} if options else {})
    found, expected = (kind(**options).fit(X, y).predict(X[:1]) for kind in (ours, theirs))
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("size", [100, 1e4])
def test_wild_cells_in_sparse_data_with_unlike_columns(rng, size):
    X = rng.random((2000, 60)) * (rng.random((2000, 60)) < 0.1)
    y = X.sum(axis=1) + 0.1 * rng.normal(size=2000)
    X[:5, 0] = size
    X[:, 1] *= 1000  # Large enough to hide the wild cells from a plain norm.
    assert LinearRegression().fit(sparse.csr_array(X), y).coef_[0] == pytest.approx(1, abs=0.05)


def test_far_out_rows_that_agree_with_the_rest_keep_their_weight(rng):
    ours = []
    theirs = []
    for _ in range(200):
        X = rng.lognormal(0, 2, (2000, 10))
        mean = X.sum(axis=1)
        y = mean + rng.normal(size=2000)
        ours.append(error(LinearRegression().fit(X, y), X, mean))
        theirs.append(error(linear_model.LinearRegression().fit(X, y), X, mean))
    assert np.mean(ours) <= 1.05 * np.mean(theirs)


@each_model
def test_one_column_of_targets_gives_the_namesakes_shapes(rng, ours, theirs, options):
    X, y, _ = problem(rng)
    assert (
        ours().fit(X, y[:, None]).predict(X).shape == theirs().fit(X, y[:, None]).predict(X).shape
    )
