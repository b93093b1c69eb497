"""Intervals from a known range, rates, and ratios."""

import numpy as np
import pandas as pd
from populations import Population, populations
from scipy import optimize, special, stats
from study_means import covers, share
from tables import show

import tailsafe as ts

STEPS = np.arange(40)
SHARES = 1 / (1 + 2 ** ((STEPS - 4) / 2))
WEIGHTS = 1 / (np.abs(STEPS - 10) + 8) ** 2


def exact_reach(heights):
    """How far below the mean the betting product on all the values puts the limit."""
    values, counts = np.unique(heights, return_counts=True)

    def excess(mean):
        logs = np.log1p(SHARES[:, None] * (values / mean - 1)) @ counts
        return special.logsumexp(logs, b=WEIGHTS / WEIGHTS.sum()) - np.log(40)

    return heights.mean() - optimize.brentq(excess, 1e-9 * heights.mean(), heights.mean())


def _range_rows(folder):
    laws = {
        "Uniform, 0 to 1": (Population(lambda rng, size: rng.random(size), 0.5), 1),
        "2% conversions": (Population(lambda rng, size: 1.0 * (rng.random(size) < 0.02), 0.02), 1),
    }
    real = populations(folder)
    if folder:
        laws["Hillstrom, 0 to 500"] = (real["Hillstrom spend"], 500)
        laws["Seattle latency, 0 to 60"] = (real["Seattle latency"], 60)
    for name, (law, maximum) in laws.items():
        rng, cells, excess = np.random.default_rng(31), [], []
        for n in (2000, 100_000):
            reaches = []
            for x in law.draw(rng, (15, n)):
                found = ts.mean(x, minimum=0, maximum=maximum, anytime=True)
                reach = np.array([x.mean() - found.low, found.high - x.mean()])
                reaches.append(reach / stats.sem(x))
                excess.append(reach.sum() / (exact_reach(x) + exact_reach(maximum - x)) - 1)
            cells.append("{:.2f} / {:.2f}".format(*np.median(reaches, axis=0)))
        widths = []
        for a, b in law.draw(rng, (15, 2, 100_000)):
            found = ts.compare(a, b, minimum=0, maximum=maximum, anytime=True).difference
            widths.append((found.high - found.low) / 2 / np.hypot(stats.sem(a), stats.sem(b)))
        yield name, *cells, f"{max(excess):z.1%}", f"{np.median(widths):.2f}"


def ranges(folder):
    header = ["Population", "n = 2,000", "n = 100,000", "Over the exact product", "Two arms"]
    show("Lower / upper reach from a range, in standard errors", header, _range_rows(folder))


def _rate_rows():
    for chance in (0.001, 0.005, 0.02, 0.2, 0.5):
        cells = []
        for n in (200, 2000):
            x = np.random.default_rng(32).random((5000, n)) < chance
            found = ts.mean(x, axis=1)
            exact = [stats.binomtest(k, n).proportion_ci() for k in x[:200].sum(axis=1).tolist()]
            width = np.mean(found.high - found.low) / np.mean(np.diff(exact))
            cells.append(f"{share(covers(found.low, found.high, chance))} / {width:.2f}")
        yield f"{chance:.1%}", *cells


def rates(_):
    header = ["Rate", "n = 200", "n = 2,000"]
    show("Booleans: coverage / mean width over Clopper-Pearson's", header, _rate_rows())


def _ratio_rows():
    rng = np.random.default_rng(33)
    size = (2000, 2000)
    counts = {
        "Poisson": 1.0 + rng.poisson(2, size),
        "Pareto(1.8)": np.floor(1 + rng.pareto(1.8, size)),
        "Pareto(1.2)": np.floor(1 + rng.pareto(1.2, size)),
    }
    for name, orders in counts.items():
        spends = {"order": rng.gamma(orders, 25), "user": orders * rng.gamma(4, 25 / 4, size)}
        for varies_by, spend in spends.items():
            frames = (pd.DataFrame({"y": y, "d": d}) for y, d in zip(spend, orders, strict=True))
            found = pd.concat(ts.mean_by(frame, "y", denominator="d") for frame in frames)
            plain = found.sample_mean.to_numpy()
            radius = 1.96 * stats.sem(spend - plain[:, None] * orders, axis=1) / orders.mean(axis=1)
            yield (
                name,
                varies_by,
                f"{np.linalg.norm(found.estimate - 25) / np.linalg.norm(plain - 25):.2f}",
                share(covers(found.low, found.high, 25)),
                share(np.abs(plain - 25) <= radius),
                f"{np.median(found.high - found.low) / np.median(2 * radius):.2f}",
            )


def ratios(_):
    header = [
        "Orders for each user",
        "Price varies by",
        "Error over the plain ratio's",
        "Coverage",
        "The delta method's",
        "Width over its",
    ]
    show("Revenue per order", header, _ratio_rows())
