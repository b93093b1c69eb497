"""Timings of means, monitors, segments and A/B tests."""

import numpy as np
import pandas as pd
import polars as pl
import river.drift
import river.stats
import tea_tasting as tt
import ville
from scipy import stats
from timing import race

import tailsafe as ts

rng = np.random.default_rng(7)


def t_interval(x, **options):
    return stats.ttest_1samp(x, 0, **options).confidence_interval()


def shuffled_groups(x, k):
    return np.median([g.mean() for g in np.array_split(rng.permutation(x), k)])


def one_by_one(monitor, values):
    update = monitor.update
    for value in values:
        update(value)


def _mean_cases():
    x = rng.lognormal(0, 2, 20_000_000)
    gappy = np.where(rng.random(len(x)) < 0.1, np.nan, x)
    forms = {
        "2e7": x,
        "2e7 sorted": np.sort(x),
        "2e7 in 13 sorted runs": np.concatenate([np.sort(part) for part in np.array_split(x, 13)]),
        "2e7 float32": x.astype(np.float32),
        "2e7 int64": x.astype(np.int64),
        "2e7 with 10% NaN": gappy,
        "1e7 strided": x[::2],
        "2e7 pandas": pd.Series(x),
        "3e5": x[:300_000],
        "list of 1e6": x[: 10**6].tolist(),
    }
    for name, data in forms.items():
        plain = data if isinstance(data, list) else np.asarray(data)
        yield (
            f"`mean`, {name}",
            lambda d=data: ts.mean(d),
            "`numpy.mean`",
            lambda d=plain: np.mean(d),
        )
    column = pl.Series(x)
    yield "`mean`, 2e7 Polars", lambda: ts.mean(column), "`numpy.mean`", x.mean
    yield "`mean`, 2e7, `sigma`", lambda: ts.mean(x, sigma=60), "`numpy.mean`", x.mean
    for name, data in ("2e7", x), ("100", x[:100]):
        yield (
            f"`mean`, {name}",
            lambda d=data: ts.mean(d),
            "SciPy t-interval",
            lambda d=data: t_interval(d),
        )
    for shape, order in ((1_500_000, 12), "C"), ((1_500_000, 12), "F"), ((300, 30_000), "C"):
        table = np.asarray(x[: np.prod(shape)].reshape(shape), order=order)
        name = f"`mean`, axis 0 of {shape[0]:,} x {shape[1]:,}, order {order}"
        yield (
            name,
            lambda t=table: ts.mean(t, axis=0),
            "SciPy t-interval",
            lambda t=table: t_interval(t, axis=0),
        )
    for k in (3, 7, 24, 101):
        yield (
            f"`median_of_means`, 2e7, {k} groups",
            lambda k=k: ts.median_of_means(x, n_groups=k),
            "`numpy.mean`",
            x.mean,
        )
    small = x[:500]
    yield (
        "`median_of_means`, 500",
        lambda: ts.median_of_means(small),
        "NumPy by hand",
        lambda: shuffled_groups(small, 7),
    )
    yield (
        "`samples_needed`",
        lambda: ts.samples_needed(0.01, sigma=2),
        "SciPy t-interval of 500",
        lambda: t_interval(small),
    )
    part = x[: 10**6]
    yield (
        "`diagnose`, 1e6",
        lambda: ts.diagnose(part),
        "`scipy.stats.describe`",
        lambda: stats.describe(part),
    )
    yield (
        "`backtest`, 1e6",
        lambda: ts.backtest(part),
        "1,000 t-intervals",
        lambda: [t_interval(rng.choice(part, 2000)) for _ in range(1000)],
    )


def means():
    race("Means", _mean_cases())


def _stream_cases():
    x = rng.lognormal(0, 2, 20_000_000)
    floats, part, labels = x[:200_000].tolist(), x[: 10**6], rng.integers(0, 50, 10**6)
    few, many = ts.MeanMonitor().update(x[:1000]), ts.MeanMonitor().update(x)
    yield "`update`, 2e7", lambda: ts.MeanMonitor().update(x), "`numpy.mean`", x.mean
    yield (
        "`update`, 2e5 single floats",
        lambda: one_by_one(ts.MeanMonitor(), floats),
        "river `Var`",
        lambda: one_by_one(river.stats.Var(), floats),
    )
    yield "`result` after 2e7", many.result, "itself after 1,000", few.result
    peer = "ville `AsymptoticCS`", lambda: ville.AsymptoticCS().fit(part).interval()
    yield "`update` and `result`, 1e6", lambda: ts.MeanMonitor().update(part).result(), *peer
    yield "`path`, 1e6", lambda: ts.MeanMonitor().path(part), *peer
    yield (
        "`path`, 1e6, `sigma`, `every=1000`",
        lambda: ts.MeanMonitor(sigma=60).path(part, every=1000),
        *peer,
    )
    yield (
        "`SegmentMonitor`, 1e6 in 50",
        lambda: ts.SegmentMonitor().update(part, labels).result(),
        "pandas `groupby`",
        lambda: pd.Series(part).groupby(labels).agg(["mean", "sem"]),
    )
    for size, data in ("1e6", part), ("2e7", x):
        yield (
            f"sequential median `path`, {size}, `every=1`",
            lambda d=data: ts.SequentialMedianOfMeans(sigma=60).path(d, every=1),
            "`numpy.cumsum`",
            data.cumsum,
        )


def streams():
    race("Streams", _stream_cases())


def _change_cases():
    for name, n in ("2e6", 2_000_000), ("2e5", 200_000), ("5,000", 5000):
        x = rng.lognormal(0, 1.5, n)
        x[n // 2 :] *= 2
        listed = x.tolist()
        yield (
            f"`ChangeDetector`, {name} with one change",
            lambda x=x: ts.ChangeDetector().update(x).changes,
            "river's ADWIN",
            lambda listed=listed: one_by_one(river.drift.ADWIN(), listed),
        )
    listed = rng.lognormal(0, 1.5, 200_000).tolist()
    yield (
        "`ChangeDetector`, 2e5 one by one",
        lambda: one_by_one(ts.ChangeDetector(), listed),
        "river's ADWIN",
        lambda: one_by_one(river.drift.ADWIN(), listed),
    )


def detectors():
    race("Change detection", _change_cases())


def _frame_cases():
    n = 10_000_000
    x = rng.lognormal(0, 2, n)
    for groups, kind in (1000, "integer"), (1000, "text"), (10**6, "integer"):
        keys = rng.integers(0, groups, n)
        frame = pd.DataFrame(
            {
                "x": x,
                "key": keys
                if kind == "integer"
                else np.array([f"store {i}" for i in range(groups)])[keys],
            }
        )
        yield (
            f"`mean_by`, 1e7 rows, {groups:,} {kind} keys",
            lambda f=frame: ts.mean_by(f, "x", by="key"),
            "pandas `groupby`",
            lambda f=frame: f.groupby("key").x.agg(["mean", "sem"]),
        )
    small = frame[:2000].assign(key=lambda f: f.key % 5)
    yield (
        "`mean_by`, 2,000 rows",
        lambda: ts.mean_by(small, "x", by="key"),
        "pandas `groupby`",
        lambda: small.groupby("key").x.agg(["mean", "sem"]),
    )
    for size, (a, b) in ("1e7", (x, x[::-1].copy())), ("500", (x[:500], x[500:1000])):
        yield (
            f"`compare`, {size} in each arm",
            lambda a=a, b=b: ts.compare(a, b),
            "`ttest_ind`",
            lambda a=a, b=b: stats.ttest_ind(a, b, equal_var=False),
        )
    columns = {
        "x": x,
        "arm": rng.integers(0, 2, n),
        "before": rng.random(n) + x / 9,
        "orders": 1.0 + rng.poisson(2, n),
    }
    metrics = {
        "": ({}, tt.Mean("x")),
        ", covariate": ({"covariate": "before"}, tt.Mean("x", "before")),
        ", ratio": ({"denominator": "orders"}, tt.RatioOfMeans("x", "orders")),
    }
    frames = {"pandas": pd.DataFrame(columns), "Polars": pl.DataFrame(columns)}
    for library, whole in frames.items():
        for size, frame in ("1e7", whole), ("2e4", whole[:20_000]):
            for name, (options, metric) in metrics.items():
                yield (
                    f"`compare_by`, {size} {library}{name}",
                    lambda f=frame, o=options: ts.compare_by(f, "x", arm="arm", control=0, **o),
                    "tea-tasting",
                    lambda f=frame, m=metric: tt.Experiment(variant="arm", x=m).analyze(f),
                )


def frames():
    race("Segments and A/B tests", _frame_cases())


def _scorecard_cases():
    n = 10_000_000
    columns = {f"m{i}": rng.lognormal(0, 1.5, n) * (rng.random(n) < 0.3) for i in range(7)}
    columns |= {f"m{i}": rng.poisson(2, n) for i in range(7, 10)}
    plain = {name: (name, tt.Mean(name)) for name in columns}
    mixed = plain | {
        "m0": (ts.Metric("m0", covariate="before"), tt.Mean("m0", "before")),
        "m1": (ts.Metric("m1", denominator="m8"), tt.RatioOfMeans("m1", "m8")),
        "m2": (ts.Metric("m2", denominator="m8"), tt.RatioOfMeans("m2", "m8")),
    }
    columns["before"] = columns["m0"] + rng.lognormal(size=n)
    polars = pl.DataFrame(columns | {"arm": rng.choice(["control", "treatment"], n)})
    for library, whole in ("pandas", polars.to_pandas()), ("Polars", polars):
        for size, frame in ("1e7", whole), ("2e4", whole[:20_000]):
            for kind, metrics in ("10 means", plain), ("7 means, 2 ratios, a covariate", mixed):
                ours = {name: pair[0] for name, pair in metrics.items()}
                theirs = tt.Experiment({name: p[1] for name, p in metrics.items()}, variant="arm")
                yield (
                    f"`scorecard`, {size} {library}, {kind}",
                    lambda f=frame, m=ours: ts.scorecard(f, m, arm="arm", control="control"),
                    "tea-tasting",
                    lambda f=frame, experiment=theirs: experiment.analyze(f),
                )
    history = polars[:1_000_000]
    for name, anytime in ("", False), (", `anytime`", True):
        yield (
            f"`plan`, 1e6{name}",
            lambda anytime=anytime: ts.plan(history, "m0", lift=0.05, anytime=anytime),
            "tea-tasting's formula",
            lambda: tt.Mean("m0", rel_effect_size=0.05).solve_power(history, "n_obs"),
        )


def scorecards():
    race("Scorecards and plans", _scorecard_cases())
