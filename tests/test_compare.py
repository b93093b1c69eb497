import re

import numpy as np
import pandas as pd
import pytest
from helpers import agree, finite, limits, samples
from hypothesis import given
from hypothesis import strategies as st
from laws import assert_holds_and_is_sharp, corrupted, dependent, miss_rates, two_point
from scipy import signal, stats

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


@pytest.mark.parametrize(("sizes", "least"), [((2000, 2000), 0.035), ((3600, 400), 0.02)])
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


def test_a_small_arm_catches_a_change_either_way(rng):
    a, b = revenue(rng, (600, 9000)), revenue(rng, (600, 1000))
    assert misses(a, 1.8 * b) >= 0.45
    assert misses(a, b / 3) >= 0.5


def test_peeking_waits_for_an_arm_whose_rare_payers_have_not_come(rng):
    def ever_decides(treatment):
        monitors = ts.MeanMonitor(), ts.MeanMonitor()
        for batch in treatment.reshape(20, -1):
            monitors[0].update(20.0 * (rng.random(len(batch)) < 0.05))
            monitors[1].update(batch)
            if ts.compare(*monitors).verdict != "not yet known":
                return True
        return False

    assert np.mean([ever_decides(200.0 * (rng.random(3000) < 0.005)) for _ in range(150)]) <= 0.05
    assert all(ever_decides(np.zeros(3000)) for _ in range(10))


def autoregressive(rng, shape):
    return signal.lfilter([1], [1, -0.9], rng.normal(size=shape)) + 20


@pytest.mark.parametrize("after", [5000, 1300])
def test_before_and_after_allow_for_rows_that_are_alike(rng, after):
    a, b = autoregressive(rng, (400, 5000)), autoregressive(rng, (400, after))
    assert 0.01 <= misses(a, b) <= 0.07
    assert misses(a, b + 1.5) >= 0.85
    result = ts.compare(a[0], b[0])
    assert_consistent(result)
    assert [note.code for note in result.notes] == ["widened"]
    assert result.difference.effective_n < 0.2 * result.difference.n
    assert ts.compare(a[0] + result.difference.low, b[0]).pvalue == pytest.approx(0.05, rel=1e-4)
    told = ts.compare(a[0], b[0], independent=True)
    frame = pd.DataFrame({"y": np.r_[a[0], b[0]], "is_after": np.arange(5000 + after) >= 5000})
    for independent, expected in (None, told), (False, result):
        found = ts.compare_by(frame, "y", arm="is_after", control=False, independent=independent)
        assert agree(found[True].lift, expected.lift)
    assert ts.compare(a[0], b[0], sigma=3).notes[0].code == "assumption-contradicted"


@pytest.mark.parametrize("arrangement", ["drift", "sorted", "categories"])
def test_an_order_that_both_arms_share_costs_little_power(rng, arrangement):
    def arm(n):
        place = np.sort(rng.random((200, n)))
        level = {"drift": 2 + np.sin(40 * place), "categories": 1 + (5 * place // 1) % 3}
        values = rng.exponential(level.get(arrangement, 2), (200, n))
        return np.sort(values) if arrangement == "sorted" else values

    a, b = arm(9000), 1.07 * arm(3000)
    shuffled = rng.permuted(a, axis=1), rng.permuted(b, axis=1)
    assert misses(a, b) >= 0.85 * misses(*shuffled) >= 0.5


def test_arms_with_no_events_or_nothing_else():
    stopped = ts.compare([1] * 900 + [0] * 44_100, [0] * 300)
    assert stopped.lift.low == -1
    assert -0.39 <= stopped.lift.high < -0.2
    started = ts.compare([0] * 200, [1] * 20 + [0] * 180)
    assert 0.5 < started.lift.low < 10
    opposite = ts.compare([0] * 100_000, [1] * 20)
    assert opposite.verdict == "higher"
    assert 0.7 < opposite.difference.low < 0.85


def test_a_lift_from_a_few_close_values():
    lift = ts.compare([0.2, 0.198, 0.201, 0.199, 0.202], [0.4, 0.402, 0.398, 0.401, 0.399]).lift
    assert (lift.low, lift.high) == pytest.approx((0.98, 1.02), abs=0.01)


def test_stated_options_override_the_monitors_even_at_their_usual_values(rng):
    a, b = rng.exponential(size=(2, 500))
    monitors = [ts.MeanMonitor(confidence_level=0.8, alternative="less").update(x) for x in (a, b)]
    assert ts.compare(*monitors).difference.confidence_level == 0.8
    stated = ts.compare(*monitors, confidence_level=0.95, alternative="two-sided")
    assert agree(stated.difference, ts.compare(a, b, anytime=True).difference)


@pytest.mark.parametrize(
    "options", [{}, {"anytime": True}, {"sigma": 2}, {"alternative": "greater"}]
)
def test_a_margin_is_rejected_from_the_lifts_limit_on(rng, options):
    a = rng.normal(10, 1, 2000)
    b = rng.permutation(a)
    plain = ts.compare(a, b, **options)
    at_limit = ts.compare(a, b, margin=plain.lift.low, **options)
    assert at_limit.margin_pvalue == pytest.approx(0.05, rel=0.05)
    guarded = ts.compare(a, b, margin=-0.05, **options)
    assert (guarded.verdict, guarded.margin_verdict) == ("not yet known", "higher")
    assert guarded.margin_pvalue < 0.001
    assert "any fall is under 5%" in repr(guarded)
    assert plain.margin_verdict is None


def test_revenue_per_user_with_a_guardrail(rng, cli, tmp_path):
    users = pd.DataFrame({"user": range(4000), "arm": np.tile(["old", "new"], 2000)})
    orders = pd.DataFrame({"user": rng.integers(0, 4000, 3000), "spend": rng.lognormal(size=3000)})
    frame = users.merge(orders, how="left")
    totals = frame.groupby(["arm", "user"]).spend.sum()
    expected = ts.compare(totals["old"], totals["new"], margin=-0.5, independent=True)
    options = {"unit": "user", "per": "unit", "margin": -0.5, "split": {"old": 1, "new": 1}}
    found = ts.compare_by(frame, "spend", arm="arm", control="old", **options)["new"]
    assert agree(found.lift, expected.lift)
    assert (found.control.n, [note.code for note in found.notes]) == (2000, ["per"])
    frame.to_csv(path := tmp_path / "orders.csv", index=False)
    flags = "--arm arm --control old --unit user --per unit --margin -0.5 --json"
    [printed] = cli("compare", path, "spend", *flags.split()).objects
    assert printed["margin_pvalue"] == pytest.approx(expected.margin_pvalue)
    with pytest.raises(ValueError, match="margin is a lift above -1"):
        ts.compare([1], [1], margin=-3)


def test_each_file_may_be_an_arm(rng, cli, tmp_path):
    a, b = autoregressive(rng, (2, 3000))
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    pd.DataFrame({"ms": a}).to_csv(old, index=False)
    pd.DataFrame({"run": 1, "MS": b + 2}).to_csv(new, index=False, sep=";")
    [found] = cli("compare", old, new, "ms", "--json").objects
    assert (found["arm"], found["verdict"]) == (str(new), "higher")
    assert found["lift"]["low"] == pytest.approx(ts.compare(a, b + 2).lift.low)
    assert "named twice" in cli("compare", old, old, "ms").err
    assert "give --arm and --control" in cli("compare", old, "ms").err
    [found] = cli("compare", old, new, "ms", "--json", "--margin", "0.1").objects
    assert found["margin"] == 0.1


def test_the_table_keeps_the_notes(rng):
    frame = pd.DataFrame({"y": rng.exponential(size=3000), "arm": np.tile(list("abc"), 1000)})
    frame.loc[1, "y"] = 1e6
    with pytest.warns(UserWarning, match="planned split"):
        result = ts.compare_by(frame, "y", arm="arm", control="a", split={"a": 2, "b": 1, "c": 1})
    clipped, plain = result.to_frame("pandas").notes
    assert "clipped" in clipped
    assert plain.startswith("The arms' sizes contradict")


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


@pytest.mark.parametrize(
    ("margin", "words"),
    [
        (0, "not yet known;"),
        (0.2, "not yet known, and any rise is under 20%;"),
        (-0.001, "not yet known, and a fall of 0.1% is still possible;"),
    ],
)
def test_a_margin_is_put_in_neutral_words(rng, margin, words):
    x = rng.lognormal(size=5000)
    assert ts.compare(x, rng.permutation(x), margin=margin).line().startswith(f"treatment: {words}")


@pytest.mark.parametrize(
    ("name", "bound"), [("sigma", (3, 4)), ("moment", (1.5, 4)), ("moment", ((1.5, 4), (1.5, 5)))]
)
def test_bounds_may_be_arrays(rng, name, bound):
    a, b = rng.lognormal(size=(2, 2000))
    expected = ts.compare(a, b, **{name: bound})
    assert ts.compare(a, b, **{name: np.array(bound)}).line() == expected.line()
