"""Coverage, width and error of the one-sample intervals."""

import numpy as np
import ville
from populations import pareto, populations
from scipy import stats
from tables import show

import tailsafe as ts

N = 2000


def share(flags):
    return f"{np.mean(flags):.1%}"


def covers(low, high, truth):
    return (low <= truth) & (truth <= high)


def with_infinite_variance(folder):
    return populations(None) | {"Pareto(1.5)": pareto(1.5)} | populations(folder)


def _one_look_rows(folder):
    for name, law in with_infinite_variance(folder).items():
        x = law.draw(np.random.default_rng(1), (10_000, N))
        ours, grouped = ts.mean(x, axis=1), ts.mean(x, axis=1, method="median-of-means")
        plain, student = x.mean(axis=1), stats.ttest_1samp(x, 0, axis=1).confidence_interval()
        errors = [np.abs(estimate - law.mean) for estimate in (ours.estimate, plain)]
        short = ts.mean(x[:, :200], axis=1)
        yield (
            name,
            share(covers(ours.low, ours.high, law.mean)),
            f"{share(ours.low > law.mean)} / {share(ours.high < law.mean)}",
            share(covers(*student, law.mean)),
            share(covers(grouped.low, grouped.high, law.mean)),
            f"{np.median(ours.high - ours.low) / np.median(student.high - student.low):.2f}",
            f"{np.linalg.norm(errors[0]) / np.linalg.norm(errors[1]):.2f}",
            f"{np.mean(grouped.estimate) / law.mean - 1:+z.0%}",
            share(covers(short.low, short.high, law.mean)),
        )


def one_look(folder):
    header = [
        "Population",
        "Coverage",
        "Too high / too low",
        "t-interval's",
        "Median of means'",
        "Width over t's",
        "RMSE over the mean's",
        "Median of means' bias",
        "Coverage at n = 200",
    ]
    show("One look at 2,000 values", header, _one_look_rows(folder))


def _continuous_rows(folder):
    for name, law in with_infinite_variance(folder).items():
        rng, misses = np.random.default_rng(2), []
        for _ in range(1000):
            x = law.draw(rng, 20_000)
            path = ts.MeanMonitor().update(x[:99]).path(x[99:], every=1)
            peer = ville.AsymptoticCS(alpha=0.05, t_opt=N).fit(x)
            bands = (path.low, path.high), (peer.lower_[99:], peer.upper_[99:])
            misses.append([not covers(*band, law.mean).all() for band in bands])
        yield name, *map(share, np.transpose(misses))


def continuous(folder):
    show(
        "Looking at every value from 100 to 20,000",
        ["Population", "Ever wrong", "ville's `AsymptoticCS`"],
        _continuous_rows(folder),
    )


def _outlier_rows(folder):
    for name, law in populations(folder).items():
        x, cells = law.draw(np.random.default_rng(3), (4000, N)), []
        for outliers in (1, 8, 20):
            forms = [x, *(np.where(np.arange(N) < outliers, garbage, x) for garbage in (1e9, -1e9))]
            results = [ts.mean(form, axis=1, outliers=outliers) for form in forms]
            cells.append(f"{min(covers(r.low, r.high, law.mean).mean() for r in results):.1%}")
        yield name, *cells


def outliers(folder):
    header = ["Population", "`outliers=1`", "`outliers=8`", "`outliers=20`"]
    show(
        "With `outliers`: the least coverage over clean data and garbage on either side",
        header,
        _outlier_rows(folder),
    )


def _width_rows():
    x = np.random.default_rng(4).normal(size=(2, 10**6))
    for n in (10**3, 10**4, 10**5, 10**6):
        a, b = x[:, :n]
        results = [
            ts.mean(a, sigma=1),
            ts.mean(a, sigma=1, anytime=True),
            ts.mean(a, sigma=1, anytime=True, horizon=n),
            ts.SequentialMedianOfMeans(sigma=1).update(a).result(),
            ts.SequentialMedianOfMeans.as_published(sigma=1).update(a).result(),
        ]
        widths = [(r.high - r.low) / 2 * np.sqrt(n) for r in results]
        for arm in (b, b[: n // 9]):
            found = ts.compare(a, arm, sigma=1, anytime=True).difference
            widths.append((found.high - found.low) / 2 / np.sqrt(1 / n + 1 / len(arm)))
        yield f"{n:,}", *(f"{width:.3g}" for width in widths)


def widths(_):
    header = [
        "n",
        "One look",
        "Anytime",
        "Anytime, `horizon=n`",
        "Sequential median",
        "As published",
        "Two arms, anytime",
        "The same at 90/10",
    ]
    show("Half-widths under `sigma`, in standard errors", header, _width_rows())
