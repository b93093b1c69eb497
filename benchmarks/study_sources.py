"""The sources' own claims, and the figures in the docs."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from tables import show

import tailsafe as ts

ROOT = Path(__file__).parent.parent
DELTAS = (1e-1, 1e-2, 1e-3, 1e-4)


def _tail_errors(n=1000):
    """The errors exceeded with chance `delta`, on the worst of three three-point laws."""
    rng = np.random.default_rng(14)
    for delta in DELTAS:
        chance, k = 2 * delta / n, ts.bounds.hsu_sabato_groups(confidence_level=1 - delta)
        # A rare jump troubles the mean, and one in a third of the groups troubles the median.
        worst = np.zeros(2)
        for jump in (chance, k / (3 * n), 1.0):
            errors = []
            for _ in range(int(40 / delta / 10_000) + 1):
                x = np.zeros(10_000 * n)
                places = (
                    rng.integers(0, len(x), rng.binomial(len(x), jump)) if jump < 1 else slice(None)
                )
                x[places] = rng.choice([-1, 1], len(x[places])) / np.sqrt(jump)
                x = x.reshape(-1, n)
                errors.append([x.mean(axis=1), ts.median_of_means(x, n_groups=k, axis=1)])
            worst = np.maximum(worst, np.quantile(np.abs(np.hstack(errors)), 1 - delta, axis=1))
        yield (
            delta,
            *(worst * np.sqrt(n)),
            ts.bounds.hsu_sabato_radius(n, sigma=1, n_groups=k) * np.sqrt(n),
        )


def _selection_rows():
    """A fit is a mean of 30 lognormal values, and `eps` is what it achieves two times in three."""
    rng = np.random.default_rng(15)

    def fits(shape):
        return rng.lognormal(0, 2, (*shape, 30)).mean(axis=-1) - np.exp(2)

    def noisy(candidates):
        factors = rng.choice(
            [0.5, 2, 1e-3, 1e3], len(candidates), p=[8 / 18, 8 / 18, 1 / 18, 1 / 18]
        )
        return ts.select(candidates, metric=np.abs(candidates[:, None] - candidates) * factors)

    eps = np.quantile(np.abs(fits((200_000,))), 2 / 3)
    for k in (1, 3, 5, 9, 15, 23):
        candidates = fits((40_000, k))
        chosen = np.transpose(
            [[ts.select(row).value, noisy(row).value, row.mean()] for row in candidates]
        )
        yield k, *(f"{np.mean(np.abs(values) > 1.5 * eps):.3%}" for values in chosen)


def sources(_):
    errors = list(_tail_errors())
    header = [
        "delta",
        "Sample mean",
        "Over `sqrt(1/delta)`",
        "Median of means",
        "Over `sqrt(log(1/delta))`",
        "Proposition 5",
    ]
    rows = (
        [
            f"{d:g}",
            *(
                f"{v:.3g}"
                for v in (plain, plain * d**0.5, median, median / np.log(1 / d) ** 0.5, bound)
            ),
        ]
        for d, plain, median, bound in errors
    )
    show("The error exceeded with chance delta, in standard errors", header, rows)

    def shrinking():
        for t in (10**3, 10**5, 10**7, 10**9):
            radius = ts.bounds.note_sequential_radius(t, sigma=1)
            yield (
                f"{t:.0e}",
                f"{radius:.3g}",
                f"{radius / np.sqrt(np.log(20) * np.log(t) / t) / np.log(np.log(t)):.3g}",
            )

    show(
        "The published sequential radius",
        ["t", "Radius over sigma", "Over its stated rate"],
        shrinking(),
    )
    show(
        "How often the error exceeds `1.5 eps`",
        ["Groups", "Algorithm 2", "Algorithm 3", "One fit on all the rows"],
        _selection_rows(),
    )


def figures(_):
    folder = ROOT / "docs/figures"
    folder.mkdir(exist_ok=True)
    x, truth = np.random.default_rng(0).lognormal(0, 2, (100, 500)), np.exp(2)
    ours = ts.mean(x, axis=1)
    bands = {
        "t-interval": stats.ttest_1samp(x, 0, axis=1).confidence_interval(),
        "tailsafe": (ours.low, ours.high),
    }
    figure, order = Figure((8, 3.2), layout="constrained"), np.argsort(x.mean(axis=1))
    for ax, (name, (low, high)) in zip(
        figure.subplots(1, 2, sharey=True), bands.items(), strict=True
    ):
        missed = ((low > truth) | (high < truth))[order]
        ax.vlines(
            np.arange(len(x)), low[order], high[order], np.where(missed, "C3", "C0"), linewidth=1.5
        )
        ax.axhline(truth, color="black", linewidth=1)
        ax.set(title=f"{name}: {missed.sum()} of 100 miss the mean", ylim=(0, 25), xticks=[])
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "95% intervals from 100 samples of 500 lognormal(0, 2) values", fontsize="medium"
    )
    figure.savefig(folder / "coverage.png", dpi=110)

    spend = pd.read_csv(ROOT / "examples/rand_spending.csv").spend
    plots = {
        "band": ts.MeanMonitor().path(spend.sample(frac=1, random_state=0), every=10),
        "tail": ts.diagnose(spend),
    }
    for name, result in plots.items():
        result.plot().figure.savefig(folder / f"{name}.png", dpi=100)
