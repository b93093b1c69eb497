"""Proportional tails, covariates, units under peeking, segments and plans."""

import numpy as np
import pyarrow as pa
import tea_tasting as tt
from populations import populations
from scipy import stats
from study_means import share
from tables import show

import tailsafe as ts

ARM_SIZE = 10_000


def _skewed(folder):
    return {name: law for name, law in populations(folder).items() if name != "normal"}


def _covers(lift, truth):
    return lift.low <= truth <= lift.high


def _capped_lift(control, treatment):
    """The usual remedy: cap both arms at their joint 99th percentile."""
    cap = np.quantile(np.r_[control, treatment], 0.99)
    arms = np.minimum(control, cap), np.minimum(treatment, cap)
    if cap == 0:
        return stats.norm.interval(0.95, 0, 1e-9)
    error = np.hypot(*(stats.sem(arm) / arm.mean() for arm in arms))
    return np.expm1(stats.norm.interval(0.95, np.log(arms[1].mean() / arms[0].mean()), error))


def _proportional_rows(folder):
    for name, law in _skewed(folder).items():
        rng = np.random.default_rng(31)
        history = law.draw(rng, 1_000_000)
        needed = [ts.plan(history, lift=0.05, tail=tail).n for tail in ("free", "proportional")]
        top = np.quantile(history, 0.99)
        top_factor = 1 + 0.1 * history.sum() / history[history > top].sum()
        found = []
        for _ in range(1000):
            a, b = law.draw(rng, (2, ARM_SIZE))
            converting = [x * (rng.random(ARM_SIZE) < rate) for x, rate in ((a, 0.5), (b, 0.55))]
            in_the_top = np.where(b > top, top_factor * b, b)
            low, high = _capped_lift(a, 1.1 * b)
            top_lift = ts.compare(a, in_the_top, tail="proportional").lift
            found.append(
                (
                    ts.compare(a, b, tail="proportional").pvalue < 0.05,
                    _covers(ts.compare(a, 1.1 * b, tail="proportional").lift, 0.1),
                    _covers(ts.compare(*converting, tail="proportional").lift, 0.1),
                    low <= 0.1 <= high,
                    _covers(top_lift, 0.1),
                    top_lift.low > 0,
                    ts.compare(a, in_the_top).lift.low > 0,
                )
            )
        alarms, scaling, conversion, capped, covered, *powers = map(share, np.transpose(found))
        yield (
            name,
            f"{needed[1] / needed[0]:.2g}",
            alarms,
            f"{scaling} / {conversion}",
            capped,
            covered,
            " / ".join(powers),
        )


def proportional(folder):
    header = [
        "Population",
        "Users needed, over the plain test's",
        "A/A",
        "Coverage: scaling / conversion",
        "A 99% cap's, for scaling",
        "Top 1% only: coverage",
        "Top 1% only: power / the plain test's",
    ]
    show('`tail="proportional"`, with lifts of 10%', header, _proportional_rows(folder))


def _covariate_cases(rng, n):
    level = rng.lognormal(3, 1, n)
    noise = rng.normal(0, 20, n)
    yield "Lognormal level, normal noise", level, level + noise
    yield (
        "The same, with one user at 1e5 in both",
        np.r_[1e5, level[1:]],
        np.r_[1e5, level[1:]] + noise,
    )
    yield "One user at 1e5 before only", np.r_[1e5, level[1:]], level + noise
    yield "One user at 1e5 during only", level, np.r_[1e5, level[1:]] + noise
    yield "Lognormal noise in both", *(level * rng.lognormal(0, 1, (2, n)))
    yield "5% buy in each period", *(level * (rng.random((2, n)) < 0.05))


def covariates(_):
    rng, n = np.random.default_rng(32), 2 * ARM_SIZE
    found = {}
    for _ in range(300):
        arm = rng.integers(0, 2, n)
        for name, before, during in _covariate_cases(rng, n):
            table = pa.table({"x": before, "y": during + arm, "arm": arm})
            ours = ts.compare_by(table, "y", arm="arm", control=0, covariate="x")[1].difference
            theirs = tt.Experiment(variant="arm", y=tt.Mean("y", "x")).analyze(table)["y"]
            width = theirs.effect_size_ci_upper - theirs.effect_size_ci_lower
            found.setdefault(name, []).append(((ours.high - ours.low) / width, _covers(ours, 1)))
    rows = []
    for name, runs in found.items():
        ratios, covered = np.transpose(runs)
        rows.append((name, f"{np.median(ratios):.2f}", f"{ratios.max():.2f}", share(covered)))
    show("CUPED", ["Data", "Width over tea-tasting's: median", "Largest", "Coverage"], rows)


def _daily_alarms(rng, law, n_days, n_users=4000):
    """Users arrive evenly, and then order at rates of their own. Both metrics, at any look."""
    joined = np.sort(rng.uniform(0, n_days, n_users))
    counts = rng.poisson(rng.lognormal(0, 1, n_users) * 3 * (1 - joined / n_days))
    user = np.r_[np.arange(n_users), np.repeat(np.arange(n_users), counts)]
    day = np.r_[joined, rng.uniform(joined[user[n_users:]], n_days)]
    spend = np.r_[np.full(n_users, np.nan), law.draw(rng, counts.sum())]
    arm = rng.integers(0, 2, n_users)[user]
    order = np.argsort(day)
    table = pa.table({"user": user, "arm": arm, "spend": spend}).take(order)
    metrics = {"row": "spend", "unit": ts.Metric("spend", per="unit")}
    least = dict.fromkeys(metrics, 1.0)
    for stop in np.searchsorted(day[order], np.arange(1, n_days + 1)):
        if stop >= 50:
            card = ts.scorecard(
                table[:stop], metrics, arm="arm", control=0, unit="user", anytime=True
            )
            for name in card:
                least[name] = min(least[name], card[name][1].pvalue)
    return [pvalue < 2 * 0.05 for pvalue in least.values()]  # Undoes the correction for two.


def growing_units(_):
    def rows():
        for name, law in populations(None).items():
            rng = np.random.default_rng(33)
            cells = []
            for n_days, runs in ((30, 300), (180, 100)):
                alarms = np.transpose([_daily_alarms(rng, law, n_days) for _ in range(runs)])
                cells.append(" / ".join(map(share, alarms)))
            yield name, *cells

    header = ["Order values", "30 daily looks: per row / per unit", "180 daily looks"]
    show("A/A false alarms with `unit` and `anytime`, as totals grow", header, rows())


def segments(folder):
    def pvalue(rng, law, lifts):
        n = 2 * ARM_SIZE
        arm, segment = rng.integers(0, 2, n), rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])
        values = law.draw(rng, n) * (1 + segment) * (1 + arm * np.take(lifts, segment))
        table = pa.table({"y": values, "arm": arm, "segment": segment})
        card = ts.scorecard(table, ["y"], arm="arm", control=0, by="segment")
        return card.segment_pvalues.get("y", {}).get(1, np.inf) / card.n_tests

    def rows():
        for name, law in populations(folder).items():
            rng = np.random.default_rng(34)
            cases = ([0.2] * 4, [0.0, 0.5, 0.5, 0.5])
            yield name, *(share([pvalue(rng, law, c) < 0.05 for _ in range(400)]) for c in cases)

    header = ["Population", "20% in all four", "0 in the largest, 50% in the others"]
    show("How often the segments' lifts are found to differ, at 5%", header, rows())


def _achieved(rng, law, sizes, lift, **options):
    n_looks = 10 if options.get("anytime") else 1
    found = []
    for _ in range(500):
        control, treatment = (law.draw(rng, size) for size in sizes)
        treatment *= 1 + lift
        looks = (
            ts.compare(
                control[: len(control) * look // n_looks],
                treatment[: len(treatment) * look // n_looks],
                independent=True,
                **options,
            )
            for look in range(1, n_looks + 1)
        )
        found.append(any(result.verdict == "higher" for result in looks))
    return share(found)


def plans(folder):
    designs = {
        "50/50": ({}, None),
        "90/10": ({}, [9, 1]),
        "`anytime`": ({"anytime": True}, None),
        "`proportional`": ({"tail": "proportional"}, None),
    }

    def rows():
        for name, law in list(populations(folder).items())[3:]:
            rng = np.random.default_rng(35)
            history = law.draw(rng, 2_000_000)
            lift = float(f"{ts.plan(history, n=20_000).lift:.1g}")
            cells = []
            for options, split in designs.values():
                sizes = ts.plan(history, lift=lift, split=split, **options).sizes.values()
                cells.append(_achieved(rng, law, sizes, lift, **options))
            table = pa.table({"y": history})
            metric = tt.Mean("y", rel_effect_size=lift)
            n = metric.solve_power(table, "n_obs")[0].n_obs
            yield name, f"{lift:.0%}", *cells, _achieved(rng, law, (n // 2, n // 2), lift)

    header = ["Population", "Lift", *designs, "At tea-tasting's size, 50/50"]
    show("The power that plans for 80% achieve", header, rows())
