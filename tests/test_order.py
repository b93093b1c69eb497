"""Rows that are alike widen the interval, and a sorted table does not."""

from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import agree, limits, samples, seeds
from hypothesis import given
from laws import autoregressive, waits

import tailsafe as ts
from tailsafe.data import blocks
from tailsafe.kernels.order import SUM_UNIT
from tailsafe.summaries import sources
from tailsafe.summaries.summary import Summaries

PEOPLE = pd.read_csv(Path(__file__).parent.parent / "examples/rand_spending.csv")
ALIKE = {
    "AR(0.5)": (lambda rng, shape: autoregressive(rng, shape, 0.5), 0),
    "AR(0.9)": (lambda rng, shape: autoregressive(rng, shape, 0.9), 0),
    "lognormal AR(0.99)": (lambda rng, shape: np.exp(autoregressive(rng, shape, 0.99)), np.e**0.5),
    "queue": (lambda rng, shape: waits(rng, shape, 0.9), 9),
    "runs": (lambda rng, shape: rng.exponential(size=(shape[0], shape[1] // 25)).repeat(25, 1), 1),
}


@pytest.fixture
def series(rng):
    return 10 + autoregressive(rng, (1, 9000), 0.9)[0]


def codes(result):
    return [note.code for note in result.notes]


def assert_blocks_of(summary, x):
    length = 8
    while 256 * length < len(x):
        length *= 2
    block = np.arange(len(x)) // length
    order = summary.arrays.order
    assert np.array_equal(order.counts, np.bincount(block, ~np.isnan(x)))
    assert np.allclose(order.sums * SUM_UNIT, np.bincount(block, np.nan_to_num(x)), atol=1e-6)


@pytest.mark.usefixtures("each_tier")
@given(samples(20_000), seeds)
def test_blocks_do_not_depend_on_how_the_rows_are_batched(x, seed):
    rng = np.random.default_rng(seed)
    x[rng.random(len(x)) < 0.05] = np.nan
    starts = np.r_[0, np.sort(rng.integers(0, len(x), 4))]
    streamed = merged = Summaries.empty(64)
    for start, batch in zip(starts, np.split(x, starts[1:]), strict=True):
        streamed = streamed.extended(batch)
        merged = merged.merge(Summaries.of(batch, 64, first_row=int(start)))
    assert_blocks_of(streamed, x)
    assert_blocks_of(merged, x)


def test_long_blocks_are_summed_exactly_in_any_order_of_visits(rng):
    x = np.sort(rng.normal(size=(3, 400_001))).ravel()
    x[rng.integers(0, len(x), 900)] = np.nan
    assert_blocks_of(Summaries.of(x[:777], 64).extended(x[777:]), x)


@pytest.mark.parametrize(("draw", "truth"), ALIKE.values(), ids=ALIKE)
@pytest.mark.parametrize(("n", "least"), [(2000, 0.85), (20_000, 0.94)])
def test_coverage_on_rows_that_are_alike(rng, draw, truth, n, least):
    x = draw(rng, (500, n))
    result = ts.mean(x, axis=1)
    assert np.mean((result.low <= truth) & (truth <= result.high)) >= least
    assert np.median(result.high - result.low) <= 3.5 * 3.92 * result.estimate.std()
    assert "widened" in codes(result)


@pytest.mark.parametrize("correlation", [0.5, 0.9])
def test_continuous_looking_at_rows_that_are_alike(rng, correlation):
    x = autoregressive(rng, (150, 10_000), correlation)
    paths = [ts.MeanMonitor().path(run, every=100) for run in x]
    assert np.mean([((path.low > 0) | (path.high < 0)).any() for path in paths]) <= 0.1
    assert np.median([path.high[-1] - path.low[-1] for path in paths]) <= 10 * x.mean(1).std()


@pytest.mark.parametrize("law", ["normal", "lognormal", "pareto"])
def test_independent_rows_are_nearly_all_untouched(rng, law):
    parameters = {"normal": (0, 1), "lognormal": (0, 2), "pareto": (1.5,)}[law]
    x = getattr(rng, law)(*parameters, (2000, 2000))
    judged, told = ts.mean(x, axis=1), ts.mean(x, axis=1, independent=True)
    ratios = (judged.high - judged.low) / (told.high - told.low)
    assert np.mean(ratios == 1) >= 0.95
    assert 1 < ratios.mean() <= 1.03


@pytest.mark.parametrize("column", PEOPLE.columns)
@pytest.mark.parametrize("ascending", [True, False])
def test_the_example_file_is_untouched_however_it_is_sorted(column, ascending):
    spend = PEOPLE.sort_values(column, ascending=ascending, kind="stable").spend
    assert agree(ts.mean(spend), ts.mean(PEOPLE.spend, independent=True))


@pytest.mark.parametrize("n", [300, 5000, 1_000_000])
@pytest.mark.parametrize("key", ["value", "covariate", "category"])
def test_sorted_tables_are_untouched_at_any_size(rng, n, key):
    effects = {
        "value": np.zeros(n),
        "covariate": np.sort(rng.normal(size=n)),
        "category": rng.normal(size=6)[np.sort(rng.integers(0, 6, n))],
    }
    x = np.exp(effects[key] + rng.normal(size=n))
    result = ts.mean(np.sort(x) if key == "value" else x)
    assert agree(result, ts.mean(x, independent=True))
    assert result.effective_n == n
    assert codes(result) == ([] if key == "value" else ["trend"])


def printed_span(result):
    return repr(result).split("interval ")[1].split(" (")[0]


def test_each_note_gives_the_other_interval(rng, series):
    widened = ts.mean(series)
    assert 9000 / 19 / 2 < widened.effective_n < 9000 / 19 * 2
    assert printed_span(ts.mean(series, independent=True)) in widened.notes[0]
    assert f"effective n = {widened.effective_n:.0f}" in widened.line()

    drifting = np.linspace(0, 1, 5000) + rng.normal(size=5000)
    in_time = ts.mean(drifting, independent=False)
    assert printed_span(in_time) in ts.mean(drifting).notes[0]
    assert in_time.effective_n < 100


def test_every_way_of_holding_the_rows_gives_the_same_wide_interval(
    series, monkeypatch, cli, write
):
    expected = ts.mean(series)
    frame = pd.DataFrame({"x": series.repeat(2), "key": [0, 1] * len(series)})
    table = ts.mean_by(frame, "x", by="key")
    assert table.high.tolist() == pytest.approx([expected.high] * 2)
    assert "independent=True gives" in table.note[0]
    path = write(frame.to_csv(index=False))
    assert cli("mean", path, "x", "--by", "key", "--json").objects[0]["high"] == pytest.approx(
        expected.high
    )
    assert cli("mean", path, "x", "--independent", "--json").objects[0]["effective_n"] == 18_000
    assert agree(ts.mean(iter(np.array_split(series, 17))), expected)
    assert agree(ts.mean(da.from_array(series, chunks=777)), expected)
    assert ts.diagnose(series).effective_n == pytest.approx(expected.effective_n)
    monkeypatch.setattr(sources, "spans", lambda n, *_: blocks.spans(n, cells=1000))
    assert agree(ts.mean(series), expected)


def test_monitors_widen_and_merge(series):
    expected = ts.mean(series, anytime=True)
    assert codes(expected) == ["widened"]
    assert agree(ts.MeanMonitor().update(series[:77]).update(series[77:]).result(), expected)
    assert agree(ts.SegmentMonitor().update(series, "all").result()["all"], expected)
    merged = ts.MeanMonitor().update(series[:4001]).merge(ts.MeanMonitor().update(series[4001:]))
    assert merged.result().effective_n == pytest.approx(expected.effective_n, rel=0.15)
    assert ts.MeanMonitor(independent=True).update(series).result().effective_n == 9000


@pytest.mark.parametrize(
    "options",
    [{"sigma": 2}, {"minimum": 0, "maximum": 20}, {"sigma": 2, "method": "median-of-means"}],
    ids=str,
)
def test_a_proved_interval_says_when_the_order_contradicts_it(series, options):
    result = ts.mean(series, **options)
    assert codes(result) == ["assumption-contradicted"]
    told = ts.mean(series, independent=True, **options)
    assert (codes(told), list(limits(told))) == ([], list(limits(result)))


@pytest.mark.parametrize("garbage", [1e9, 1e200, -1.7e308])
def test_garbage_neither_hides_likeness_nor_looks_like_it(rng, series, garbage):
    clean = ts.mean(series, outliers=3).effective_n
    independent = rng.normal(size=9000)
    series[[5, 6, 4000]] = independent[[5, 6, 4000]] = garbage
    assert ts.mean(series, outliers=3).effective_n == pytest.approx(clean, rel=0.2)
    assert ts.mean(independent, outliers=3).effective_n == 9000


def test_the_order_of_units_is_ignored_unless_asked_for(series):
    frame = pd.DataFrame({"x": series, "user": np.arange(9000) // 2})
    assert ts.mean_by(frame, "x", unit="user").effective_n[0] == 4500
    assert ts.mean_by(frame, "x", unit="user", independent=False).effective_n[0] < 1000


def test_a_long_swing_leaves_the_limits_on_the_scale_of_the_data(rng):
    level = np.cumsum(rng.normal(size=100)).repeat(1000)
    x = 50 + level + rng.lognormal(0, 1.5, len(level))
    for anytime in (False, True):
        found = ts.mean(x, anytime=anytime, independent=False)
        assert found.effective_n < 100
        true_means = 50 + level + np.exp(1.125)
        assert true_means.min() - 1 < found.low < found.high < true_means.max() + 1
