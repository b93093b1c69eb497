import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import samplesize_proportions_2indep_onetail

import tailsafe as ts
from tailsafe.summaries.summary import Summaries


@pytest.fixture
def history(rng):
    return rng.lognormal(0, 1.5, 20_000) * (rng.random(20_000) < 0.2)


@given(st.lists(st.integers(0, 90), min_size=4, max_size=4).filter(any))
def test_counts_summarise_as_their_values_do(counts):
    values = np.array([-2.0, 0, 1, 30])
    found = Summaries.of_counts(values, np.array([counts]), 64)
    expected = Summaries.of(np.repeat(values, counts), 64)
    assert list(found.all_extremes) == list(expected.all_extremes)
    assert found.plain_means() == pytest.approx(expected.plain_means())


def test_light_tails_need_what_the_textbook_says(rng):
    assert ts.plan(rng.normal(10, 2, 50_000), lift=0.01).n == pytest.approx(12_680, rel=0.06)
    converted = np.arange(50_000) % 5 == 0
    expected = 2 * samplesize_proportions_2indep_onetail(0.02, 0.2, 0.8)
    assert ts.plan(converted, lift=0.1).n == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize(
    ("lift", "split", "options"),
    [
        (0.4, None, {}),
        (-0.4, [9, 1], {}),
        (0.3, None, {"tail": "proportional"}),
        (0.0, None, {"margin": -0.3}),
    ],
)
def test_a_plan_has_its_power_in_the_real_test(rng, history, lift, split, options):
    sizes = ts.plan(history, lift=lift, split=split, **options).sizes
    found = []
    for _ in range(400):
        control, treatment = (rng.choice(history, n) for n in sizes.values())
        result = ts.compare(control, (1 + lift) * treatment, **options)
        found.append((result.margin_verdict or result.verdict) != "not yet known")
    assert 0.74 < np.mean(found) < 0.87


def test_n_and_lift_are_inverses(history):
    n = ts.plan(history, lift=0.2, power=0.9).n
    assert ts.plan(history, n=n, power=0.9).lift == pytest.approx(0.2, rel=0.05)
    assert ts.plan(history, n=n, alternative="less").lift < 0


def test_more_arms_more_looks_and_missing_values_need_more_users(rng):
    history = rng.exponential(size=5000)
    plain = ts.plan(history, lift=0.1).n
    assert 1.7 < ts.plan(history, lift=0.1, split=[1, 1, 1]).n / plain < 1.95
    assert 1.5 < ts.plan(history, lift=0.1, anytime=True).n / plain < 2.2
    half_missing = np.r_[history, np.full(5000, np.nan)]
    assert ts.plan(half_missing, lift=0.1).n == pytest.approx(2 * plain, rel=0.03)


def test_a_frame_brings_its_metric(rng, cli, tmp_path):
    before = rng.normal(100, 20, 8000)
    users = pd.DataFrame({"id": np.arange(8000), "before": before})
    users["y"] = before + rng.normal(0, 10, 8000)
    plain = ts.plan(users, "y", lift=0.01).n
    adjusted = ts.plan(users, "y", lift=0.01, covariate="before").n
    assert adjusted / plain == pytest.approx(0.2, rel=0.1)
    halves = pd.concat([users, users]).assign(y=lambda rows: rows.y / 2)
    assert ts.plan(halves, "y", lift=0.01, unit="id", per="unit").n == pytest.approx(
        plain, rel=0.03
    )
    users.to_csv(tmp_path / "u.csv", index=False)
    run = cli("plan", tmp_path / "u.csv", "y", "--lift", 0.01, "--covariate", "before", "--json")
    assert run.objects[0]["n"] == pytest.approx(adjusted, rel=0.03)


def visits(rng, n_users, lift=0.0):
    """Eight rows for each user, who converts at a rate of their own."""
    users = np.repeat(np.arange(n_users), 8)
    chances = rng.beta(2, 38, n_users)[users]
    converted = rng.random(len(users)) < (1 + lift) * chances
    return pd.DataFrame({"user": users, "chance": chances, "y": converted.astype(int)})


@pytest.mark.parametrize("lift", [-0.5, 0.5])
@pytest.mark.parametrize(
    "options", [{"unit": "user"}, {"unit": "user", "per": "unit"}, {"covariate": "chance"}], ids=str
)
def test_a_lift_changes_how_many_convert_whatever_the_options(rng, lift, options):
    def variance(rows):
        if "unit" in options:
            return rows.groupby("user").y.mean().var()
        return rows.y.var() * (1 - rows.y.corr(rows.chance) ** 2)

    history = visits(rng, 20_000)
    variances = variance(history) + variance(visits(rng, 20_000, lift))
    textbook = 2 * 2.8**2 * variances / (lift * history.y.mean()) ** 2
    assert ts.plan(history, "y", lift=lift, **options).n == pytest.approx(textbook, rel=0.1)


def test_units_do_not_hide_a_rate_from_the_command(rng, cli, tmp_path):
    visits(rng, 500).to_csv(tmp_path / "v.csv", index=False)
    run = cli("plan", tmp_path / "v.csv", "y", "--lift", 30, "--unit", "user")
    assert "past 100%" in run.err


def test_a_power_that_false_alarms_reach_needs_no_lift():
    found = ts.plan([0, 1] * 50, n=1000, power=0.1, confidence_level=0.6)
    assert found.lift == pytest.approx(0, abs=1e-6)


def test_one_value_that_carries_the_plan_is_noted(history):
    history[0] = 5000
    assert [note.code for note in ts.plan(history, lift=0.2).notes] == ["shaky-history"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 3, 4, 5, 6], {}, "give lift"),
        ([1, 2, 3, 4, 5, 6], {"lift": 0.1, "n": 100}, "not both"),
        ([1, 2, 3, 4, 5, 6], {"lift": 0}, "lift must be"),
        ([1, 2, 3, 4, 5, 6], {"lift": 0.1, "power": 80}, "power must be"),
        ([1, 2, 3, 4, 5, 6], {"lift": 0.1, "alternative": "less"}, "can never"),
        ([1, 2, 3, 4, 5, 6], {"lift": 1e-9}, "more than"),
        ([1, 2, 3, 4, 5, 6], {"lift": 0.1, "split": [1]}, "split must"),
        ([1, 1, 1, 1, 1, 1], {"lift": 0.1}, "not all equal"),
        ([-1, 1, -1, 1, -1, 1], {"lift": 0.1}, "mean of 0"),
        ([0, 1, 1, 1, 1, 1], {"lift": 0.5}, "past 100%"),
        ([0, 1, 1, 1, 1, 1], {"n": 20}, "too few"),
        ([0, 1, 1, 1, 1, 1], {"n": 5000, "margin": 0.3}, "the most that it can be is 0.2"),
    ],
)
def test_what_cannot_be_planned_says_why(values, options, message):
    with pytest.raises(ValueError, match=message):
        ts.plan(values, **options)


def test_a_large_lift_is_printed_in_full(history):
    assert "a lift of 2,500% with" in repr(ts.plan(history, lift=25))


def test_a_split_may_be_an_array(history):
    expected = ts.plan(history, lift=1, split=[3, 1])
    for split in (np.array([3, 1]), np.float32(0.25)):
        assert ts.plan(history, lift=1, split=split) == expected
