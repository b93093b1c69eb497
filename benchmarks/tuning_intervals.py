"""The costs that the constants of means, experiments and detectors trade against each other.

Each function yields names and costs, and draws the same data every time that it is called.
"""

import functools

import numpy as np
import pyarrow as pa
from populations import EXPONENTIAL, LOGNORMAL, NORMAL, Population, pareto, populations
from study_changes import STREAMS, alarm_rows
from study_experiments import excludes, first_alarm
from study_order import ALIKE

import tailsafe as ts

SYMMETRIC = Population(lambda rng, size: rng.standard_t(2, size), 0.0)
RARE_PAYERS = Population(lambda rng, size: 200.0 * (rng.random(size) < 0.005), 1.0)
COMMON_PAYERS = Population(lambda rng, size: 20.0 * (rng.random(size) < 0.05), 1.0)
RARE_AMOUNTS = Population(
    lambda rng, size: rng.exponential(100, size) * (rng.random(size) < 0.01), 1.0
)
RATE = Population(lambda rng, size: rng.random(size) < 0.02, 0.02)
PARETO = pareto(1.5)


@functools.cache
def drawn(law, runs, n, seed=0):
    return law.draw(np.random.default_rng([50, seed]), (runs, n))


@functools.cache
def heavy_laws(folder):
    laws = {"Pareto(1.5)": PARETO}
    if folder:
        laws["claims"] = populations(folder)["freMTPL claims"]
    return laws


def missed(found, truth):
    return np.mean((found.low > truth) | (found.high < truth))


def median_width(found):
    return np.median(found.high - found.low)


def one_mean(folder):
    for name, law in (heavy_laws(folder) | {"t(2)": SYMMETRIC, "a 2% rate": RATE}).items():
        found = ts.mean(drawn(law, 4000, 2000), axis=1)
        yield f"misses, {name}, %", missed(found, law.mean)
        yield f"width, {name}", median_width(found) / (law.mean or 1)

    lognormal = drawn(LOGNORMAL, 4000, 2000)
    for level in (0.8, 0.95):
        errors = ts.mean(lognormal, axis=1, confidence_level=level).estimate / LOGNORMAL.mean - 1
        yield f"bias at level {level}, lognormal, %", abs(errors.mean())
        yield f"RMS error at level {level}, lognormal, %", np.sqrt(np.mean(errors**2))

    few_buyers = ts.mean(drawn(RARE_AMOUNTS, 4000, 400), axis=1)
    yield "too high, about 4 buyers, %", np.mean(few_buyers.low > RARE_AMOUNTS.mean)
    yield "too low, about 4 buyers, %", np.mean(few_buyers.high < RARE_AMOUNTS.mean)
    yield "unbounded, about 4 buyers, %", np.mean(np.isinf(few_buyers.high))

    short = [ts.mean(lognormal[:, :n], axis=1, outliers=3) for n in (40, 100)]
    yield "misses, 3 outliers in 40 or 100, %", np.mean([missed(r, LOGNORMAL.mean) for r in short])
    yield "unbounded, 3 outliers in 40 or 100, %", np.mean([np.isinf(r.high) for r in short])


def monitors(folder):
    laws = heavy_laws(folder) | {"t(2)": SYMMETRIC, "AR(0.9)": ALIKE["AR(0.9)"]}
    for name, law in laws.items():
        paths = [ts.MeanMonitor().path(x, every=100) for x in drawn(law, 300, 10_000)]
        yield f"ever wrong, {name}, %", np.mean([missed(path, law.mean) > 0 for path in paths])
    for name, law, n in (
        ("normal", NORMAL, 200),
        ("normal", NORMAL, 10**6),
        ("Pareto", PARETO, 2000),
    ):
        found = ts.mean(drawn(law, max(10**6 // n, 3), n), axis=1, anytime=True)
        yield f"width times root n, {n:,} {name}", median_width(found) * np.sqrt(n)
    ordered = ts.mean(_sorted_tables(3000)["6 categories"], axis=1, anytime=True)
    yield "widened, 3,000 sorted rows, %", np.mean(ordered.effective_n < 3000)


@functools.cache
def _sorted_tables(n, runs=500):
    rng = np.random.default_rng(51)

    def steps(count):
        categories = np.sort(rng.integers(0, count, (runs, n)))
        return np.take_along_axis(rng.normal(size=(runs, count)), categories, axis=1)

    noise = rng.normal(size=(runs, n))
    covariate = np.sort(rng.normal(size=(runs, n)))
    return {
        "a covariate": np.exp(covariate + noise),
        "a close covariate": np.exp(covariate + noise / 100),
        "6 categories": np.exp(steps(6) + noise),
        "15 categories": np.exp(steps(15) + noise),
    }


def order(_):
    for name in "AR(0.5)", "AR(0.99), lognormal", "M/M/1 at load 0.9", "Runs of about 3":
        law = ALIKE[name]
        found = ts.mean(drawn(law, 2000, 2000), axis=1)
        yield f"misses, {name}, %", missed(found, law.mean)
        yield f"width, {name}", median_width(found)
    yield (
        "misses, 64 rows of AR(0.9), %",
        missed(ts.mean(drawn(ALIKE["AR(0.9)"], 2000, 64), axis=1), 0),
    )
    independent = ts.mean(drawn(LOGNORMAL, 4000, 2000), axis=1)
    yield "widened, independent rows, %", np.mean(independent.effective_n < 2000)
    for key, tables in _sorted_tables(5000).items():
        yield f"widened, sorted by {key}, %", np.mean(ts.mean(tables, axis=1).effective_n < 5000)
    faint = drawn(NORMAL, 1000, 2000) + np.linspace(0, 0.25, 2000)
    unseen = ts.mean(faint, axis=1, independent=False).effective_n == 2000
    yield "faint drifts not seen, %", np.mean(unseen)
    by_value = np.sort(drawn(LOGNORMAL, 100, 120))
    yield "notes, 120 rows sorted by value, %", np.mean([bool(ts.mean(x).notes) for x in by_value])


def two_arms(_):
    for name, small in ("50/50", 5000), ("90/10", 1000):
        control = drawn(LOGNORMAL, 1000, 10_000 - small)
        treatment = drawn(LOGNORMAL, 1000, small, seed=1)
        yield f"A/A alarms, {name}, %", excludes(control, treatment).mean()
        yield f"missed rises, {name}, %", 1 - excludes(control, 1.6 * treatment).mean()
        yield f"missed falls, {name}, %", 1 - excludes(control, 0.6 * treatment).mean()
        light = PARETO.mean * drawn(EXPONENTIAL, 1000, 10_000 - small)
        heavy = drawn(PARETO, 1000, small, seed=1)
        yield f"alarms on unlike tails, {name}, %", excludes(light, heavy).mean()
    few = excludes(drawn(COMMON_PAYERS, 1000, 9000), drawn(RARE_PAYERS, 1000, 300, seed=1))
    yield "alarms on rare payers, %", few.mean()
    stopped = excludes(drawn(RARE_AMOUNTS, 1000, 9000), np.zeros((1000, 1500)))
    yield "missed stops in sales, %", 1 - stopped.mean()


def peeking(_):
    def stops(control, treatment, factor=1.0, split=0.5):
        treated = np.random.default_rng(52).random(10_000) < split
        pairs = zip(drawn(control, 150, 10_000), drawn(treatment, 150, 10_000, 1), strict=True)
        return np.array([first_alarm(np.where(treated, factor * b, a), treated) for a, b in pairs])

    def alarms(*arguments, **options):
        return np.isfinite(stops(*arguments, **options)).mean()

    yield "A/A alarms, 90/10, %", alarms(LOGNORMAL, LOGNORMAL, split=0.1)
    yield "missed halvings, 90/10, %", 1 - alarms(LOGNORMAL, LOGNORMAL, 0.5, split=0.1)
    yield "alarms on unlike tails, %", alarms(EXPONENTIAL, PARETO, 1 / PARETO.mean)
    yield "alarms on rare payers, %", alarms(COMMON_PAYERS, RARE_PAYERS)
    yield "rows to find a doubling", np.median(stops(LOGNORMAL, LOGNORMAL, 2))
    yield "rows to find a stop in sales", np.median(stops(COMMON_PAYERS, COMMON_PAYERS, 0))


def derived(_):
    rng = np.random.default_rng(53)
    errors = {"a price for each user": [], "one wild row": []}
    widths = []
    for _ in range(150):
        orders = np.floor(1 + rng.pareto(1.2, 2000))
        spend = orders * rng.gamma(4, 1 / 4, 2000)
        for name, y in zip(errors, (spend, np.r_[5000, spend[1:]]), strict=True):
            found = ts.mean_by(pa.table({"y": y, "d": orders}), "y", denominator="d")
            errors[name].append(found["estimate"][0].as_py() - 1)
        level = rng.lognormal(3, 1, 2000)
        before, during = level * rng.lognormal(0, 0.5, (2, 2000))
        table = pa.table({"x": before, "y": during, "arm": np.arange(2000) % 2})
        widths.append(
            median_width(
                ts.compare_by(table, "y", arm="arm", control=0, covariate="x")[1].difference
            )
        )
    for name, found in errors.items():
        yield f"a ratio's RMS error, {name}, %", np.sqrt(np.mean(np.square(found)))
    yield "width with a covariate", np.mean(widths)


def proportional(_):
    def lifts(control, treatment):
        pairs = zip(control, treatment, strict=True)
        found = [ts.compare(a, b, tail="proportional", independent=True).lift for a, b in pairs]
        return np.rec.fromrecords([(lift.low, lift.high) for lift in found], names="low,high")

    a, b = drawn(LOGNORMAL, 150, 5000), drawn(LOGNORMAL, 150, 5000, seed=1)
    for n in (150, 5000):
        scaled = lifts(a[:, :n], 1.1 * b[:, :n])
        yield f"misses, {n:,} in each arm, %", missed(scaled, 0.1)
        yield f"width, {n:,} in each arm", median_width(scaled)
    top = np.exp(2 * 2.326)  # The largest 1% hold 37.2% of this law's total.
    in_the_top = lifts(a, np.where(b > top, 3 * b, b))
    yield "misses, the top 1% trebled, %", missed(in_the_top, 2 * 0.372)
    whole_a, whole_b = np.ceil(a / 4), np.ceil(b / 4)
    rounded = lifts(whole_a, whole_b)
    yield "misses, whole numbers, %", missed(rounded, 0)
    yield "width, whole numbers", median_width(rounded)


def changes(_):
    for name in "Lognormal(0, 1.5)", "AR(0.9), mean 1", "M/M/1 at load 0.8", "Bursts of 50 rows":
        rng = np.random.default_rng(54)
        early = [bool(alarm_rows(STREAMS[name](rng, 5000))) for _ in range(100)]
        yield f"early false alarms, {name}, %", np.mean(early)
        delays = []
        for _ in range(15):
            values = STREAMS[name](rng, 150_000)
            values[50_000:] *= 2
            late = [row - 50_000 for row in alarm_rows(values) if row > 50_000]
            delays.append(min(late, default=100_000))
        yield f"mean delay in thousands, {name}", np.mean(delays) / 1000
