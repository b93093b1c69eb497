"""One contract for every engine: the answer that memory gives, from few rows and few scans."""

import datetime
import functools
from decimal import Decimal

import duckdb
import engines
import narwhals as nw
import numpy as np
import pyarrow as pa
import pytest
from helpers import limits

import tailsafe as ts
from tailsafe.summaries.engines.adapters import Engine

ODD = 'it\'s "odd"; a.b`c'
ARMS = {"arm": "arm", "control": "a"}


@pytest.fixture(scope="module")
def postgres():
    with engines.postgres_server() as urls:
        yield urls


@pytest.fixture(
    scope="module",
    params=[
        "duckdb",
        "polars",
        "ibis",
        pytest.param("postgres", marks=[pytest.mark.servers, pytest.mark.xdist_group("postgres")]),
        pytest.param("spark", marks=[pytest.mark.servers, pytest.mark.xdist_group("spark")]),
    ],
)
def load(request):
    if request.param == "spark":
        with engines.spark_session() as session:
            yield session.createDataFrame
    elif request.param == "postgres":
        yield functools.partial(engines.in_postgres, request.getfixturevalue("postgres"))
    else:
        yield getattr(engines, f"in_{request.param}")


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 6000

    def gappy(values):
        return pa.array(values, mask=rng.random(n) < 0.03)

    user = rng.integers(0, 2500, n)
    before = rng.lognormal(0, 1, n)
    spend = before * rng.lognormal(0, 1.5, n) * (rng.random(n) < 0.7)
    days = [datetime.date(2026, 1, 1 + day) for day in rng.integers(0, 2, n)]
    columns = {
        "user": user,
        "arm": np.array(["a", ODD])[user % 2],
        "channel": pa.array(np.array(["web", "app", "x"])[user % 3], mask=user % 3 == 2),
        "region": gappy(rng.choice(3, n, p=[0.9, 0.095, 0.005])),
        "day": days,
        "rate": gappy(rng.choice([0.1, 1 / 3, np.nan], n)),
        "spend": gappy(np.where(rng.random(n) < 0.02, np.nan, spend)),
        "before": gappy(before),
        "orders": gappy(rng.poisson(2, n)),
        "paid": gappy(rng.random(n) < 0.001),
        "offset": 1e9 + rng.normal(size=n),
        "garbage": np.where(np.arange(n) == 5, 1e100, rng.normal(size=n)),
        ODD: pa.array([Decimal(int(k)) / 4 for k in rng.poisson(300, n)], pa.decimal128(9, 2)),
    }
    return pa.table(columns)


@pytest.fixture(scope="module")
def lazy(load, table):
    return load(table)


@pytest.fixture
def queries(monkeypatch):
    """The number of rows in each result that leaves the engine."""
    sizes = []
    collect = Engine.collect

    def counting(self, frame):
        result = collect(self, frame)
        sizes.append(len(result))
        return result

    monkeypatch.setattr(Engine, "collect", counting)
    return sizes


def assert_same(found, expected, tolerance=1e-9):
    found = nw.from_native(found, eager_only=True).to_arrow()
    assert found.column_names == expected.column_names
    for name in expected.column_names:
        ours, theirs = found[name].to_pylist(), expected[name].to_pylist()
        if pa.types.is_floating(expected[name].type):
            ours, theirs = np.array([ours, theirs], float)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=1e-12, err_msg=name)
        else:
            assert ours == theirs, name


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("spend", {"by": ["region", "arm"]}),
        ("orders", {"by": ["day", "rate", "channel"], "minimum": 0, "maximum": 99}),
        ("paid", {"by": "region"}),
        ("garbage", {"outliers": 2, "sigma": 2}),
        (ODD, {"by": "paid", "anytime": True}),
        ("spend", {"by": "region", "denominator": "before", "weights": "orders"}),
        ("garbage", {"denominator": "before"}),
        ("spend", {"by": "region", "unit": "user", "minimum": 0}),
        ("spend", {"unit": "user", "per": "unit"}),
    ],
    ids=str,
)
def test_mean_by_equals_memory(lazy, table, column, options):
    expected = ts.mean_by(table, column, independent=True, **options)
    assert_same(ts.mean_by(lazy, column, **options), expected)


def test_an_offset_costs_no_digits(lazy, table):
    found, expected = (
        ts.compare_by(frame, "offset", **ARMS)[ODD].difference for frame in (lazy, table)
    )
    assert limits(found) == pytest.approx(limits(expected), abs=3e-7)  # Two of 1e9's last digit.


@pytest.mark.parametrize("unit", [None, "user"])
def test_a_scorecard_equals_memory(lazy, table, unit):
    per = "unit" if unit else "row"
    metrics = {
        "adjusted": ts.Metric("spend", covariate=["before", "channel"], per=per),
        "ratio": ts.Metric("spend", denominator="orders", covariate="before", margin=-0.1),
        "trimmed": ts.Metric("spend", tail="proportional", per=per),
        "also trimmed": ts.Metric("before", tail="proportional", per=per),
        "orders": "orders",
        "text": "channel",
    }
    found, expected = (
        ts.scorecard(frame, metrics, unit=unit, by="day", **ARMS) for frame in (lazy, table)
    )
    assert list(found.failures) == ["text"]
    assert_same(*(card.to_frame().drop_columns("notes") for card in (found, expected)))


def test_a_category_that_varies_within_units_fails_only_its_metric(lazy, table):
    metrics = {"total": ts.Metric("spend", per="unit"), "bad": ts.Metric("spend", covariate="day")}
    found, expected = (ts.scorecard(frame, metrics, unit="user", **ARMS) for frame in (lazy, table))
    assert list(found.failures) == ["bad"]
    assert_same(found["total"].to_frame(), expected["total"].to_frame())


def test_a_plan_equals_memory(lazy, table):
    options = {"lift": 0.2, "unit": "user", "per": "unit", "covariate": "before"}
    expected = ts.plan(table, "spend", **options).n
    assert ts.plan(lazy, "spend", **options).n == pytest.approx(expected, rel=0.03)


def test_few_rows_leave_and_scans_do_not_multiply(load, rng, queries):
    n = 40_000
    columns = {"tied": rng.integers(0, 9, n), "tiers": rng.integers(0, 300, n)}
    columns |= {"heavy": rng.pareto(1, n), "sorted": 1e9 + np.arange(n) / 1e3, "same": np.ones(n)}
    table = pa.table(columns | {"arm": rng.choice(["a", "b"], n)})
    lazy = load(table)
    for metrics in [*([name] for name in columns), list(columns)]:
        queries.clear()
        found, expected = (ts.scorecard(frame, metrics, **ARMS) for frame in (lazy, table))
        assert_same(found.to_frame(), expected.to_frame(), tolerance=1e-5)
        assert len(queries) == 2
        assert sum(queries) < 300 * 2 * len(metrics)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("inf", {}, "column 'inf' holds an infinite value"),
        ("y", {"denominator": "inf"}, "column 'inf' holds an infinite value"),
        ("y", {"unit": "y"}, "named twice"),
        ("y", {"unit": "shared"}, "unit 7 is in two arms"),
        ("y", {"unit": "empty"}, "rows with no unit"),
        ("y", {"unit": "id", "maximum": 2}, "maximum"),
        ("y", {"independent": False}, "has none"),
        ("empty", {}, "no values"),
        ("absent", {}, "no column 'absent'"),
    ],
)
def test_bad_input(load, column, options, message):
    columns = {"y": [1.0, 2, 3, 4], "inf": [1, -np.inf, 2, np.inf], "shared": [7, 7, 8, 9]}
    others = {"arm": list("abab"), "id": [1, 2, 3, 4], "empty": pa.nulls(4, pa.float64())}
    with pytest.raises(ValueError, match=message):
        ts.compare_by(load(pa.table(columns | others)), column, **ARMS, **options)


def test_an_empty_table_says_so(load, table):
    empty = load(table[:0])
    for options in [{"by": "arm"}, {"unit": "user"}, {"denominator": "orders"}]:
        with pytest.raises(ValueError, match="no values"):
            ts.mean_by(empty, "spend", **options)
    with pytest.raises(ValueError, match="no values"):
        ts.compare_by(empty, "spend", **ARMS)


def test_nothing_else_loads_the_table(lazy):
    for job in (ts.mean, ts.diagnose, lambda frame: ts.regress(frame, "spend ~ before")):
        with pytest.raises(TypeError, match="is lazy"):
            job(lazy)


@pytest.mark.parametrize("after", [1, 2, 3])
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO t SELECT * FROM t LIMIT 1",
        "UPDATE t SET spend = spend / 9",
        "UPDATE t SET spend = spend * 1.0001 WHERE user = 9",
        "UPDATE t SET arm = 'c' WHERE user = 9",
        "DELETE FROM t",
    ],
)
@pytest.mark.parametrize("options", [{}, {"denominator": "orders"}], ids=["plain", "ratio"])
def test_a_table_that_changes_gives_no_mixture(table, monkeypatch, after, change, options):
    connection = duckdb.connect()
    connection.from_arrow(table).create("t")
    collect = Engine.collect
    seen = []

    def changing(self, frame):
        if len(seen) == after:
            connection.execute(change)
        seen.append(connection.table("t").to_arrow_table())
        return collect(self, frame)

    monkeypatch.setattr(Engine, "collect", changing)
    try:
        found = ts.mean_by(connection.table("t"), "spend", by="arm", **options)
    except ValueError as error:
        complaint = str(error)
    else:
        assert_same(found, ts.mean_by(seen[-1], "spend", by="arm", independent=True, **options))
        complaint = ""
    assert not complaint or "the table changed" in complaint


@pytest.mark.parametrize("load", [engines.in_duckdb, engines.in_polars, engines.in_ibis])
@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.time64("us")], ids=str)
def test_keys_that_are_times(load, kind, rng):
    keys = pa.array([None, 1000, 2001] * 20, pa.int64()).cast(kind)
    found = ts.mean_by(load(pa.table({"key": keys, "y": rng.random(60)})), "y", by="key")
    assert list(found["n"]) == [20] * 3
