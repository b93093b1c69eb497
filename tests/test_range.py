"""Intervals from a known range, and for values of 0 and 1."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import agree, limits, samples
from hypothesis import given
from hypothesis import strategies as st
from laws import assert_holds_and_is_sharp, miss_rates
from scipy import optimize, special, stats

import tailsafe as ts

STEPS = np.arange(40)
SHARES = 1 / (1 + 2 ** ((STEPS - 4) / 2))
WEIGHTS = 1 / (np.abs(STEPS - 10) + 8) ** 2
GAUSSIAN_LIMIT = 3.035


def exact_low(x, side_delta=0.025):
    """The betting product on all the values, from a minimum of 0."""

    def excess(mean):
        logs = np.log1p(SHARES[:, None] * (x / mean - 1)).sum(axis=1)
        return special.logsumexp(logs, b=WEIGHTS / WEIGHTS.sum()) + np.log(side_delta)

    if x.max() == 0 or excess(1e-12 * x.mean()) < 0:
        return 0.0
    return optimize.brentq(excess, 1e-12 * x.mean(), x.mean(), xtol=1e-300, rtol=1e-12)


def shop(rng, size):
    return (rng.random(size) < 0.009) * rng.lognormal(4.4, 0.8, size).clip(max=499)


@given(samples())
def test_the_summary_never_claims_more_than_the_exact_product(x):
    x = np.abs(x)
    found = ts.mean(x, minimum=0, alternative="greater")
    exact = min(exact_low(x, 0.05), found.estimate)
    assert found.low <= exact * (1 + 1e-9) + 1e-12 * x.mean()
    if len(x) <= 128:
        assert found.low == pytest.approx(exact, rel=1e-9, abs=1e-12 * x.mean())


@pytest.mark.parametrize(
    ("draw", "maximum"),
    [(lambda rng, n: rng.random(n), 1), (shop, 500), (lambda rng, n: rng.pareto(2, n) / 9, 600)],
)
@pytest.mark.parametrize("n", [2000, 100_000])
def test_the_width_is_near_that_of_the_exact_product(rng, draw, maximum, n):
    x = draw(rng, n)
    found = ts.mean(x, minimum=0, maximum=maximum, anytime=True)
    assert found.guarantee == "finite-sample"
    assert x.mean() - found.low <= 1.05 * (x.mean() - exact_low(x))
    assert found.high - x.mean() <= 1.05 * (maximum - exact_low(maximum - x) - x.mean())
    if n == 100_000 and maximum <= 500:
        assert (found.high - found.low) / 2 <= 1.3 * GAUSSIAN_LIMIT * stats.sem(x)


def hostile_in_range(rng, shape):
    """Laws within -1 and 1 whose conditional mean is 0. The last pushes the running sum outward."""
    yield rng.choice([-1.0, 1.0], shape)
    for chance in (0.1, 0.01):
        jumps = ((rng.random(shape) < chance) - chance) / (1 - chance)
        yield jumps
        yield -jumps
    x = np.zeros(shape)
    for t in range(shape[1]):
        direction = -np.sign(x.sum(axis=1) + 1e-9)
        x[:, t] = direction * ((rng.random(shape[0]) < 0.2) - 0.2) / 0.8
    yield x


def test_one_look_holds_and_half_of_it_does_not(rng):
    laws = hostile_in_range(rng, (600, 400))
    results = (ts.mean(x, axis=1, minimum=-1, maximum=1) for x in laws)
    assert_holds_and_is_sharp([miss_rates(*limits(result), shrink=2) for result in results])


def test_continuous_looking_holds_and_half_of_it_does_not(rng):
    rates = []
    for x in hostile_in_range(rng, (80, 600)):
        paths = [limits(ts.MeanMonitor(minimum=-1, maximum=1).path(run, every=60)) for run in x]
        rates.append(miss_rates(*np.moveaxis(paths, 1, 0), shrink=2))
    assert_holds_and_is_sharp(rates)


def test_a_minimum_alone_proves_a_lower_limit_whatever_the_tail(rng):
    rates = []
    for x in (rng.exponential(size=(600, 500)) - 1, rng.pareto(1.1, (600, 500)) / 10 - 1):
        result = ts.mean(x, axis=1, minimum=-1, alternative="greater")
        assert result.guarantee == "finite-sample"
        rates.append(miss_rates(*limits(result), shrink=3))
    assert_holds_and_is_sharp(rates)


def test_outliers_within_the_range_are_allowed_for(rng):
    x = (rng.random((300, 500)) < 0.002) * 1.0
    x[:, :15] = 1.0
    assert np.mean(ts.mean(x, axis=1, minimum=0, maximum=1).low > 0.002) > 0.9
    assert np.mean(ts.mean(x, axis=1, minimum=0, maximum=1, outliers=15).low > 0.002) <= 0.025


@pytest.mark.parametrize("anytime", [False, True])
def test_two_arms_hold_and_half_of_the_interval_does_not(rng, anytime):
    rates = []
    for x in list(hostile_in_range(rng, (120, 300)))[:2]:
        arms = zip(x[:60], -x[60:], strict=True)
        results = [ts.compare(*pair, minimum=-1, maximum=1, anytime=anytime) for pair in arms]
        assert {result.difference.guarantee for result in results} == {"finite-sample"}
        found = np.transpose([limits(result.difference) for result in results])
        rates.append(miss_rates(*found, shrink=2))
    assert_holds_and_is_sharp(rates)


@pytest.mark.parametrize(("draw", "maximum"), [(lambda rng, n: rng.random(n), 1), (shop, 500)])
def test_the_width_for_two_arms(rng, draw, maximum):
    a, b = draw(rng, 100_000), draw(rng, 100_000)
    found = ts.compare(a, b, minimum=0, maximum=maximum, anytime=True).difference
    error = np.hypot(stats.sem(a), stats.sem(b))
    assert 3 * error < (found.high - found.low) / 2 <= 1.3 * GAUSSIAN_LIMIT * error


def test_two_arms_reach_a_verdict_with_a_lift_and_a_pvalue(rng):
    result = ts.compare(rng.random(3000) < 0.1, rng.random(2000) < 0.2, minimum=0, maximum=1)
    assert result.verdict == "higher"
    assert 0 < result.lift.low < 1 < result.lift.high < 3
    assert result.pvalue < 1e-6


@pytest.mark.usefixtures("each_tier")
@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=9), st.sampled_from([1, 40]))
def test_any_values_give_limits_within_the_range(values, copies):
    least, most = min(*values, -1e-300), max(*values, 1e-300)
    result = ts.mean(values * copies, minimum=least, maximum=most)
    assert least <= result.low <= result.estimate <= result.high <= most


def test_one_end_leaves_a_two_sided_interval_approximate_and_is_respected():
    x = [0.1, 0.2, 0.1, 0.3, 0.5, 0.7, 4.0, 3.0]
    free, held = ts.mean(x, anytime=True), ts.mean(x, anytime=True, minimum=0)
    assert free.low < 0
    assert (held.low, held.high, held.guarantee) == (0, free.high, "approximate")


def test_frames_monitors_and_commands_agree(rng, cli, write):
    x = rng.random(900).round(3)
    options = {"minimum": 0, "maximum": 1}
    expected = ts.mean(x, **options)
    assert agree(ts.MeanMonitor(**options).update(x).result(), expected)
    assert agree(ts.SegmentMonitor(**options).update(x, "a").result()["a"], expected)
    [row] = ts.mean_by(pl.DataFrame({"x": x}), "x", **options).rows(named=True)
    assert (row["low"], row["guarantee"]) == (pytest.approx(expected.low), "finite-sample")
    run = cli("mean", write("\n".join(map(str, x))), "--minimum", 0, "--maximum", 1)
    assert run.out == f"{expected}\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.mean([1, -0.5], minimum=0), "x holds -0.5, which is below minimum=0.0"),
        (lambda: ts.mean(np.r_[np.ones(999), 61], maximum=60), "x holds 61.0, which is above"),
        (lambda: ts.mean([1, 9], weights=[1, 1], maximum=5), "x holds 9.0"),
        (lambda: ts.compare([1], [7], minimum=0, maximum=5), "treatment holds 7.0"),
        (lambda: ts.mean_by(pa.table({"x": [7]}), "x", maximum=5), "column 'x' holds 7.0"),
        (lambda: ts.SegmentMonitor(maximum=5).update(7, "a"), "values holds 7.0"),
        (lambda: ts.mean([1], minimum=1, maximum=1), "minimum must be below maximum"),
        (lambda: ts.mean([1], maximum=np.inf), "maximum must be finite"),
        (lambda: ts.mean([1], minimum=0, method="median-of-means"), "only with method='auto'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


def test_a_monitor_refuses_a_value_out_of_range_and_keeps_the_others():
    monitor = ts.MeanMonitor(minimum=0, maximum=1).update(0.5)
    for bad in (1.5, -1, [0.2, 3.0]):
        with pytest.raises(ValueError, match="holds"):
            monitor.update(bad)
    assert monitor.result().n == 1


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_rate_is_held_within_0_and_1(kind):
    x = np.array([1] * 17 + [0] * 3 + [1] * 17 + [0] * 3, kind)
    result = ts.MeanMonitor().update(x).result()
    assert (result.low, result.high, result.guarantee) == (0, 1, "approximate")


def test_a_rate_gets_less_allowance_for_skew_than_a_sum_of_money(rng):
    x = (rng.random(5000) < 0.02) * 1.0
    rate, money, proved = ts.mean(x), ts.mean(2 * x), ts.mean(x, minimum=0, maximum=1)
    assert x.mean() + 1.96 * stats.sem(x) < rate.high < money.high / 2 < proved.high


@pytest.mark.parametrize("successes", [1, 4, 198, 200])
@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_few_successes_or_failures_get_clopper_and_pearsons_interval(rng, successes, alternative):
    x = rng.permutation(np.arange(200) < successes).astype(int)
    exact = stats.binomtest(successes, 200, alternative=alternative).proportion_ci()
    result = ts.mean(x, alternative=alternative)
    assert (result.low, result.high, result.notes) == (*map(pytest.approx, exact), ())
    assert agree(ts.mean(x, anytime=True), ts.mean(x, minimum=0, maximum=1))


@pytest.mark.parametrize(
    "nothing",
    [
        np.zeros(200, bool),
        [False] * 200 + [None],
        pd.Series([False] * 200 + [None], dtype="boolean"),
        pl.Series([False] * 200 + [None]),
        pa.array([False] * 200 + [None]),
    ],
    ids=lambda column: type(column).__module__,
)
def test_all_zeros_are_bounded_only_if_they_are_boolean(nothing):
    high = pytest.approx(1 - 0.025 ** (1 / 200))
    assert ts.mean(nothing).high == high
    assert ts.mean_by(pa.table({"x": nothing}), "x")["high"][0].as_py() == high
    assert ts.SegmentMonitor().update(nothing, "a").result()["a"].high < 0.1
    assert ts.MeanMonitor().update(np.nan).update(nothing).result().high < 0.1
    assert ts.MeanMonitor().update(nothing).update(0.0).result().high == np.inf
    assert ts.mean(np.zeros(200, int)).high == np.inf


def test_a_file_of_false_is_bounded_and_one_of_zeros_is_not(cli, write, tmp_path):
    path = write("arm,bought,spend\n" + "a,false,0\n" * 200)
    for options in ([], ["--by", "arm"]):
        assert cli("mean", path, "bought", "--json", *options).objects[0]["high"] < 0.02
        assert cli("mean", path, "spend", "--json", *options).objects[0]["high"] is None
    cli("watch", path, "bought", "--state", tmp_path / "state")
    assert ts.MeanMonitor.load(tmp_path / "state").result().high < 0.1


def test_a_range_too_narrow_to_divide_by_is_refused():
    with pytest.raises(ValueError, match="by at least 1e-300"):
        ts.compare([0.0], [1e-310], minimum=0, maximum=1e-310)


def test_an_arm_at_the_maximum_is_told_from_one_far_below():
    at_the_end, just_inside = (
        ts.compare(np.full(200, top), np.full(200, 0.5), minimum=0, maximum=1)
        for top in (1.0, 1 - 1e-12)
    )
    assert at_the_end.verdict == "lower"
    assert at_the_end.pvalue == pytest.approx(just_inside.pvalue, rel=1e-3)
