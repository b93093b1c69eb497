import datetime
import re

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import agree, limits

import tailsafe as ts
from tailsafe.summaries import backends

LIBRARIES = {
    "pandas": lambda frame: frame,
    "categories": lambda frame: frame.astype(
        {"arm": pd.CategoricalDtype(["unused", "c", "b", "a"])}
    ),
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"arm": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
}


@pytest.fixture(params=LIBRARIES.values(), ids=LIBRARIES)
def convert(request):
    return request.param


@pytest.fixture(params=[2**22, 700], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(backends, "_BLOCK_ROWS", request.param)


@pytest.fixture
def frame(rng):
    user = rng.integers(0, 3000, 9000)
    before, orders = rng.normal(50, 10, 3000)[user], 1 + rng.poisson(2, 9000)
    spend = before + 10 * orders + rng.normal(0, 5, 9000) + 3 * (user % 3 == 1)
    arm = np.array(["a", "b", "c"])[user % 3]
    return pd.DataFrame(
        {
            "user": user,
            "arm": arm,
            "day": user % 2,
            "before": before,
            "orders": orders,
            "spend": spend,
        }
    )


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("options", [{}, {"sigma": 40, "anytime": True, "outliers": 1}], ids=str)
def test_mean_by_matches_a_loop(frame, convert, options):
    frame.loc[::40, "spend"] = np.nan
    result = ts.mean_by(convert(frame), "spend", by=["arm", "day"], **options)
    assert type(result) is type(convert(frame))
    rows = nw.from_native(result).rows(named=True)
    for row, (key, group) in zip(rows, frame.groupby(["arm", "day"]), strict=True):
        expected = ts.mean(group.spend, **options)
        assert (row["arm"], row["day"], row["n"], row["missing"]) == (
            *key,
            expected.n,
            expected.missing,
        )
        assert [row["estimate"], row["low"], row["high"]] == pytest.approx(limits(expected))
        assert row["sample_mean"] * row["rows"] == pytest.approx(group.spend.sum())


@pytest.mark.parametrize(
    "keys",
    [
        [2, 1, None],
        ["b", "a", None],
        [0.5, -0.0, np.nan],
        [True, False, None],
        [datetime.date(2024, 1, d) for d in (2, 1, 3)],
    ],
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_keys_of_any_type_and_null_keys(keys, library):
    result = nw.from_native(
        ts.mean_by(library({"key": keys * 2, "x": [1, 2, None, 3, 4, None]}), "x", by="key")
    )
    assert result["estimate"].to_list()[:2] == [3, 2]
    assert result["missing"].to_list() == [0, 0, 2]
    assert set(result["note"]) == {"too little data"}


def delta_method(total, count):
    ratio = total.sum() / count.sum()
    return ratio + (total - ratio * count) / count.mean()


@pytest.mark.usefixtures("any_block_size")
def test_units_are_one_observation_and_the_mean_is_per_row(frame, convert):
    frame.loc[frame.user < 30, "spend"] = np.nan
    [row, *_] = nw.from_native(ts.mean_by(convert(frame), "spend", by="arm", unit="user")).rows(
        named=True
    )
    rows = frame[frame.arm == "a"]
    users = rows.dropna().groupby("user").spend
    expected = ts.mean(delta_method(users.sum(), users.size()))
    assert [row["estimate"], row["low"], row["high"]] == pytest.approx(limits(expected), abs=2e-3)
    assert (row["n"], row["rows"], row["missing"]) == (
        users.ngroups,
        rows.spend.count(),
        rows.spend.isna().sum(),
    )
    assert row["sample_mean"] == pytest.approx(rows.spend.mean())


def test_a_derived_metric_needs_the_metric_itself_to_vary(frame):
    frame["spend"] = np.where(frame.index < 2, 50.0, 0.0)
    assert np.isinf(ts.mean_by(frame, "spend", unit="user").high).all()
    for option in ({"denominator": "orders"}, {"covariate": "before"}):
        assert (
            ts.compare_by(frame, "spend", arm="arm", control="a", **option)["b"].difference.high
            == np.inf
        )


def test_arms_share_the_error_rate(frame, convert):
    result = ts.compare_by(convert(frame), "spend", arm="arm", control="a")
    alone = ts.compare(*(frame.spend[frame.arm == arm] for arm in "ab"), confidence_level=0.975)
    assert agree(result["b"].difference, alone.difference)
    assert result["b"].pvalue == pytest.approx(2 * alone.pvalue)
    assert result.to_frame("pandas").verdict.tolist() == ["higher", "not yet known"]
    assert repr(result).startswith("b against a: higher\nc against a: not yet known")


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("covariate", [None, "before"])
@pytest.mark.parametrize("denominator", [None, "orders"])
@pytest.mark.parametrize("unit", [None, "user"])
def test_derived_metrics_match_the_textbook(frame, covariate, denominator, unit):
    frame = frame[frame.arm != "c"].assign(one=1)
    found = ts.compare_by(
        frame,
        "spend",
        arm="arm",
        control="a",
        covariate=covariate,
        denominator=denominator,
        unit=unit,
    )
    if unit:
        frame = frame.groupby("user").agg(
            {"arm": "first", "before": "mean", "spend": "sum", "orders": "sum", "one": "sum"}
        )
    values = pd.concat(
        delta_method(g.spend, g[denominator or "one"]) for _, g in frame.groupby("arm")
    )
    if covariate:
        values -= (
            values.cov(frame.before) / frame.before.var() * (frame.before - frame.before.mean())
        )
    a, b = (values[frame.arm == arm] for arm in "ab")
    radius = 1.96 * np.hypot(a.sem(), b.sem())
    expected = b.mean() - a.mean() + np.array([0, -radius, radius])
    assert limits(found["b"].difference) == pytest.approx(expected, abs=0.04 * radius)


def test_garbage_and_gaps_do_not_spoil_the_covariate(frame):
    options = {
        "arm": "arm",
        "control": "a",
        "covariate": "before",
        "denominator": "orders",
        "outliers": 2,
    }
    clean = ts.compare_by(frame, "spend", **options)["b"].difference
    frame.loc[:1, "spend"], frame.loc[5:9, "before"] = 1e15, np.nan
    result = ts.compare_by(frame, "spend", **options)
    assert result["b"].difference.estimate == pytest.approx(clean.estimate, abs=0.1)
    assert np.ptp(limits(result["b"].difference)) < 3 * np.ptp(limits(clean))
    assert "'before' is missing for 5" in result.notes[0]


def test_sizes_that_contradict_the_plan_give_a_warning(frame):
    options = {"arm": "arm", "control": "a", "unit": "user"}
    notes = ts.compare_by(frame, "spend", split=dict.fromkeys("abc", 1), **options).notes
    assert "split" not in [note.code for note in notes]
    with pytest.warns(UserWarning, match="contradict the planned split"):
        assert ts.compare_by(frame, "spend", split={"a": 50, "b": 25, "c": 25}, **options).notes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"control": "A"}, "control 'A' is not among the arms: 'a', 'b', 'c'"),
        ({}, {"arm": "variant"}, "no column 'variant'; it has 'user', 'arm'"),
        ({"spend": lambda f: f.spend.where(f.arm != "c")}, {}, "arm 'c' has no values"),
        ({"arm": "a"}, {}, "from 2 to 1,000 arms"),
        ({"arm": lambda f: f.arm.where(f.index > 0)}, {}, "rows with no arm"),
        ({"user": lambda f: f.user // 2}, {"unit": "user"}, "is in two arms"),
        (
            {"user": lambda f: f.user.where(f.index > 0)},
            {"unit": "user"},
            "no unit; leave them out",
        ),
        ({"spend": "12"}, {}, "column 'spend' must hold real numbers, got '12'"),
        ({"spend": np.inf}, {}, "column 'spend' holds an infinite value"),
        ({"orders": 0}, {"denominator": "orders"}, "denominator sums to 0"),
        ({}, {"unit": "user", "per": "unit", "anytime": True, "sigma": 9}, "is approximate"),
        ({}, {"covariate": "before", "sigma": 9}, "cannot be used with covariate"),
        ({}, {"split": {"a": 1}}, "a share for each of 'a', 'b', 'c'"),
    ],
)
def test_bad_input(frame, change, options, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        ts.compare_by(frame.assign(**change), "spend", **{"arm": "arm", "control": "a"} | options)


def test_what_is_not_a_frame_or_is_empty(frame):
    with pytest.raises(TypeError, match="frame"):
        ts.mean_by({"spend": [1]}, "spend")
    with pytest.raises(ValueError, match="has no values"):
        ts.mean_by(frame[:0], "spend", by="arm")


def test_very_many_segments_get_the_same_intervals_in_longer_blocks(rng, monkeypatch):
    frame = pd.DataFrame({"x": rng.lognormal(size=150_000), "key": np.arange(150_000) % 20_000})
    one_segment = ts.mean(frame.x[frame.key == 19_999])
    table = ts.mean_by(frame, "x", by="key")
    assert table.n.iloc[-1] == one_segment.n
    assert table.high.iloc[-1] == pytest.approx(one_segment.high)
    monkeypatch.setattr("tailsafe.summaries.backends._BLOCK_ROWS", 10_000)
    monkeypatch.setattr("tailsafe.summaries.backends._SAMPLED_ROWS", 1000)
    pd.testing.assert_frame_equal(ts.mean_by(frame, "x", by="key"), table)
