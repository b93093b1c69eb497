import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, special, stats

import tailsafe as ts
from tailsafe import bounds
from tailsafe.base.errors import InputError
from tailsafe.data.rows import take_rows


@pytest.mark.parametrize("noisy", [False, True], ids=["algorithm 2", "algorithm 3"])
def test_failures_fall_exponentially_in_the_number_of_groups(rng, noisy):
    def rates(k):
        # A third of the candidates collude far away, so their average is almost always wrong.
        candidates = np.where(rng.random((600, k)) < 1 / 3, 1000, rng.uniform(-1, 1, (600, k)))
        factors = (
            rng.choice([0.5, 2, 0], (600, k), p=[4 / 9, 4 / 9, 1 / 9])
            if noisy
            else np.ones((600, k))
        )
        chosen = [
            ts.select(row, metric=np.abs(row[:, None] - row) * f).value
            for row, f in zip(candidates, factors, strict=True)
        ]
        limit = 9 if noisy else 3
        return np.mean(np.abs(chosen) > limit), np.mean(np.abs(candidates.mean(axis=1)) > limit)

    counts = (3, 81, 161) if noisy else (3, 21, 61)
    selected, averaged = np.transpose([rates(k) for k in counts])
    assert selected[0] > 2 * selected[1] > 8 * selected[2]
    assert (
        selected <= [bounds.selection_failure(k, noisy_distances=noisy) + 0.03 for k in counts]
    ).all()
    assert averaged.min() > 0.6


def test_published_constants():
    for level, published, exact in ((0.95, 54, 23), (0.99, 90, 47)):
        assert bounds.selection_groups(confidence_level=level) == published
        assert bounds.selection_groups(confidence_level=level, exact=True) == exact
        assert stats.binom.sf(exact // 2, exact, 1 / 3) <= 1 - level
    assert bounds.selection_groups(noisy_distances=True) == 648 * 4
    noisy = bounds.selection_groups(noisy_distances=True, exact=True)
    assert bounds.selection_failure(noisy, noisy_distances=True) <= 0.05
    assert 23 < noisy < 648 * 4
    shared = {"convexity": 2, "dual_smoothness": 3}
    radius = bounds.minimizer_radius(10**6, gradient_moment=5, **shared)
    assert radius == pytest.approx(72 * np.sqrt(3 * 3 * 5 / (10**6 * 4)))
    radius = bounds.minimizer_radius(10**6, gradient_moment=5, noisy_distances=True, **shared)
    assert radius == pytest.approx(1296 * np.sqrt(3 * 4 * 5 / (10**6 * 4)))
    factor = bounds.loss_factor(10**6, smoothness=5, mean_smoothness=7, **shared)
    assert factor == pytest.approx(1 + 10368 * 5 * 7 * 3 * 3 / (10**6 * 4))
    with pytest.raises(ValueError, match="from 216"):
        bounds.minimizer_radius(215, gradient_moment=1, convexity=1)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (np.array, lambda g: g),
        (list, lambda g: g),
        (lambda x: pd.DataFrame({"v": x}, index=x[::-1]), lambda g: g["v"]),
        (lambda x: pd.Series(x, index=x[::-1]), lambda g: g),
        (lambda x: pl.DataFrame({"v": x}), lambda g: g["v"]),
        (lambda x: pa.table({"v": x}), lambda g: g["v"]),
        (pa.array, lambda g: g),
        (lambda x: sparse.coo_array(x[:, None]), lambda g: g.toarray()),
    ],
)
def test_groups_keep_the_type_and_cover_the_rows_once(wrap, unwrap):
    x = np.arange(100.0)
    expected_type = sparse.csr_array if sparse.issparse(wrap(x)) else type(wrap(x))
    seen = []

    def fit(group, partner):
        assert type(group) is expected_type
        assert np.array_equal(np.ravel(unwrap(group)), partner)
        seen.extend(partner)
        return partner.mean()

    result = ts.median_of_fits(fit, (wrap(x), x), n_groups=7)
    assert sorted(seen) == list(x)
    assert result.value == result.candidates[result.index] == ts.select(result.candidates).value


@pytest.mark.parametrize("rule", ["median-distance", "sum-of-distances", "geometric-median"])
def test_failed_groups_are_bad_candidates(rng, rule):
    x = rng.normal(3, 1, (700, 2))
    x[0, 0], x[350, 1], x[699, 0] = np.nan, -999, 1e12

    def fit(group):
        if (group == -999).any():
            raise KeyError("code -999")
        return group.mean(axis=0)

    with pytest.warns(UserWarning, match="2 of 23 fits failed"):
        result = ts.median_of_fits(fit, x, rule=rule)
    assert np.allclose(result.value, 3, atol=0.3)
    assert {type(error) for error in result.failures.values()} == {KeyError, InputError}
    distances = [
        np.inf if c is None else np.linalg.norm(c - result.value) for c in result.candidates
    ]
    assert result.radius == pytest.approx(np.sort(distances)[11])


def test_half_failing_raises_with_the_cause():
    with pytest.raises(RuntimeError, match="2 of 4 fits failed") as caught:
        ts.median_of_fits(lambda group: 1 / group[0], [0, 1, 0, 1], n_groups=4)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_parallel_fits_give_the_same_answer(rng):
    x = rng.normal(size=300)
    serial, parallel = (ts.median_of_fits(lambda g: g.std(), x, n_jobs=jobs) for jobs in (1, 2))
    assert serial.candidates == parallel.candidates
    assert "only 15 groups" in serial.notes[0]
    assert serial.notes[0].code == "few-groups"


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("fault", ["none", "pickling", "unpickling"])
def test_any_exception_comes_back_from_a_worker(fault, n_jobs):
    class SolverError(Exception):
        pass

    class TwoPartError(SolverError):
        def __init__(self, problem, row):
            super().__init__(f"{problem} at row {row}")

    def fit(group):
        if 7 not in group:
            return group.mean()
        if fault == "unpickling":
            raise TwoPartError("singular", 7)
        error = SolverError("singular at row 7")
        if fault == "pickling":
            error.lock = threading.Lock()
        raise error

    with pytest.warns(UserWarning, match="1 of 5 fits failed.*(Solver|TwoPart)Error.*at row 7"):
        result = ts.median_of_fits(fit, np.arange(100.0), n_groups=5, n_jobs=n_jobs)
    [error] = result.failures.values()
    is_replaced = n_jobs == 2 and fault != "none"
    assert isinstance(error, RuntimeError if is_replaced else SolverError)
    assert [note.code for note in result.notes] == ["failed-fits"]


def test_pandas_parts_in_different_orders_are_refused(rng):
    X = pd.DataFrame({"x": rng.normal(size=100)})
    y = (2 * X["x"]).sample(frac=1, random_state=0)

    def slope(X, y):
        return np.linalg.lstsq(X, y)[0]

    with pytest.raises(InputError, match="index labels in different orders"):
        ts.median_of_fits(slope, (X, y))
    with pytest.raises(InputError, match="index labels in different orders"):
        ts.minimize_loss(squared, (X, y), [0])
    aligned = y.loc[X.index]
    for target in aligned, aligned.to_numpy(), aligned.set_axis(X.index + 1):
        assert ts.median_of_fits(slope, (X, target)).value == pytest.approx([2])


def squared(w, X, y):
    return (X @ w - y) ** 2 / 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gradient": lambda w, X, y: X * (X @ w - y)[:, None], "optimizer": "L-BFGS-B"},
        {"hessian": lambda w, X, y: X.T @ X / len(X), "optimizer": "trust-exact", "norm": 1},
        {"norm": np.diag([1.0, 4.0])},
        {"norm": lambda v: abs(v).max()},
    ],
)
@pytest.mark.parametrize("factor", [1e-3, 1e4])
def test_each_candidate_minimises_its_group(rng, options, factor):
    X = rng.normal(size=(300, 2))
    y = factor * (X @ [1, -2] + rng.standard_t(2.5, 300))
    found = ts.minimize_loss(squared, (X, y), [0, 0], n_groups=5, **options)
    exact = ts.median_of_fits(lambda X, y: np.linalg.lstsq(X, y)[0], (X, y), n_groups=5)
    assert np.allclose(found.candidates, exact.candidates, atol=1e-3 * factor)


def test_the_hessian_norm_is_theorem_17_and_ignores_units(rng):
    X = rng.standard_t(3, (2300, 2))
    y = rng.random(2300) < special.expit(X @ [1, -1])

    def logistic(w, X, y):
        return np.logaddexp(0, X @ w) - y * (X @ w)

    def hessian(w, X, y):
        return X.T * (special.expit(X @ w) * special.expit(-X @ w)) @ X / len(X)

    numeric = ts.minimize_loss(logistic, (X, y), [0, 0], norm="hessian")
    rescaled = ts.minimize_loss(logistic, (X * [1, 50], y), [0, 0], group_norm=hessian)
    assert numeric.index == rescaled.index
    assert numeric.radius == pytest.approx(rescaled.radius, rel=1e-3)
    assert np.allclose(numeric.value, [1, -1], atol=0.4)


def test_a_loss_with_no_minimum_fails_loudly(rng):
    with pytest.raises(RuntimeError, match="fits failed"):
        ts.minimize_loss(lambda w, x: w[0] * x, rng.uniform(1, 2, 60), [0.0])


def test_the_scale_of_a_parameter_does_not_matter(rng):
    X = np.c_[np.ones(4600), rng.normal(5000, 1000, 4600)]
    y = rng.poisson(np.exp(X @ [-1, 3e-4]))
    found = ts.minimize_loss(
        lambda w, X, y: np.exp(X @ w) - y * (X @ w), (X, y), [0, 0], norm="hessian"
    )
    assert found.value == pytest.approx([-1, 3e-4], rel=0.3)
    far = ts.minimize_loss(lambda w, x: (x - w[0]) ** 2, rng.normal(1e12, 1e11, 4600), [0])
    assert far.value == pytest.approx([1e12], rel=0.02)
    assert ts.minimize_loss(lambda w, x: (x - w[0]) ** 2, np.zeros(99), [0]).value == 0


def test_a_group_of_a_column_major_array_is_taken_without_a_copy_of_it_all(rng):
    X = np.asfortranarray(rng.normal(size=(100_000, 4)))
    tracemalloc.start()
    group = take_rows(X, np.arange(0, len(X), 100))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.array_equal(group, X[::100])
    assert peak < X.nbytes / 10


@pytest.mark.parametrize(
    ("loss", "far"),
    [(lambda w, x: np.hypot(1, x - w[0]), -1e4), (lambda w, x: (x - w[0]) ** 2, 1e14)],
    ids=["pseudo-Huber", "squared"],
)
def test_a_far_start_finds_the_minimiser_of_a_near_one(rng, loss, far):
    x = rng.standard_t(3, 2300) + 3
    found = ts.minimize_loss(loss, x, [far])
    assert not found.failures
    assert found.value == pytest.approx(ts.minimize_loss(loss, x, [0.0]).value, abs=1e-3)


@pytest.mark.parametrize("rule", ["median-distance", "geometric-median"])
def test_fits_that_do_not_line_up_are_refused(rng, rule):
    flights = pd.DataFrame({"carrier": rng.choice(["a", "b"], 2000), "delay": rng.random(2000)})
    flights.loc[:2, "carrier"] = "rare"

    def means(rows):
        return rows.groupby("carrier").delay.mean()

    def common(rows):
        return means(rows).reindex(["a", "b"])

    faults = {
        "different shapes": means,
        "different labels: only some have": lambda rows: common(rows).nlargest(1),
        "the same labels in different orders": lambda rows: common(rows).sort_values(),
        "the same labels in": lambda rows: common(rows).sort_values().to_frame().T,
    }
    for message, fit in faults.items():
        with pytest.raises(InputError, match=f"groups' fits have {message}.*rare.*reindex"):
            ts.median_of_fits(fit, flights, rule=rule)
    assert list(ts.median_of_fits(common, flights, rule=rule).value) == pytest.approx(
        [0.5, 0.5], abs=0.1
    )
    # A function of the caller's may pair the labels itself.
    ts.median_of_fits(means, flights, metric=lambda a, b: (a - b).abs().max())


def test_given_points_with_different_labels_are_refused():
    one = pd.Series({"a": 1.0, "b": 2.0})
    other = one[::-1]
    for choose in (ts.select, ts.geometric_median, lambda among: ts.select([one], among=among)):
        with pytest.raises(InputError, match="different orders"):
            choose([one, other, one])
    with pytest.raises(InputError, match="different orders"):
        ts.select([one, one], among=[other])
