import re

import numpy as np
import pytest
from helpers import agree, finite, limits, samples
from hypothesis import given
from hypothesis import strategies as st
from laws import assert_holds_and_is_sharp, corrupted, dependent, miss_rates, two_point
from scipy import stats

import tailsafe as ts

MODES = [
    {},
    {"anytime": True},
    {"outliers": 2},
    {"sigma": 80},
    {"sigma": (80, 200), "anytime": True},
]
alternatives = st.sampled_from(["two-sided", "greater", "less"])


def misses(controls, treatments, truth=0.0):
    """The share of intervals that leave out the truth. None may get there by being unbounded."""
    found = [
        limits(ts.compare(*arms).difference) for arms in zip(controls, treatments, strict=True)
    ]
    _, low, high = np.transpose(found)
    assert np.isfinite(found).all()
    return np.mean((low > truth) | (high < truth))


def revenue(rng, size):
    return (rng.random(size) < 0.03) * rng.lognormal(3, 1, size)


def assert_consistent(result, delta=0.05):
    for effect in result.difference, result.lift:
        assert np.isnan(effect.estimate) or effect.low <= effect.estimate <= effect.high
        assert (effect.low > 0, effect.high < 0) == (
            result.verdict == "higher",
            result.verdict == "lower",
        )
    assert (result.pvalue < delta) == (result.verdict != "not yet known")
    assert 0 <= result.pvalue <= 1
    assert repr(result)


@given(
    samples(),
    samples(),
    st.floats(-3, 3),
    st.sampled_from([1, -1]),
    st.sampled_from(MODES),
    alternatives,
)
def test_difference_lift_and_pvalue_exclude_zero_together(a, b, shift, sign, mode, alternative):
    assert_consistent(ts.compare(sign * a, sign * b + shift, alternative=alternative, **mode))


@pytest.mark.usefixtures("each_tier")
@given(
    st.lists(finite, min_size=1, max_size=9),
    st.lists(finite, min_size=1, max_size=9),
    st.sampled_from([1, 30]),
)
def test_extreme_magnitudes_give_no_nan(a, b, copies):
    result = ts.compare(a * copies, b * copies)
    assert not np.isnan(limits(result.difference)).any()
    assert_consistent(result)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_swapping_and_scaling(rng, mode):
    a, b = rng.lognormal(0, 1.5, 900), rng.lognormal(0.2, 1.5, 400)
    swapped = mode | ({"sigma": (200, 80)} if mode.get("sigma") == (80, 200) else {})
    forward, backward = ts.compare(a, b, **mode), ts.compare(b, a, **swapped)
    assert np.allclose(
        limits(forward.difference), -limits(backward.difference)[[0, 2, 1]], rtol=0.01
    )
    if "sigma" not in mode:
        assert np.allclose(
            limits(ts.compare(a + 1e9, b + 1e9, **mode).difference),
            limits(forward.difference),
            atol=1e-5,
        )
        assert agree(ts.compare(a * 1e-9, b * 1e-9, **mode).lift, forward.lift, 1e-7)


@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
def test_limits_are_where_the_pvalue_reaches_the_level(rng, anytime, alternative):
    a, b = rng.normal(5, 1, 800), rng.normal(5.5, 1, 300)
    options = {"anytime": anytime, "alternative": alternative}
    result = ts.compare(a, b, **options)
    assert ts.compare(a + result.difference.low, b, **options).pvalue == pytest.approx(
        0.05, rel=1e-5
    )
    assert ts.compare(a * (1 + result.lift.low), b, **options).pvalue == pytest.approx(
        0.05, rel=1e-5
    )


def test_normal_data_agree_with_welch(rng):
    a, b = rng.normal(10, 1, 3000), rng.normal(10.05, 1, 3000)
    welch, result = stats.ttest_ind(b, a, equal_var=False), ts.compare(a, b)
    assert limits(result.difference)[1:] == pytest.approx(welch.confidence_interval(), abs=2e-4)
    assert result.pvalue == pytest.approx(welch.pvalue, rel=0.05)


def test_one_big_spender_does_not_hide_a_clear_gain():
    assert ts.compare([9, 10, 11] * 300, [10, 11, 12] * 300 + [1e4]).difference.low > 0.9


def test_a_negative_control_mean_does_not_flip_the_lift(rng):
    lift = ts.compare(rng.normal(-10, 1, 900), rng.normal(-9, 1, 900)).lift
    assert 0.08 < lift.low < 0.1 < lift.high < 0.12


def test_a_control_mean_that_may_be_zero_gives_an_unbounded_lift(rng):
    a = rng.normal(size=500)
    same, better = ts.compare(a - a.mean(), a), ts.compare(np.zeros(500), a + 1)
    assert (same.lift.low, same.lift.high, better.lift.high) == (-np.inf, np.inf, np.inf)
    assert better.lift.low > 0
    assert "control mean of 0" in same.notes[0]


def test_too_little_data():
    result = ts.compare([0] * 200, [0] * 196 + [9] * 4)
    assert (result.difference.low, result.pvalue, result.verdict) == (-np.inf, 1, "not yet known")
    assert "unbounded" in result.notes[0]


@pytest.mark.parametrize(("sizes", "least"), [((2000, 2000), 0.035), ((3600, 400), 0.002)])
def test_false_alarms_at_one_look(rng, sizes, least):
    assert least <= misses(*(revenue(rng, (2500, n)) for n in sizes)) <= 0.06


@pytest.mark.parametrize("sizes", [(6000, 6000), (10_800, 1200)])
def test_peeking_seldom_raises_a_false_alarm_and_finds_a_real_effect(rng, sizes):
    def ever_decides(factor):
        monitors = ts.MeanMonitor(), ts.MeanMonitor()
        for _ in range(30):
            monitors[0].update(revenue(rng, sizes[0] // 30))
            monitors[1].update(factor * revenue(rng, sizes[1] // 30))
            if ts.compare(*monitors).verdict != "not yet known":
                return True
        return False

    assert np.mean([ever_decides(1) for _ in range(200)]) <= 0.05
    assert np.mean([ever_decides(8) for _ in range(30)]) >= 0.7


def test_power_and_coverage_of_a_real_effect(rng):
    a, b = rng.lognormal(0, 1.5, (2, 1500, 3000))
    assert misses(a, 1.1 * b, 0.1 * np.exp(1.125)) <= 0.07
    assert misses(a, 1.15 * b) >= 0.95 * np.mean(
        stats.ttest_ind(a, 1.15 * b, axis=1, equal_var=False).pvalue < 0.05
    )


def test_equal_means_with_very_different_tails(rng):
    assert (
        misses(rng.exponential(np.exp(2), (1500, 3000)), rng.lognormal(0, 2, (1500, 3000))) <= 0.05
    )


def test_outliers_absorb_garbage(rng):
    a, b = rng.normal(5, 1, (2, 2000))
    a[:2], b[:1] = 1e12, -1e12
    found = ts.compare(a, b + 1, outliers=3).difference
    assert 0.5 < found.low < 1 < found.high < 1.5


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 1},
        {"sigma": 1, "outliers": 1},
        {"moment": (1.5, 1)},
        {"sigma": 1, "anytime": True, "horizon": 200},
    ],
    ids=str,
)
def test_the_finite_sample_interval_holds_and_half_of_it_does_not(rng, options):
    power, shape = options.get("moment", [2])[0], (70 if options.get("anytime") else 200, 200)
    laws = [
        two_point(rng, (2, *shape), chance, power) * [[[-1]], [[1]]]
        for chance in (0.5, 0.02, 0.006)
    ]
    laws.append([dependent(rng, shape, power) for _ in "ab"])
    rates = []
    for control, treatment in laws[:: 3 if options.get("anytime") else 1]:
        treatment = corrupted(treatment, options.get("outliers", 0))
        looks = (100, 200) if options.get("anytime") else (200,)
        found = [
            [limits(ts.compare(a[:n], b[:n], **options).difference) for n in looks]
            for a, b in zip(control, treatment, strict=True)
        ]
        rates.append(miss_rates(*np.moveaxis(found, 2, 0), shrink=2))
    assert_holds_and_is_sharp(rates)


@pytest.mark.parametrize("n", [10**3, 10**6])
def test_the_finite_sample_width(rng, n):
    found = ts.compare(*rng.normal(size=(2, n)), sigma=1, anytime=True).difference
    assert found.guarantee == "finite-sample"
    assert (found.high - found.low) / 2 <= 1.3 * 3.035 * np.sqrt(2 / n)


def test_monitors_are_compared_anytime_with_their_own_options(rng):
    a, b = rng.exponential(size=(2, 500))
    monitors = (
        ts.MeanMonitor(sigma=1, horizon=500).update(a),
        ts.MeanMonitor(sigma=2, horizon=500).update(b),
    )
    expected = ts.compare(a, b, sigma=(1, 2), anytime=True, horizon=500, alternative="less")
    assert agree(ts.compare(*monitors, alternative="less").difference, expected.difference, 1e-6)


def test_a_one_sided_lift_under_a_bound_is_no_wider(rng):
    a, b = rng.normal(10, 1, 5000), rng.normal(11, 1, 5000)
    assert (
        0.09
        < ts.compare(a, b, sigma=1).lift.low
        < ts.compare(a, b, sigma=1, alternative="greater").lift.low
    )


@pytest.mark.parametrize(
    ("control", "treatment", "options", "message"),
    [
        ([], [1], {}, "control has no values"),
        ([1], [np.nan], {}, "treatment has no values: all 1 are missing"),
        ([1], [1, np.inf], {}, "treatment holds an infinite value"),
        ([1], ts.MeanMonitor(), {}, "both be monitors"),
        (ts.MeanMonitor(outliers=1), ts.MeanMonitor(), {}, "outliers is 1 and 0"),
        ([1], [1], {"sigma": (1, None)}, "same kind of bound"),
        ([1], [1], {"sigma": (1, 2, 3)}, "one for each arm"),
        ([1], [1], {"horizon": 9}, "anytime=True"),
        (np.arange(500), [1], {"sigma": 1}, "contradict sigma"),
    ],
)
def test_bad_input(control, treatment, options, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        ts.compare(control, treatment, **options)
