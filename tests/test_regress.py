import decimal
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import agree, limits
from scipy import signal

import tailsafe as ts
from tailsafe import learn


@pytest.fixture
def people(rng):
    frame = pd.DataFrame({"age": rng.uniform(20, 70, 2000), "plan": rng.choice(list("abc"), 2000)})
    frame["years"] = rng.uniform(0.5, 2, 2000)
    frame["spend"] = frame.age * (1 + (frame.plan == "b")) * rng.lognormal(0, 1, 2000)
    return frame


def codes(result):
    return [note.code for note in result.notes]


def hc3_errors(X, y):
    inverse = np.linalg.inv(X.T @ X)
    leverages = ((X @ inverse) * X).sum(axis=1)
    pulls = X @ inverse * ((y - X @ inverse @ X.T @ y) / (1 - leverages))[:, None]
    return np.linalg.norm(pulls, axis=0)


def test_normal_data_get_least_squares_and_the_usual_width(rng):
    frame = pd.DataFrame(rng.normal(size=(2000, 3)), columns=list("yab"))
    table = ts.regress(frame, "y ~ a * b").to_frame()
    X = np.c_[np.ones(2000), frame.a, frame.b, frame.a * frame.b]
    assert list(table.term) == ["Intercept", "a", "b", "a:b"]
    assert np.allclose(table.estimate, np.linalg.lstsq(X, frame.y)[0])
    assert np.allclose(table.ordinary, table.estimate)
    usual_widths = 2 * 1.96 * hc3_errors(X, frame.y.to_numpy())
    assert (table.high - table.low).to_numpy() == pytest.approx(usual_widths, rel=0.08)


@pytest.mark.parametrize(("family", "unit"), [("normal", None), ("gamma", None), ("normal", "id")])
def test_a_rare_category_is_covered_on_each_side_without_excess_width(rng, family, unit):
    ids = np.arange(2000) % (500 if unit else 2000)
    is_rare = ids < (20 if unit else 40)
    truth = 1 if family == "normal" else np.log(2)
    found, plain = [], []
    for _ in range(200):
        y = (1 + is_rare) * rng.lognormal(-1.125, 1.5, 2000)[ids]
        frame = pd.DataFrame({"y": y, "rare": 1 * is_rare, "id": ids})
        estimate = ts.regress(frame, "y ~ rare", family=family, unit=unit)["rare"]
        found.append(limits(estimate))
        plain.append(estimate.sample_mean)
    _, low, high = np.transpose(found)
    assert np.mean(low > truth) <= 0.04
    assert np.mean(high < truth) <= 0.06
    assert np.median(high - low) <= 3.5 * np.ptp(np.quantile(plain, [0.025, 0.975]))


@pytest.mark.parametrize("wild", [2e4, 1e12])
def test_the_ordinary_column_is_least_squares(people, wild):
    people.loc[5, "spend"] = wild
    fit = ts.regress(people, "spend ~ age")
    assert 5 in fit.discounted_rows
    assert np.allclose(fit.to_frame().ordinary, np.polyfit(people.age, people.spend, 1)[::-1])


def test_repeating_each_units_row_says_nothing_more(people):
    people["id"] = people.index
    once = ts.regress(people.assign(spend=np.log(people.spend)), "spend ~ age")["age"]
    repeated = pd.concat([people.assign(spend=np.log(people.spend))] * 3)
    fit = ts.regress(repeated, "spend ~ age", unit="id")
    assert fit.units == 2000
    assert fit["age"].high - fit["age"].low == pytest.approx(once.high - once.low, rel=0.05)


def test_it_is_the_estimators_fit(people):
    people.loc[5, "spend"] = 1e9
    people["log_years"] = np.log(people.years)
    options = {"weights": "years", "offset": "log_years"}
    fit = ts.regress(people, "spend ~ age + plan", family="tweedie", **options)
    X = np.c_[people.age, people.plan == "b", people.plan == "c"]
    model = learn.TweedieRegressor(power=1.5, alpha=0)
    model.fit(X, people.spend, people.years, people.log_years)
    assert np.allclose(fit.predict(people), model.predict(X, people.log_years))
    assert fit.discounted_rows[0] == 5
    assert "discounted-share" in codes(fit)
    assert fit["age"].high - fit["age"].low < 0.02
    assert abs(fit["age"].sample_mean - fit["age"].estimate) > 0.005


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_contrasts_and_means_do_not_depend_on_the_coding(people, family):
    people["spend"] = np.sqrt(people.spend)
    fit = ts.regress(people, "spend ~ plan", family=family)
    cells = ts.regress(people, "spend ~ 0 + plan", family=family)
    assert agree(fit["plan[T.b]"], cells.contrast({"plan[b]": 1, "plan[a]": -1}), 1e-5)
    members = people[people.plan == "b"]
    assert agree(fit.mean(members), cells.mean(members), 1e-5)
    assert agree(fit.mean(members), ts.mean(members.spend), 0.02)
    assert np.allclose(
        limits(fit.contrast({"plan[T.b]": -2}))[[0, 2, 1]], -2 * limits(fit["plan[T.b]"])
    )


def test_an_intercept_alone_is_a_mean(people):
    assert agree(ts.regress(people, "spend ~ 1")["Intercept"], ts.mean(people.spend), 0.02)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_every_kind_of_frame(people, convert):
    people.loc[3, "age"] = np.nan
    expected = ts.regress(people, "spend ~ np.log(age) + plan")
    fit = ts.regress(convert(people), "spend ~ np.log(age) + plan")
    assert (fit.n, fit.missing) == (1999, 1)
    assert all(agree(fit[term], expected[term]) for term in expected)
    assert type(fit.to_frame()) is type(convert(people))
    predictions = pickle.loads(pickle.dumps(fit)).predict(convert(people))
    assert list(np.flatnonzero(np.isnan(predictions))) == [3]


def test_a_baseline_with_no_targets_gives_way(people, cli, tmp_path):
    people.loc[people.plan == "a", "spend"] = np.nan
    people["plan"] = people.plan.astype("category")
    assert list(ts.regress(people, "spend ~ plan")) == ["Intercept", "plan[T.c]"]
    people.to_csv(path := tmp_path / "people.csv", index=False)
    assert "relative to 'b'" in cli("fit", path, "spend", "--features", "plan").out


def test_collinear_columns_are_named_and_unbounded(people, cli, tmp_path):
    people["months"] = 12 * people.age
    fit = ts.regress(people, "spend ~ age + months + years")
    [note] = [note for note in fit.notes if note.code == "collinear"]
    assert "'age', 'months'" in note
    assert "years" not in note
    assert fit["age"].high == np.inf
    alone = ts.regress(people, "spend ~ age + years")
    assert agree(fit.contrast({"age": 1, "months": 12}), alone["age"], 0.01)
    people.to_csv(path := tmp_path / "people.csv", index=False)
    assert "collinear" in cli("fit", path, "spend", "--features", "age,months").out


def test_a_few_rows_and_no_events(people):
    people["rare"] = 1 * (people.index < 4)
    people["lone"] = 1 * (people.index == 9)
    fit = ts.regress(people, "spend ~ rare + lone + age")
    assert "A few rows or units carry 'rare'." in fit.notes
    assert fit["lone"].low == -np.inf
    people.loc[people.plan == "c", "spend"] = 0
    fit = ts.regress(people, "spend ~ plan", family="poisson")
    assert "separation" in codes(fit)
    assert fit["plan[T.c]"].high == np.inf
    assert 1 < np.exp(fit["plan[T.b]"].low) < 2 < np.exp(fit["plan[T.b]"].high) < 3


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("spend ~ height", {}, "no column 'height'"),
        ("spend", {}, "the form 'target ~ terms'"),
        ("spend ~ age +* (", {}, "the formula cannot be used"),
        ("spend ~ . - age", {}, "name each, as in"),
        ("spend ~ C(plan, levels=['a', 'b'])", {}, "has 'c', unseen in the fit or left out"),
        ("spend ~ C(plan, Treatment('z'))", {}, "the formula cannot be used"),
        ("plan ~ age", {}, "I(plan == 'c')"),
        ("spend + age ~ years", {}, "one column of numbers"),
        ("spend ~ born", {}, "'born' holds times"),
        ("spend ~ 0 + Intercept", {}, "rename that column"),
        ("spend ~ np.log(age - 30)", {}, "is not finite"),
        ("spend ~ age", {"family": "logistic"}, "from 0 to 1"),
        ("spend ~ age", {"family": "cauchy"}, "family must be"),
        ("spend ~ age", {"weights": "debt"}, "weights must be at least 0"),
        ("spend ~ name", {}, "2,000 different texts"),
    ],
)
def test_refusals(people, formula, options, message):
    people = people.assign(debt=-people.age, name=people.index.astype(str), born=pd.Timestamp(0))
    with pytest.raises(ValueError, match=re.escape(message)):
        ts.regress(people, formula, **options)


def test_an_unseen_category_is_not_priced_as_the_baseline(people):
    fit = ts.regress(people, "spend ~ plan")
    with pytest.raises(ValueError, match="'z'"):
        fit.predict(people.assign(plan="z"))
    with pytest.raises(KeyError, match="no term 'plan'"):
        fit.contrast({"plan": 1})


@pytest.mark.parametrize(
    "terms",
    [
        "bs(age, df=4)",
        "center(age) + poly(years, 2)",
        "exp + I(exp**2) + np.log(age)",
        "`net pay` + np.sqrt(`a.b`) + Q('a.b')",
        "C(plan, contr.sum) + C(code, Treatment(2))",
        "I(born.dt.year) + I(plan == 'b')",
    ],
)
def test_any_term_predicts_new_rows_as_it_did_the_fitted_ones(people, terms):
    people["exp"] = people["net pay"] = people["a.b"] = people.years
    people["code"] = people.index % 3
    people["born"] = pd.date_range("2000-01-01", periods=2000)
    fit = ts.regress(people, f"np.log(spend) ~ {terms}")
    assert fit.predict(people).mean() == pytest.approx(np.log(people.spend).mean())
    assert np.allclose(fit.predict(people[:2]), fit.predict(people)[:2])


@pytest.mark.parametrize(
    "convert",
    [
        lambda column: column.astype(np.int8),
        lambda column: column.astype("Int16"),
        lambda column: column.map(decimal.Decimal),
        lambda column: column.astype(pd.ArrowDtype(pa.int8())),
    ],
)
def test_the_type_of_a_number_changes_nothing(people, convert):
    people["age"] = people.age.astype(int)
    expected = ts.regress(people, "spend ~ age + I(age**2) + plan")
    other = people.assign(
        age=convert(people.age), plan=people.plan.astype(pd.ArrowDtype(pa.string()))
    )
    assert np.allclose(expected.predict(other), expected.predict(people))
    assert agree(ts.regress(other, expected.formula)["I(age ** 2)"], expected["I(age ** 2)"])


def test_new_rows_are_read_with_the_types_of_the_fit(people):
    people["code"] = people.index % 3
    people["flag"] = [None, *(people.index[1:] % 2 == 0)]
    fit = ts.regress(people.astype({"code": "category"}), "spend ~ code + flag")
    expected = ts.regress(people, "spend ~ C(code) + flag").predict(people)
    assert np.allclose(fit.predict(people[:9]), expected[:9], equal_nan=True)


@pytest.mark.parametrize("family", ["normal", "poisson", "logistic"])
def test_a_target_of_zeros_has_no_limits(people, family):
    fit = ts.regress(people.assign(spend=0), "spend ~ age", family=family)
    assert np.isinf(fit.to_frame()[["low", "high"]]).all(axis=None)
    assert ("separation" in codes(fit)) == (family != "normal")


def test_the_command(people, cli, tmp_path):
    people["id"] = [f"u{i // 2}" for i in people.index]
    people.loc[7, "spend"] = 1e9
    people.loc[2, "age"] = np.nan
    people.rename(columns=str.upper).to_csv(path := tmp_path / "people.csv", index=False, sep=";")
    expected = ts.regress(people, "spend ~ age + plan", family="gamma", weights="years", unit="id")
    options = ["--formula", "spend ~ age + plan", "--family", "gamma", "--weights", "years"]
    [found] = cli("fit", path, *options, "--unit", "id", "--json").objects
    assert [term["high"] for term in found["terms"].values()] == pytest.approx(
        list(expected.to_frame().high)
    )
    assert found["discounted"][0]["row"] == 9
    saved, picture = tmp_path / "terms.csv", tmp_path / "terms.svg"
    assert "row 9: weight 0" in cli("fit", path, *options, "--output", saved, "--plot", picture).out
    assert list(pd.read_csv(saved).term) == list(expected)
    assert "plan[T.b]" in picture.read_text()
    assert "--alpha needs --features" in cli("fit", path, *options, "--alpha", 1).err
    assert "--unit needs --formula" in cli("fit", path, "y", "--features", "x", "--unit", "id").err


def wandering_frame(rng, n=4000):
    """The noise has a long-run variance 19 times its own, and every true coefficient is 0."""
    noise = signal.lfilter([np.sqrt(0.19)], [1, -0.9], rng.normal(size=n))
    return pd.DataFrame({"y": noise, "late": np.arange(n) >= n / 2, "x": rng.normal(size=n)})


def test_alike_rows_widen_a_slow_term_and_leave_a_shuffled_one(rng):
    fits = [ts.regress(wandering_frame(rng), "y ~ late + x") for _ in range(150)]
    for term, error in ("late", np.sqrt(19 * 4 / 4000)), ("x", np.sqrt(1 / 4000)):
        _, low, high = np.transpose([limits(fit[term]) for fit in fits])
        assert np.mean((low <= 0) & (high >= 0)) >= 0.9
        assert np.median(high - low) == pytest.approx(3.92 * error, rel=0.2)
    assert codes(fits[0]) == ["widened"]
    assert fits[0]["late"].effective_n < 500 < 3000 < fits[0]["x"].effective_n


def test_independent_and_unit_ignore_the_order(rng, cli, write):
    frame = wandering_frame(rng).assign(id=range(4000))
    shuffled = ts.regress(frame.sample(frac=1, random_state=0), "y ~ x")
    for options in {"independent": True}, {"unit": "id"}:
        assert agree(ts.regress(frame, "y ~ x", **options)["Intercept"], shuffled["Intercept"])
    path = write(frame.to_csv(index=False))
    assert "alike" in cli("fit", path, "--formula", "y ~ x").out
    assert "alike" not in cli("fit", path, "--formula", "y ~ x", "--independent").out
    with pytest.raises(ValueError, match="cannot be used with unit"):
        ts.regress(frame, "y ~ x", unit="id", independent=False)


def test_a_table_sorted_by_a_column_outside_the_formula_keeps_its_intervals(people):
    by_age = people.sort_values("age")
    fit = ts.regress(by_age, "spend ~ plan")
    assert codes(fit) == ["trend"]
    assert agree(
        fit["Intercept"], ts.regress(by_age, "spend ~ plan", independent=True)["Intercept"]
    )
    assert ts.regress(by_age, "spend ~ plan", independent=False)["Intercept"].effective_n < 500


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
def test_a_small_category_gets_limits_on_the_scale_of_its_data(rng, family):
    frame = pd.DataFrame({"y": rng.lognormal(0, 2, 20_000), "rare": np.arange(20_000) < 16})
    found = ts.regress(frame, "y ~ rare", family=family).mean(frame[:1])
    assert found.low < np.exp(2) < found.high < 1000 * found.estimate


def test_an_exposure_given_as_the_offset_is_refused(rng):
    frame = pd.DataFrame({"holders": rng.integers(3, 3000, 64), "x": rng.normal(size=64)})
    frame["claims"] = rng.poisson(frame.holders / 10)
    with pytest.raises(ValueError, match="pass its logarithm"):
        ts.regress(frame, "claims ~ x", family="poisson", offset="holders")
    with pytest.raises(ValueError, match="pass its logarithm"):
        learn.PoissonRegressor().fit(frame[["x"]], frame.claims, offset=frame.holders)


def test_the_logarithm_of_a_vanishing_exposure_is_an_offset_like_any_other(rng):
    frame = pd.DataFrame({"years": rng.uniform(1, 90, 500), "x": rng.normal(size=500)})
    frame.loc[0, "years"] = 1e-300
    frame["claims"] = rng.poisson(frame.years / 10)
    frame["log_years"] = np.log(frame.years)
    fit, without = (
        ts.regress(rows, "claims ~ x", family="poisson", offset="log_years")
        for rows in (frame, frame[1:])
    )
    assert limits(fit["x"]) == pytest.approx(limits(without["x"]), abs=1e-3)
    with pytest.raises(ValueError, match="pass its logarithm"):
        ts.regress(frame, "claims ~ x", family="poisson", offset="years")


def test_the_rounding_of_an_exact_fit_is_no_trend():
    frame = pd.DataFrame({"x": np.linspace(0, 7, 3000)}).eval("y = 0.1 + x / 3")
    assert codes(ts.regress(frame, "y ~ x")) == []


@pytest.mark.parametrize(
    ("term", "value", "message"),
    [
        ("C(district)", 9, "column 'district' has 9, unseen in the fit"),
        ("C(district)", 1.5, "column 'district' has 1.5, unseen in the fit"),
        ("age:C(`district`, Treatment(2))", 9, "column 'district' has 9, unseen in the fit"),
        ("C(district // 2)", 9, "a C(...) term has 4, unseen in the fit"),
    ],
)
def test_an_unseen_number_is_an_unseen_category(people, term, value, message):
    people["district"] = people.index % 4
    fit = ts.regress(people, f"spend ~ {term}")
    assert np.isfinite(fit.predict(people.astype({"district": float}))).all()
    with pytest.raises(ValueError, match=re.escape(message)):
        fit.predict(people.assign(district=value))
