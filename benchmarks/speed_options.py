"""Timings of the options that change what a mean, a comparison or a formula computes."""

import functools

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
import tea_tasting as tt
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW
from timing import race

import tailsafe as ts

rng = np.random.default_rng(8)


def _orders(n):
    """Five rows for each user, on average."""
    user = rng.integers(0, n // 5, n)
    columns = {
        "spend": rng.lognormal(0, 1.5, n).clip(max=5000),
        "items": 1.0 + rng.poisson(2, n),
        "weight": rng.uniform(0.5, 2, n),
        "before": rng.lognormal(size=n),
        "age": rng.uniform(20, 70, n),
        "region": rng.integers(0, 12, n),
        "user": user,
        "arm": user % 2,
    }
    return pd.DataFrame(columns)


def _ratios_by_hand(frame):
    groups = frame.groupby("region")
    ratios = groups.spend.transform("sum") / groups["items"].transform("sum")
    return (frame.spend - ratios * frame["items"]).groupby(frame.region).sem()


def _mean_cases(frame):
    x = frame.spend.to_numpy()
    weights = frame.weight.to_numpy()
    yield (
        "`mean`, `weights`",
        lambda: ts.mean(x, weights=weights),
        "statsmodels `DescrStatsW`",
        lambda: DescrStatsW(x, weights).tconfint_mean(),
    )
    yield (
        "`mean`, a range",
        lambda: ts.mean(x, minimum=0, maximum=5000),
        "SciPy t-interval",
        lambda: stats.ttest_1samp(x, 0).confidence_interval(),
    )
    yield (
        "`mean_by`, `denominator`",
        lambda: ts.mean_by(frame, "spend", by="region", denominator="items"),
        "pandas by hand",
        lambda: _ratios_by_hand(frame),
    )
    yield (
        '`mean_by`, `per="unit"`',
        lambda: ts.mean_by(frame, "spend", by="arm", unit="user", per="unit"),
        "pandas by hand",
        lambda: frame.groupby(["arm", "user"]).spend.sum().groupby("arm").agg(["mean", "sem"]),
    )


def _experiment_cases(frame):
    a, b = (arm.to_numpy() for _, arm in frame.groupby("arm").spend)
    variants = {
        "`margin`": {"margin": -0.03},
        "`anytime`": {"anytime": True},
        "a range": {"minimum": 0, "maximum": 5000},
        '`tail="proportional"`': {"tail": "proportional"},
    }
    for name, options in variants.items():
        yield (
            f"`compare`, {name}",
            functools.partial(ts.compare, a, b, **options),
            "`ttest_ind`",
            lambda: stats.ttest_ind(a, b, equal_var=False),
        )

    compare_by = functools.partial(ts.compare_by, frame, "spend", arm="arm", control=0)
    per_row = tt.Experiment(variant="arm", spend=tt.RatioOfMeans("sum", "count"))

    def by_user():
        return frame.groupby(["arm", "user"]).spend.agg(["sum", "count"]).reset_index()

    yield (
        "`compare_by`, `unit`",
        lambda: compare_by(unit="user"),
        "pandas, then tea-tasting",
        lambda: per_row.analyze(by_user()),
    )
    yield (
        "`compare_by`, 3 covariates",
        lambda: compare_by(covariate=["before", "age", "items"]),
        "statsmodels, HC3",
        lambda: smf.ols("spend ~ arm + before + age + items", frame).fit(cov_type="HC3"),
    )
    metrics = {"spend": "spend", "items": "items"}
    experiment = tt.Experiment({name: tt.Mean(name) for name in metrics}, variant="arm")
    yield (
        "`scorecard` in 12 segments, as HTML",
        lambda: ts.scorecard(frame, metrics, arm="arm", control=0, by="region").to_html(),
        "tea-tasting on each, as HTML",
        lambda: [experiment.analyze(part).to_html() for _, part in frame.groupby("region")],
    )


def _formula_cases(frame):
    formula = "spend ~ age + C(region)"
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": frame.user}}
    yield (
        "`regress`, `unit`",
        lambda: ts.regress(frame, formula, unit="user"),
        "statsmodels, clustered",
        lambda: smf.ols(formula, frame).fit(**clustered).conf_int(),
    )
    family = sm.families.Tweedie(var_power=1.5)
    yield (
        "`regress`, Tweedie with `weights`",
        lambda: ts.regress(frame, formula, family="tweedie", weights="weight"),
        "statsmodels, HC3",
        lambda: smf.glm(formula, frame, family=family, var_weights=frame.weight).fit(
            cov_type="HC3"
        ),
    )


def _cases():
    for n in (3000, 1_500_000):
        frame = _orders(n)
        for cases in _mean_cases, _experiment_cases, _formula_cases:
            for name, *race_of_two in cases(frame):
                yield f"{name}, {n:,} rows", *race_of_two


def options():
    race("Options", _cases())
