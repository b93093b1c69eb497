"""Coverage where neighbouring rows are alike, and the cost where they are not."""

from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from populations import EXAMPLE_FILE, Population, populations
from scipy import signal, stats
from study_means import covers, share
from tables import show

import tailsafe as ts

# File and column of each table, which is tried as it is shipped and sorted by each of its columns.
TABLES = {
    "Injury claims": ("ausautoBI8999.csv.gz", "AggClaim"),
    "Motorcycles": ("swmotorcycle.csv.gz", "ClaimAmount"),
    "Swedish tariff": ("swautoins.csv.gz", "Payment"),
    "Hillstrom": ("hillstrom.csv.gz", "spend"),
    "Cookie Cats": ("cookie_cats.csv.gz", "sum_gamerounds"),
    "freMTPL claims": ("freMTPL2sev.csv", "ClaimAmount"),
    "Danish fires": ("danishmulti.csv.gz", "Building"),
}
SERIES = {
    "Travel times": ("nab_TravelTime_387.csv.gz", "value"),
    "Network bytes": ("nab_ec2_network_in_257a54.csv.gz", "value"),
    "Server latency": ("nab_ec2_request_latency_system_failure.csv.gz", "value"),
    "Request counts": ("nab_elb_request_count_8c0756.csv.gz", "value"),
    "Prompt tokens": ("azure_llm_conv.csv.gz", "ContextTokens"),
    "Generated tokens": ("azure_llm_conv.csv.gz", "GeneratedTokens"),
    "Seattle latency": ("seattle_rtt.csv.gz", "rtt"),
    "Bicycle hires": ("bike_hour.csv.gz", "cnt"),
    "RAND, several years for each person": ("randhie.csv.gz", "meddol"),
}
_SETTLING = 5000  # Customers that a queue serves before it is looked at.


def autoregressive(correlation, lognormal=False):
    def draw(rng, size):
        shocks = rng.normal(size=size) * np.sqrt(1 - correlation**2)
        shocks[:, 0] = rng.normal(size=size[0])
        x = signal.lfilter([1], [1, -correlation], shocks, axis=1)
        return np.exp(x) if lognormal else x

    return Population(draw, np.exp(0.5) if lognormal else 0.0)


def queue(load, lognormal=False):
    """Waits, with service times of mean 1: exponential, or lognormal with sigma 1."""

    def draw(rng, size):
        shape = (size[0], size[1] + _SETTLING)
        service = rng.lognormal(-0.5, 1, shape) if lognormal else rng.exponential(1, shape)
        walk = np.cumsum(service - rng.exponential(1 / load, shape), axis=1)
        return (walk - np.minimum.accumulate(walk, axis=1).clip(max=0))[:, _SETTLING:]

    second_moment = np.e if lognormal else 2
    return Population(draw, load * second_moment / (2 * (1 - load)))


def runs(mean_length):
    def draw(rng, size):
        run = np.cumsum(rng.random(size) < 1 / mean_length, axis=1)
        return np.take_along_axis(rng.lognormal(0, 1, size), run, axis=1)

    return Population(draw, np.exp(0.5))


def bursts(rng, size):
    """One stretch of 50 rows in 50 is ten times as large."""
    is_burst = rng.random((size[0], size[1] // 50)) < 0.02
    return rng.lognormal(0, 0.5, size) * np.where(is_burst, 10, 1).repeat(50, axis=1)


def faint(rng, size):
    """The alike part has 4% of the variance, and makes the mean's 2.5 times as large."""
    return 0.2 * autoregressive(0.95).draw(rng, size) + rng.normal(size=size)


ALIKE = {
    **{f"AR({c})": autoregressive(c) for c in (0.5, 0.9, 0.99)},
    **{f"AR({c}), lognormal": autoregressive(c, lognormal=True) for c in (0.5, 0.9, 0.99)},
    **{f"M/M/1 at load {load}": queue(load) for load in (0.5, 0.7, 0.9)},
    **{f"M/G/1 at load {load}": queue(load, lognormal=True) for load in (0.5, 0.7, 0.9)},
    **{f"Runs of about {length}": runs(length) for length in (3, 20)},
    "A faint AR(0.95) under noise": Population(faint, 0.0),
    "Rare bursts": Population(bursts, np.exp(0.125) * 1.18),
}


def newey_west_fit(model):
    lags = int(4 * (model.nobs / 100) ** (2 / 9))
    return model.fit(cov_type="HAC", cov_kwds={"maxlags": lags})


def newey_west(x):
    return newey_west_fit(sm.OLS(x, np.ones(len(x)))).conf_int()[0]


def _alike_rows():
    for name, law in ALIKE.items():
        rng = np.random.default_rng(21)
        short, long = law.draw(rng, (2000, 2000)), law.draw(rng, (1000, 20_000))
        at_2000, found = ts.mean(short, axis=1), ts.mean(long, axis=1)
        unwidened = ts.mean(long, axis=1, independent=True)
        batch_means = long.reshape(len(long), 20, -1).mean(axis=2)
        batches = stats.ttest_1samp(batch_means, 0, axis=1).confidence_interval()
        paths = (ts.MeanMonitor().path(x, every=100) for x in long[:400])
        yield (
            name,
            share(covers(at_2000.low, at_2000.high, law.mean)),
            share(covers(found.low, found.high, law.mean)),
            f"{share(found.low > law.mean)} / {share(found.high < law.mean)}",
            f"{np.median(found.high - found.low) / (3.92 * long.mean(axis=1).std()):.2f}",
            share([not covers(path.low, path.high, law.mean).all() for path in paths]),
            share(covers(unwidened.low, unwidened.high, law.mean)),
            share(covers(*np.transpose([newey_west(x) for x in long[:300]]), law.mean)),
            share(covers(*batches, law.mean)),
        )


def alike_rows(_):
    header = [
        "Rows",
        "Coverage at 2,000",
        "At 20,000",
        "Too high / too low",
        "Width over the ideal",
        "Ever wrong",
        "`independent=True`",
        "Newey-West",
        "20 batch means",
    ]
    show("Rows that are alike", header, _alike_rows())


def drifts(_):
    """Lognormal noise about a mean that moves, in the same way in every run."""
    place = np.linspace(0, 1, 20_000)
    shapes = {
        "A steady doubling": 1 + place,
        "One step up by half": 1 + 0.5 * (place > 0.7),
        "One slow wave": 1 + 0.3 * np.sin(2 * np.pi * place),
    }

    def row(name, means):
        x = means * np.random.default_rng(25).lognormal(-0.5, 1, (1000, len(means)))
        cells = []
        for independent in None, False:
            found = ts.mean(x, axis=1, independent=independent)
            for truth in means.mean(), means[-1]:
                cells.append(share(covers(found.low, found.high, truth)))
        return name, " / ".join(cells[:2]), " / ".join(cells[2:])

    show(
        "A drifting mean: coverage of its average over the rows / of its last value",
        ["Mean", "By default", "`independent=False`"],
        (row(*case) for case in shapes.items()),
    )


def _independent_rows(folder):
    for name, law in populations(folder, 1.5).items():
        cells = []
        for shape in ((10_000, 200), (10_000, 2000), (2000, 20_000)):
            x = law.draw(np.random.default_rng(22), shape)
            judged, told = ts.mean(x, axis=1), ts.mean(x, axis=1, independent=True)
            is_bounded = np.isfinite(told.high)
            widths, own = (judged.high - judged.low)[is_bounded], (told.high - told.low)[is_bounded]
            cells.append(f"{share(widths == own)} / {widths.mean() / own.mean() - 1:+.1%}")
        yield name, *cells


def independent_rows(folder):
    header = ["Population", "n = 200", "n = 2,000", "n = 20,000"]
    show("Independent rows: untouched / rise in mean width", header, _independent_rows(folder))


def widening(x):
    judged, told = ts.mean(x), ts.mean(x, independent=True)
    return (judged.high - judged.low) / (told.high - told.low)


def _sorted_rows(folder):
    files = {"The example file": (EXAMPLE_FILE, "spend")}
    if folder:
        files |= {name: (Path(folder, file), column) for name, (file, column) in TABLES.items()}
    for name, (path, column) in files.items():
        table = pd.read_csv(path)
        factors = {
            (key, ascending): widening(
                table.sort_values(key, ascending=ascending, kind="stable")[column]
            )
            for key in table.columns
            for ascending in (True, False)
        }
        widened = {key: factor for (key, _), factor in factors.items() if factor > 1}
        yield (
            name,
            "untouched" if widening(table[column]) == 1 else f"{widening(table[column]):.0f} times",
            f"{sum(factor == 1 for factor in factors.values())} of {len(factors)}",
            ", ".join(f"`{key}` ({factor:.0f} times)" for key, factor in widened.items()),
        )


def sorted_tables(folder):
    header = ["Table", "As shipped", "Sorts that are untouched", "Widened when sorted by"]
    show("Sorted tables", header, _sorted_rows(folder))


def _series_rows(folder):
    for name, (file, column) in SERIES.items() if folder else ():
        x = pd.read_csv(Path(folder, file))[column]
        result = ts.mean(x)
        codes = [note.code for note in result.notes]
        yield (
            name,
            f"{result.n:,}",
            {"widened": "rows are alike", "trend": "a trend"}[codes[0]] if codes else "nothing",
            f"{ts.mean(x, independent=False).effective_n:,.0f}",
        )


def real_series(folder):
    header = ["Series", "n", "By default", "`effective_n` with `independent=False`"]
    show("Real series, in their own order", header, _series_rows(folder))
