"""The same answers on a real cluster of worker processes, on loopback."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import agree, limits

import tailsafe as ts
from tailsafe import learn

pytestmark = pytest.mark.xdist_group("cluster")

CHUNKS = (0, 3, 2500, 0, 127, 1370, *[200] * 10)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def X(rng):
    return rng.lognormal(0, 2, (6000, 4))


def spread(array):
    return da.from_array(array, (CHUNKS, 3)[: array.ndim])


def partitions(frame):
    edges = np.cumsum([0, *CHUNKS])
    return dd.from_map(lambda i: frame[edges[i] : edges[i + 1]], range(len(CHUNKS)), meta=frame[:0])


@pytest.mark.parametrize(
    "options", [{}, {"sigma": 99, "outliers": 2}, {"method": "median-of-means"}], ids=str
)
def test_mean(X, options):
    x = X[:, 0]
    for collection in spread(x), partitions(pd.DataFrame({"x": x})).x:
        assert agree(ts.mean(collection, **options), ts.mean(x, **options))


def test_other_functions_of_arrays(X):
    assert np.allclose(limits(ts.mean(spread(X), axis=0)), limits(ts.mean(X, axis=0)), rtol=1e-9)
    assert np.allclose(ts.median_of_means(spread(X), axis=0), ts.median_of_means(X, axis=0))
    assert np.allclose(ts.vector_mean(partitions(pd.DataFrame(X))), ts.vector_mean(X))
    lazy = spread(X[:, 0])
    assert agree(ts.compare(lazy[lazy > 1], lazy).lift, ts.compare(X[X[:, 0] > 1, 0], X[:, 0]).lift)


@pytest.mark.parametrize("unit", [None, "user"])
def test_frames(X, rng, unit):
    user = rng.integers(0, 1500, 6000)
    frame = pd.DataFrame(
        {
            "user": user,
            "arm": np.where(user % 3, "a", "b"),
            "y": X[:, 0],
            "x": X[:, 1],
            "d": 1 + user % 4,
        }
    )
    frame.loc[::99, "y"] = np.nan
    lazy = partitions(frame)
    pd.testing.assert_frame_equal(
        *(ts.mean_by(f, "y", by=["arm", "d"], unit=unit) for f in (lazy, frame)),
        rtol=1e-9,
        check_dtype=False,  # Dask has its own type for text.
    )
    options = {"arm": "arm", "control": "a", "covariate": "x", "denominator": "d", "unit": unit}
    assert agree(*(ts.compare_by(f, "y", **options)["b"].difference for f in (lazy, frame)))


@pytest.mark.parametrize("kind", [learn.LinearRegression, learn.Ridge, learn.Lasso])
def test_regression(X, rng, kind):
    y = X @ [1, 2, 3, 4] + rng.normal(size=6000)
    y[4321] = 1e12
    expected = kind().fit(X, y)
    frame = partitions(pd.DataFrame(np.c_[X, y], columns=list("abcdy")))
    for lazy_X, lazy_y in (spread(X), da.from_array(y, 1000)), (frame[list("abcd")], frame.y):
        found = kind().fit(lazy_X, lazy_y)
        assert 4321 in found.discounted_rows_
        assert np.allclose(found.predict(lazy_X).compute(), expected.predict(X))


@pytest.mark.parametrize("kind", [learn.PoissonRegressor, learn.LogisticRegression])
def test_generalised_linear_models(X, rng, kind):
    X = np.log(X)
    y = 1 * (X[:, 0] + rng.logistic(size=6000) > 0)
    offset = rng.random(6000)
    expected = kind().fit(X, y, offset=offset).predict(X, offset)
    found = kind().fit(spread(X), spread(y), offset=spread(offset))
    assert np.allclose(found.predict(spread(X), spread(offset)).compute(), expected)


@pytest.mark.parametrize("origin", ["merge", "shuffle", "parquet"])
def test_parts_of_one_frame_stay_paired(rng, tmp_path, origin):
    table = pd.DataFrame(rng.normal(size=(6000, 12))).add_prefix("x")
    table["key"] = np.arange(6000)
    table["y"] = 2 * table.x0
    frame = dd.from_pandas(table, npartitions=12)
    if origin == "merge":
        frame = frame.drop(columns="y").merge(frame[["key", "y"]].repartition(npartitions=5))
    elif origin == "shuffle":
        frame = frame.shuffle("key")
    else:
        frame.to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
    model = learn.LinearRegression().fit(frame[[f"x{i}" for i in range(12)]], frame.y)
    assert model.coef_[0] == pytest.approx(2)


def test_covariance_and_pca(X):
    lazy = spread(X)
    assert np.allclose(
        learn.Covariance().fit(lazy).covariance_, learn.Covariance().fit(X).covariance_
    )
    assert np.allclose(learn.PCA(2).fit_transform(lazy).compute(), learn.PCA(2).fit_transform(X))


@pytest.mark.parametrize(
    "call",
    [
        lambda X: ts.mean(X, axis=1),
        lambda X: ts.mean(X[:, 0], method="median-of-means", anytime=True, sigma=99),
        lambda X: ts.median_of_means(X[:, 0], shuffle=True),
        lambda X: ts.MeanMonitor().path(X[:, 0]),
        lambda X: ts.SegmentMonitor().update(np.ones(6000), X[:, 0]),
        lambda X: ts.diagnose(X[:, 0]),
        ts.geometric_median,
        ts.select,
        lambda X: ts.median_of_fits(np.mean, X),
        lambda X: learn.Lasso(method="select").fit(X, X[:, 0]),
        lambda X: learn.KernelRidge().fit(X, X[:, 0]),
        lambda X: learn.MedianOfFitsRegressor().fit(X, X[:, 0]),
        lambda X: learn.LinearRegression().fit(np.ones((6000, 1)), X[:, 0]),
        lambda X: learn.Covariance().fit(np.eye(4)).score(X),
        lambda X: learn.Covariance().fit(np.eye(4)).mahalanobis(X),
    ],
)
def test_what_cannot_run_in_parts_says_so_and_computes_nothing(call):
    def forbidden(block):
        raise AssertionError("the data were loaded")

    with pytest.raises(TypeError, match="Dask"):
        call(da.ones((6000, 4)).map_blocks(forbidden, meta=np.empty((0, 0))))


def test_bad_values_are_located(X):
    X[2600, 0] = np.inf
    with pytest.raises(ValueError, match="at index 2600"):
        ts.mean(spread(X[:, 0]))


def test_memory_mapped_arrays_are_not_loaded(rng, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (2_000_000, 8))
    X[:] = rng.standard_normal(X.shape, np.float32)
    calls = [
        lambda X: ts.mean(X.reshape(-1)),
        lambda X: ts.median_of_means(X, axis=0),
        ts.vector_mean,
        lambda X: learn.LinearRegression().fit(X[:, 1:], X[:, 0]),
        learn.Covariance().fit,
    ]
    for call in calls:
        call(X[:1000])
        tracemalloc.start()
        call(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 2
