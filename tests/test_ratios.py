"""Ratios, weights and units."""

import re

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import agree, limits, samples
from hypothesis import given

import tailsafe as ts


def only_row(frame, column="y", **options):
    [row] = ts.mean_by(frame, column, **options).itertuples()
    return row


def delta_method(y, d):
    ratio = y.sum() / d.sum()
    radius = 1.96 * np.std(y - ratio * d, ddof=1) / abs(d.mean()) / np.sqrt(len(y))
    return np.array([ratio, ratio - radius, ratio + radius]), radius


@pytest.fixture
def policies(rng):
    premium = rng.uniform(50, 150, 4000)
    return pd.DataFrame(
        {
            "region": rng.choice(["north", "south"], 4000),
            "premium": premium,
            "y": 0.7 * premium + rng.normal(0, 10, 4000),
            "weight": rng.uniform(0.5, 2, 4000),
            "holder": rng.integers(0, 1500, 4000),
        }
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_tame_ratios_match_the_delta_method(policies, sign):
    policies["premium"] *= sign
    table = ts.mean_by(policies, "y", by="region", denominator="premium", weights="weight")
    for row, (_, rows) in zip(table.itertuples(), policies.groupby("region"), strict=True):
        expected, radius = delta_method(rows.y * rows.weight, rows.premium * rows.weight)
        assert limits(row) == pytest.approx(expected, abs=0.02 * radius)
        assert row.sample_mean * row.denominator == pytest.approx(rows.y @ rows.weight)
        assert row.rows == len(rows)


def test_a_weighted_mean_is_the_same_from_every_interface(policies, cli, write):
    y, weight = policies.y.to_numpy(), policies.weight.to_numpy()
    result = ts.mean(y, weights=weight)
    expected, radius = delta_method(y * weight, weight)
    assert limits(result) == pytest.approx(expected, abs=0.02 * radius)
    assert result.sample_mean == pytest.approx(np.average(y, weights=weight))
    assert agree(only_row(policies, weights="weight"), result)
    assert agree(only_row(dd.from_pandas(policies, npartitions=5), weights="weight"), result)
    assert agree(ts.mean(da.from_array(y, chunks=900), weights=weight), result)
    lanes = ts.mean(np.c_[y, 2 * y].T, weights=weight, axis=1)
    assert limits(lanes) == pytest.approx(np.outer(limits(result), [1, 2]))
    path = write(policies.to_csv(index=False))
    [found] = cli("mean", path, "y", "--weights", "weight", "--json").objects
    assert found["high"] == pytest.approx(result.high)


@pytest.mark.usefixtures("each_tier")
@given(samples(600))
def test_equal_weights_change_nothing(x):
    x = x + 2
    assert agree(ts.mean(x, weights=np.full(len(x), 0.3)), ts.mean(x), 1e-8)


def test_rows_with_no_weight_are_left_out_and_a_missing_weight_is_missing(rng):
    x = rng.exponential(size=300)
    weights = np.r_[np.ones(200), np.zeros(98), np.nan, np.nan]
    result = ts.mean(x, weights=weights)
    assert (result.n, result.missing) == (200, 2)
    assert agree(result, ts.mean(x[:200]))


def test_weights_alone_do_not_make_a_spread(rng):
    x = np.r_[np.full(298, 5.0), 7, 9]
    assert ts.mean(x, weights=rng.exponential(size=300)).high == np.inf


def test_a_weighted_rate_stays_within_0_and_1(rng):
    result = ts.mean(np.arange(30) % 5 > 0, weights=rng.exponential(size=30), anytime=True)
    assert 0 <= result.low < result.high <= 1


def test_one_large_ordinary_user_does_not_bias_the_mean(rng):
    user = np.r_[np.arange(1000).repeat(2), np.full(1000, -1)]
    row = only_row(pd.DataFrame({"user": user, "y": rng.integers(99, 102, 3000)}), unit="user")
    assert 99.85 < row.low < 100 < row.high < 100.15


def test_one_large_user_does_not_hide_a_rise_in_price(rng):
    orders = np.r_[2000, 1 + rng.poisson(1, 1999)]
    arm = np.arange(2000) % 2
    frame = pd.DataFrame({"arm": arm, "orders": orders, "spend": orders * (25 + 2.5 * arm)})
    result = ts.compare_by(frame, "spend", arm="arm", control=0, denominator="orders")[1]
    assert (result.control.estimate, result.verdict) == (pytest.approx(25), "higher")
    assert result.lift.estimate == pytest.approx(0.1)


@pytest.mark.parametrize(("noise", "least_coverage"), [("by order", 0.93), ("by user", 0.85)])
def test_heavy_tailed_order_counts_cost_no_accuracy(rng, noise, least_coverage):
    orders = np.floor(1 + rng.pareto(1.2, (400, 2000)))
    if noise == "by order":
        spend = rng.gamma(orders, 25)
    else:
        spend = orders * rng.gamma(4, 25 / 4, orders.shape)
    frames = (pd.DataFrame({"y": y, "d": d}) for y, d in zip(spend, orders, strict=True))
    rows = [only_row(frame, denominator="d") for frame in frames]
    errors = np.array([(row.estimate, row.sample_mean) for row in rows]) - 25
    ours, plain = np.linalg.norm(errors, axis=0)
    assert ours <= 1.05 * plain
    assert np.mean([row.low <= 25 <= row.high for row in rows]) >= least_coverage
    assert np.median([row.high - row.low for row in rows]) <= 2 * 3.92 * errors[:, 1].std()


@pytest.mark.parametrize("column", ["y", "premium"])
@pytest.mark.parametrize("garbage", [1e7, 1e15, 1e300])
def test_garbage_in_either_column_leaves_the_ratio_sane(policies, column, garbage):
    clean = only_row(policies, denominator="premium")
    policies.loc[7, column] = garbage
    row = only_row(policies, denominator="premium", outliers=1)
    assert limits(row) == pytest.approx(limits(clean), abs=1.5 * (clean.high - clean.low))


@pytest.mark.parametrize("options", [{}, {"denominator": "one"}, {"weights": "exposure"}], ids=str)
def test_many_small_segments_add_up(rng, options):
    frame = pd.DataFrame(
        {
            "y": rng.pareto(1.3, 20_000),
            "key": rng.integers(0, 400, 20_000),
            "one": 1,
            "exposure": rng.uniform(0.5, 1.5, 20_000),
        }
    )
    table = ts.mean_by(frame, "y", by="key", **options)
    whole = only_row(frame, **options)
    total = np.average(table.estimate, weights=table.denominator if options else table.rows)
    assert abs(total - whole.sample_mean) <= 1.1 * abs(whole.estimate - whole.sample_mean)
    assert ((table.low <= table.estimate) & (table.estimate <= table.high)).all()


def test_per_unit_is_the_mean_of_the_totals_with_zero_for_a_unit_with_no_values(
    policies, cli, write
):
    policies.loc[policies.holder < 500, "y"] = np.nan
    totals = policies.groupby("holder").y.sum()
    row = only_row(policies, unit="holder", per="unit")
    assert agree(row, ts.mean(totals, independent=True))
    assert (row.n, row.rows) == (len(totals), policies.y.count())
    assert row.sample_mean * row.denominator == pytest.approx(policies.y.sum())
    run = cli("mean", write(policies.to_csv()), "y", "--unit", "holder", "--per", "unit")
    assert "the mean is per unit" in run.out
    proved = only_row(policies, unit="holder", per="unit", minimum=0, alternative="greater")
    assert (proved.guarantee, proved.low) == ("finite-sample", pytest.approx(row.low, rel=0.1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "balance"}, "column 'balance' must be at least 0, got -1"),
        ({"per": "unit"}, "per='unit' needs unit"),
        ({"per": "user"}, "per must be one of"),
        ({"per": "unit", "unit": "holder", "weights": "weight"}, "cannot be used with weights"),
        ({"weights": "weight", "sigma": 9}, "cannot be used with weights"),
        ({"denominator": "premium", "minimum": 0}, "cannot be used with denominator"),
        ({"per": "unit", "unit": "holder", "maximum": 200}, "a unit's total of column 'y' holds"),
    ],
)
def test_bad_options(policies, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        ts.mean_by(policies.assign(balance=-1), "y", **options)


@pytest.mark.parametrize(
    ("x", "weights", "message"),
    [
        ([1, 2], [1, -2], "weights must be at least 0, got -2"),
        ([1, 2], [0, 0], "with a weight above 0 has no values"),
        ([1, 2], [1], "2 values but 1 weights"),
        ([1, 2], [1, np.inf], "weights holds an infinite value"),
        ([1e300, 2], [1e300, 1], "too large"),
        (iter([1, 2]), [1, 1], "cannot be an iterator"),
        (pd.Series([1, 2]), pd.Series([1, 9], index=[1, 0]), "index"),
    ],
)
def test_bad_weights(x, weights, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        ts.mean(x, weights=weights)
