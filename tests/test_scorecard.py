import html

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import limits

import tailsafe as ts
from tailsafe.summaries import observations

METRICS = {
    "revenue": "spend",
    "basket": ts.Metric("spend", denominator="orders", margin=-0.2),
    "adjusted": ts.Metric("spend", covariate=["before", "region"]),
    "typical": ts.Metric("spend", tail="proportional", alternative="greater"),
}
ARMS = {"arm": "page", "control": "old"}
FLAGS = ["--arm", "page", "--control", "old"]


@pytest.fixture
def users(rng):
    n = 9000
    page = rng.choice(["old", "blue", "green"], n)
    region = rng.choice(["north", "south"], n)
    before = rng.lognormal(0, 0.7, n)
    orders = rng.poisson(2, n)
    lift = np.where((page == "green") & (region == "north"), 1.8, 1)
    spend = orders * before * lift * rng.lognormal(0, 0.7, n)
    columns = {"page": page, "region": region, "before": before, "orders": orders, "spend": spend}
    return pd.DataFrame(columns | {"user": np.arange(n)})


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_each_metric_is_compare_by_at_its_share_of_the_error_rate(users, library):
    card = ts.scorecard(library(users), METRICS, **ARMS)
    assert card.n_tests == 8
    assert "family-wise" in repr(card)
    for name, metric in METRICS.items():
        options = {"column": metric} if isinstance(metric, str) else vars(metric)
        alone = ts.compare_by(users, **options, **ARMS, confidence_level=1 - 0.05 / 4)
        for arm in ("blue", "green"):
            assert limits(card[name][arm].lift) == pytest.approx(limits(alone[arm].lift), rel=0.02)
            assert card[name][arm].margin_verdict == alone[arm].margin_verdict


def test_the_family_holds_its_level(rng):
    alarms = []
    for _ in range(150):
        columns = {f"m{i}": rng.lognormal(0, 1, 1200) for i in range(4)}
        keys = {"page": rng.choice(["old", "new"], 1200), "region": rng.integers(0, 2, 1200)}
        card = ts.scorecard(pa.table(columns | keys), list(columns), by="region", **ARMS)
        table = card.to_frame("pandas")
        alarms.append((table[["pvalue", "segments_pvalue"]] < 0.05).any(axis=None))
    assert np.mean(alarms) < 0.08


def test_segments_are_compared_and_so_are_their_lifts(users):
    card = ts.scorecard(users, METRICS, by="region", **ARMS)
    assert card.n_tests == 4 * 2 * 4
    for name in METRICS:
        assert card.segments["north"][name]["green"].verdict == "higher"
        assert card.segments["south"][name]["green"].verdict == "not yet known"
        assert card.segment_pvalues[name]["green"] < 0.05 < card.segment_pvalues[name]["blue"]
    assert "The lift of green differs by region" in repr(card)


def test_units_give_per_row_and_per_unit_metrics_together(users):
    rows = users.loc[users.index.repeat(np.maximum(users.orders, 1))]
    rows = rows.assign(spend=rows.spend / rows.orders)
    metrics = {"per user": ts.Metric("spend", per="unit"), "per order": "spend"}
    card = ts.scorecard(rows, metrics, unit="user", anytime=True, **ARMS)
    green = users[users.page == "green"]
    assert card["per user"]["green"].treatment.sample_mean == pytest.approx(green.spend.mean())
    per_order = green.spend.sum() / green.orders.sum()
    assert card["per order"]["green"].treatment.sample_mean == pytest.approx(per_order)


def test_the_keys_are_read_once(users, monkeypatch):
    calls = []
    factorize = observations.factorize
    monkeypatch.setattr(observations, "factorize", lambda keys: calls.append(1) or factorize(keys))
    ts.scorecard(users, {"a": "spend", "b": "orders", "c": METRICS["basket"]}, **ARMS)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("absent", "no column 'absent'"),
        ("region", "region"),
        ("empty", "no values"),
        ("infinite", "infinite"),
        (ts.Metric("spend", denominator="zero"), "sums to 0"),
        (ts.Metric("spend", per="unit"), "needs unit"),
    ],
)
def test_a_metric_that_fails_is_reported_in_its_row(users, bad, reason):
    frame = users.assign(empty=np.nan, zero=0, infinite=np.inf)
    card = ts.scorecard(frame, {"bad": bad, "revenue": "spend"}, **ARMS)
    assert card["revenue"]["green"].verdict == "higher"
    assert reason in card.failures["bad"]
    assert reason in card.to_frame("pandas").set_index("metric").notes["bad"]
    assert reason in html.unescape(card.to_html())
    with pytest.raises(KeyError, match="could not be computed"):
        card["bad"]


def test_a_fault_that_stops_every_metric_is_raised(users):
    with pytest.raises(ValueError, match="not among the arms"):
        ts.scorecard(users, METRICS, arm="page", control="older")


def test_labels_stay_text_and_every_note_is_carried(users):
    label = "<script>$x_$</script>"
    frame = users.replace({"page": {"green": label}, "region": {"north": label}})
    split = {"old": 5, "blue": 1, label: 1}
    with pytest.warns(UserWarning, match="planned split"):
        card = ts.scorecard(frame, METRICS | {label: "orders"}, by="region", split=split, **ARMS)
    for page in (card.to_html(), card._repr_html_(), card["revenue"].to_html()):
        assert "<script" not in page
        assert "&lt;script&gt;" in page
    assert "planned split" in card.to_html()
    assert "move in proportion" in card.to_html()
    axes = card.plot()
    axes.figure.canvas.draw()
    assert len(axes.get_yticklabels()) == 5 * 2 * 3


def test_the_command_scores_and_reports(users, cli, tmp_path):
    path, report = tmp_path / "users.csv", tmp_path / "report.html"
    users.to_csv(path, index=False)
    entries = [
        "spend,name=revenue",
        "spend,denominator=orders,margin=-0.2,name=basket",
        "spend,covariate=before,covariate=region,name=adjusted",
        "spend,tail=proportional,alternative=greater,name=typical",
    ]
    flags = [word for entry in entries for word in ("--metric", entry)]
    run = cli("compare", path, *flags, *FLAGS, "--by", "region", "--report", report, "--json")
    expected = ts.scorecard(users, METRICS, by="region", **ARMS).to_frame("pandas")
    assert [row["lift_low"] for row in run.objects] == pytest.approx(list(expected.lift_low))
    assert "differs by region" in report.read_text()


def test_the_command_reports_a_bad_column_in_its_row(users, cli, tmp_path):
    users.to_csv(tmp_path / "users.csv", index=False)
    flags = ["--metric", "region", "--metric", "spend", "--metric", "typo", *FLAGS, "--json"]
    rows = {row["metric"]: row for row in cli("compare", tmp_path / "users.csv", *flags).objects}
    assert rows["spend"]["verdict"] == "higher"
    assert "row 2" in rows["region"]["notes"]
    assert "no column 'typo'" in rows["typo"]["notes"]


def test_missing_zero_applies_to_every_metric(cli, write):
    rows = "".join(f"{page},{i},\n{page},,{i}\n" for i in range(30) for page in ("old", "new"))
    flags = ["--metric", "a", "--metric", "b", "--missing", "zero", *FLAGS, "--json"]
    assert [row["n"] for row in cli("compare", write(f"page,a,b\n{rows}"), *flags).objects] == [
        60,
        60,
    ]


def test_segments_that_share_units_are_not_taken_as_independent(rng):
    def pvalue():
        share = rng.beta(2, 2, 500)
        rows = {"user": np.tile(np.arange(500), 2), "y": np.r_[share, 1 - share]}
        keys = {"page": np.tile(["old", "new"], 500), "app": np.repeat([0, 1], 500)}
        card = ts.scorecard(pa.table(rows | keys), ["y"], unit="user", by="app", **ARMS)
        return card.segment_pvalues["y"]["new"] / card.n_tests

    assert np.mean([pvalue() < 0.1 for _ in range(150)]) < 0.12  # Cochran's test gives 24%.


def test_a_comparison_knows_its_arms(users):
    card = ts.scorecard(users, ["spend"], **ARMS)
    for result in (ts.compare_by(users, "spend", **ARMS), card["spend"]):
        assert result["blue"].line().startswith("blue: ")
        assert result["blue"].line("other").startswith("other: ")
        assert repr(result["blue"]).startswith("blue against old: ")


def test_a_plot_says_what_its_numbered_labels_are(rng):
    keys = {"treated": rng.integers(0, 2, 400), "married": rng.integers(0, 2, 400)}
    people = pd.DataFrame({"earn": rng.lognormal(size=400), **keys})
    ax = ts.scorecard(people, ["earn"], arm="treated", control=0, by="married").plot()
    labels = {label.get_text() for label in ax.get_yticklabels()}
    assert labels == {"earn, arm 1", "earn, married=0, arm 1", "earn, married=1, arm 1"}
