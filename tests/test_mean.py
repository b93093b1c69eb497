import dataclasses
import pickle
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import agree, finite, limits, run_python, samples
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import tailsafe as ts

MODES = [
    {},
    {"anytime": True},
    {"outliers": 3},
    {"sigma": 60.0},
    {"sigma": 60.0, "anytime": True, "outliers": 2},
    {"moment": (1.5, 400.0)},
]
GROUPED = [mode | {"method": "median-of-means"} for mode in MODES]


def literal_default(x):
    """The default method on the raw values, with a numerical root for the clip level."""
    n, budget, centre = len(x), np.log(40) / 2, np.median(x)
    for _ in range(60):
        squares = (x - centre) ** 2
        tau = optimize.brentq(
            lambda t, s=squares: np.minimum(s / t**2, 1).sum() - budget, 1e-3, 1e9
        )
        centre = x.clip(centre - tau, centre + tau).mean()
    q = stats.t.ppf(0.975, n - 1)

    def upper(values):
        skew = stats.moment(values, 3) / values.var()
        b = q**2 * (4.2 if skew > 0 else 0.25) * skew / (2 * n)
        return values.mean() + b + np.sqrt(b**2 + q**2 * values.var(ddof=1) / n)

    return centre, -upper(-np.minimum(x, centre + tau)), upper(np.maximum(x, centre - tau))


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("n", [20, 129, 5000])
def test_default_matches_its_definition(rng, n):
    x = rng.lognormal(0, 2, n)
    x[0] = 5000
    assert limits(ts.mean(x)) == pytest.approx(literal_default(x), rel=1e-9)


@pytest.mark.parametrize(
    ("x", "expected"),
    [([0] * 995 + [50] * 5, 0.25), ([0, 0, 0, 0, 100] * 20, 20), ([0] * 999 + [50], 0.05)],
)
def test_mostly_zero_data_keep_their_mean(x, expected):
    assert ts.mean(x).estimate == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "median-of-means"])
@pytest.mark.parametrize(("x", "outliers"), [([0] * 150, 0), ([0] * 995 + [1e12] * 5, 5), ([0], 0)])
def test_too_little_data_is_unbounded_with_a_note(x, outliers, method):
    result = ts.mean(x, outliers=outliers, method=method)
    assert list(limits(result)) == [0, -np.inf, np.inf]
    assert "unbounded" in result.notes[0]


@pytest.mark.parametrize("mode", MODES + GROUPED, ids=str)
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-9), (0, 1e9), (0, 1e150), (0, -1)])
def test_results_shift_and_scale_with_the_data(rng, mode, shift, factor):
    x = rng.lognormal(0, 2, 700)
    scaled = dict(mode)
    if "sigma" in mode:
        scaled["sigma"] = mode["sigma"] * abs(factor)
    if "moment" in mode:
        scaled["moment"] = (1.5, mode["moment"][1] * abs(factor) ** 1.5)
    found = (limits(ts.mean(x * factor + shift, **scaled)) - shift) / factor
    assert np.sort(found) == pytest.approx(np.sort(limits(ts.mean(x, **mode))), abs=1e-5)


@pytest.mark.usefixtures("each_tier")
@given(samples(), st.sampled_from(MODES))
def test_row_order_changes_nothing_for_independent_rows(x, mode):
    mode = mode | {"independent": True}
    shuffled = np.random.default_rng(0).permutation(x)
    assert agree(ts.mean(x[::-1], **mode), ts.mean(shuffled, **mode), 1e-8)


@pytest.mark.usefixtures("each_tier")
@given(
    st.lists(finite, min_size=1, max_size=30), st.integers(1, 20), st.sampled_from(MODES + GROUPED)
)
def test_any_input_gives_an_estimate_inside_its_interval(values, copies, mode):
    try:
        result = ts.mean(values * copies, **mode)
    except ValueError as error:
        assert "contradict" in str(error)  # noqa: PT017
    else:
        assert np.isfinite(result.estimate)
        assert result.low <= result.estimate <= result.high
        assert (
            result.low < result.high or abs(result.estimate) > 1e9 or abs(result.estimate) < 1e-300
        )
        assert repr(result)


@pytest.mark.parametrize("mode", [{}, {"sigma": 1.0}], ids=str)
def test_one_huge_value_leaves_the_estimate_and_lower_limit_sane(rng, mode):
    result = ts.mean(np.r_[rng.normal(10, 1, 200), 1e200], **mode)
    assert 9.5 < result.low < result.estimate < 10.3


@pytest.mark.parametrize(
    "convert",
    [
        list,
        iter,
        lambda x: iter(np.array_split(x, 7)),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">f8"),
        lambda x: x.astype(np.uint8),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.frombuffer(x.tobytes()),
        lambda x: [Decimal(value) for value in x],
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pl.Series(x),
        lambda x: pa.chunked_array([x[:9], x[9:]]),
    ],
)
def test_containers_and_types_act_as_float64(rng, convert):
    x = rng.integers(0, 200, 500).astype(float)
    assert agree(ts.mean(convert(x)), ts.mean(x))
    assert ts.median_of_means(convert(x)) == pytest.approx(ts.median_of_means(x))


def test_booleans_and_the_largest_integers():
    assert ts.mean([True, False] * 50).estimate == 0.5
    assert ts.mean(np.full(300, 2**63 - 1)).estimate == 2.0**63


@pytest.mark.parametrize("method", ["auto", "median-of-means"])
@pytest.mark.parametrize(
    "x",
    [
        [1, None, 3, np.nan],
        np.ma.array([1, 99, 3, 99], mask=[0, 1, 0, 1]),
        pd.Series([1, None, 3, None], dtype="Int64"),
        pd.Series([1, pd.NA, 3, None], dtype=object),
        pl.Series([1, None, 3, None]),
        pa.array([1, None, 3, None]),
    ],
)
def test_missing_values_are_skipped_and_counted(x, method):
    result = ts.mean(x, method=method)
    assert (result.estimate, result.n, result.missing, result.sample_mean) == (2, 2, 2, 2)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "x has no values: it is empty"),
        ([np.nan] * 3, {}, "all 3 are missing"),
        ([1, "2"], {}, "x must hold real numbers, got '2'"),
        ("123", {}, "x must be an array"),
        (enumerate([1]), {}, "got a tuple"),
        ([1j], {}, "got 1j"),
        ([1, np.inf], {}, "infinite value (inf) at index 1"),
        (np.r_[np.ones(9999), -np.inf, np.ones(200)], {}, "(-inf) at index 9999"),
        (np.ones((3, 2)), {}, "shape (3, 2); pass axis="),
        ([[1], [1, 2]], {}, "unequal length"),
        ([1], {"axis": 1}, "axis 1"),
        ([1], {"sigma": 0}, "sigma must be above 0, got 0"),
        ([1], {"sigma": 1, "moment": (2, 1)}, "not both"),
        ([1], {"moment": (1, 1)}, "moment's p"),
        ([1], {"moment": 2}, "moment must be a pair"),
        ([1], {"confidence_level": 95}, "got 95"),
        ([1], {"confidence_level": 0.05}, "got 0.05"),
        ([1], {"outliers": 0.01}, "outliers must be a whole number"),
        ([1], {"outliers": 10**9}, "100,000"),
        ([1], {"horizon": 10}, "anytime=True"),
        ([1], {"alternative": "up"}, "got 'up'"),
        ([1], {"method": "huber"}, "got 'huber'"),
        ([1], {"n_groups": 3}, "method='median-of-means'"),
        ([1] * 9, {"method": "median-of-means", "n_groups": 3}, "needs 7 groups"),
        ([1] * 9, {"method": "median-of-means", "n_groups": 3, "outliers": 2}, "at least 5"),
    ],
)
def test_bad_input_names_the_argument_and_value(x, options, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        ts.mean(x, **options)


@pytest.mark.parametrize("method", ["auto", "median-of-means"])
@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize(("n", "spread"), [(30, 100), (100, 10), (10_000, 2.5)])
def test_data_that_refute_sigma_raise(rng, n, spread, method, anytime):
    with pytest.raises(ValueError, match=r"contradict sigma=1\.0"):
        ts.mean(rng.normal(0, spread, n), sigma=1, method=method, anytime=anytime)


@pytest.mark.parametrize("mode", [{}, {"sigma": 9.0}, {"method": "median-of-means"}], ids=str)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_axis_matches_a_loop(rng, axis, mode):
    x = rng.exponential(size=(3, 150, 12))
    x[0, 0, 0] = np.nan
    expected = np.apply_along_axis(lambda lane: limits(ts.mean(lane, **mode)), axis, x)
    assert np.allclose(limits(ts.mean(x, axis=axis, **mode)), np.moveaxis(expected, axis, 0))


def test_long_lanes_are_split_by_row(rng):
    x = rng.exponential(size=(800_000, 3))
    assert np.allclose(limits(ts.mean(x, axis=0))[:, 1], limits(ts.mean(x[:, 1])), rtol=1e-12)


@pytest.mark.parametrize("mode", MODES + GROUPED[3:5], ids=str)
def test_one_side_is_open_and_the_other_tighter(rng, mode):
    x = rng.exponential(size=900)
    both, greater, less = (
        ts.mean(x, alternative=a, **mode) for a in ("two-sided", "greater", "less")
    )
    assert (greater.high, less.low, greater.notes) == (np.inf, -np.inf, ())
    assert greater.estimate - greater.low < both.estimate - both.low
    assert less.high - less.estimate < both.high - both.estimate


@pytest.mark.parametrize("n", [10, 20, 31, 199])
def test_too_few_values_to_set_the_outliers_aside_are_unbounded(rng, n):
    result = ts.mean(rng.lognormal(size=n), outliers=10)
    assert (result.low, result.high) == (-np.inf, np.inf)
    assert np.isfinite(result.estimate)
    assert "needs 200 values" in result.notes[0]


def test_a_monitor_with_outliers_holds_its_level_from_the_first_value(rng):
    paths = [ts.MeanMonitor(outliers=10).path(x, every=1) for x in rng.lognormal(size=(100, 400))]
    truth = np.exp(0.5)
    assert np.mean([((path.low > truth) | (path.high < truth)).any() for path in paths]) <= 0.05
    assert np.median([path.high[-1] - path.low[-1] for path in paths]) < 3


def test_a_clipped_value_shows_as_a_plain_mean():
    assert repr(ts.mean([1, 2, 3, 4, 5, 6, 1e4])).endswith("n = 7, plain mean 1431.57)")


def test_a_note_is_a_string_with_a_code():
    [note] = pickle.loads(pickle.dumps(ts.mean([1, 2]))).notes
    assert (note.code, note) == ("unbounded", note.text)
    assert note.startswith("The interval is unbounded")
    assert [type(plain) for plain in ts.mean([1, 2]).to_dict()["notes"]] == [str]


def test_result_is_frozen_and_readable():
    result = ts.mean([1, 2, 3, 4, 5, 6, None])
    assert (
        repr(result) == "3.50, 95% interval [1.54, 5.46] (approximate, one look, n = 6, 1 missing)"
    )
    assert result.to_dict()["notes"] == []
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.low = 0


@pytest.mark.parametrize(
    "options",
    [{"sigma": 2}, {"sigma": 2, "anytime": True}, {"moment": (1.5, 2**1.5), "outliers": 2}],
    ids=str,
)
def test_samples_needed_is_where_the_width_is_reached(options):
    n = ts.samples_needed(0.4, **options)
    enough, fewer = (ts.mean([-2, 2] * (size // 2), **options).high for size in (n + 1, n - 2))
    assert enough <= 0.4 < fewer


def test_samples_needed_refuses_what_it_cannot_plan():
    with pytest.raises(ValueError, match="sigma or moment"):
        ts.samples_needed(1)
    with pytest.raises(ValueError, match="more than 1e15"):
        ts.samples_needed(1e-9, sigma=1)


def test_import_and_help_load_no_heavy_library():
    loaded = run_python(
        "import sys, tailsafe; from tailsafe.cli.app import app\n"
        "app(['mean', '--help'], standalone_mode=False); print(*sys.modules)"
    )
    assert not {"numpy", "numba", "scipy", "sklearn", "pyarrow", "matplotlib"} & set(loaded.split())


def test_every_public_name_loads():
    assert all(getattr(ts, name) for name in dir(ts))
