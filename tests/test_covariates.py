import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import limits

import tailsafe as ts


@pytest.fixture
def users(rng):
    n = 6000
    frame = pd.DataFrame(
        {
            "arm": rng.integers(0, 2, n),
            "before": rng.normal(50, 10, n),
            "age": rng.normal(40, 10, n),
            "channel": rng.choice(["web", "app", "phone"], n),
            "orders": 1 + rng.poisson(2, n),
        }
    )
    explained = frame.before + frame.age + 30 * (frame.channel == "app")
    return frame.assign(y=explained + frame.arm + rng.normal(0, 5, n))


def difference(frame, **options):
    return ts.compare_by(frame, "y", arm="arm", control=0, **options)[1].difference


def width(estimate):
    return estimate.high - estimate.low


def test_several_covariates_match_least_squares(users):
    found = difference(users, covariate=["before", "age", "channel"])
    fit = smf.ols("y ~ arm + before + age + channel", users).fit()
    assert [found.low, found.high] == pytest.approx(list(fit.conf_int().loc["arm"]), abs=0.01)


def test_an_adjustment_is_not_reported_as_clipping(users):
    result = ts.compare_by(users, "y", arm="arm", control=0, covariate=["before", "channel"])
    assert [note.code for note in result.notes_on(1)] == ["adjusted"]
    assert "extreme value" not in repr(result[1])


def test_no_more_than_everything_is_lost(rng):
    before = rng.normal(10, 2, 200)
    arm = np.arange(200) % 2
    frame = pd.DataFrame({"arm": arm, "before": before, "y": before * np.where(arm, 0.001, 1)})
    lift = ts.compare_by(frame, "y", arm="arm", control=0, covariate="before")[1].lift
    assert lift.low == -1
    assert lift.high == pytest.approx(-0.999, abs=0.1)


def test_the_command_uses_every_covariate(users, cli, tmp_path):
    users.to_csv(tmp_path / "u.csv", index=False)
    flags = ["--covariate", "before", "--covariate", "channel", "--arm", "arm", "--control", 0]
    [row] = cli("compare", tmp_path / "u.csv", "y", *flags, "--json").objects
    expected = difference(users, covariate=["before", "channel"])
    assert row["difference"]["low"] == pytest.approx(expected.low)


def test_a_repeated_or_constant_covariate_changes_nothing(users):
    more = users.assign(copy=2 * users.before + 1e6, one=1.0, same="x")
    found = difference(more, covariate=["before", "copy", "one", "same"])
    assert limits(found) == pytest.approx(limits(difference(users, covariate="before")), abs=1e-3)


def test_they_narrow_a_ratio(users):
    users = users.assign(y=users.y * users.orders, before=users.before * 1.0)
    plain = difference(users, denominator="orders")
    adjusted = difference(users, denominator="orders", covariate=["before", "age", "channel"])
    assert abs(adjusted.estimate - 1) < width(adjusted)
    assert width(adjusted) < 0.6 * width(plain)


def test_a_big_spender_who_was_big_before_is_explained(rng):
    before = rng.lognormal(3, 1, 20_000)
    arm = np.arange(20_000) % 2
    frame = pd.DataFrame(
        {"before": before, "arm": arm, "y": before + arm + rng.normal(0, 20, 20_000)}
    )
    clean = difference(frame, covariate="before")
    frame.loc[0, ["before", "y"]] = 1e5
    assert limits(difference(frame, covariate="before")) == pytest.approx(limits(clean), abs=0.05)


def test_a_wild_covariate_costs_no_more_than_leaving_it_out(users):
    users.loc[0, "before"] = 1e9
    assert width(difference(users, covariate="before")) < 1.02 * width(difference(users))


def test_too_many_levels_are_refused(users):
    with pytest.raises(ValueError, match="6,000 levels"):
        difference(users.assign(id=users.index.astype(str)), covariate="id")


def test_every_assigned_unit_counts_toward_the_split(rng):
    arm = np.arange(8000) % 2
    buys = rng.random(8000) < np.where(arm, 0.3, 0.1)
    orders = pd.DataFrame({"user": np.arange(8000), "arm": arm, "y": np.where(buys, 5.0, np.nan)})
    options = {"arm": "arm", "control": 0, "unit": "user", "split": {0: 1, 1: 1}}
    for per, words in (("row", "'y' per row"), ("unit", "total of 'y' per 'user'")):
        [note] = [
            n for n in ts.compare_by(orders, "y", per=per, **options).notes if n.code == "per"
        ]
        assert words in note.text


def test_a_proved_pvalue_is_tiny_when_the_limits_are_far_from_0(rng):
    a, b = rng.normal(size=(2, 200_000))
    assert ts.compare(a, b + 1, sigma=1, outliers=200).pvalue < 1e-9


def test_a_whole_float_is_the_same_label(cli, write):
    rows = "".join(f"{label},{i}\n" for i in range(40) for label in ("0.0", "1", "1.0"))
    run = cli("compare", write(f"arm,y\n{rows}"), "y", "--arm", "arm", "--control", "0", "--json")
    assert [row["treatment"]["n"] for row in run.objects] == [80]
