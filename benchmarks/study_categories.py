"""Each category of a real table, and small samples, where clipping has the least to go on."""

import numpy as np
from populations import populations
from study_means import covers, share
from study_real_models import N, read
from tables import show

import tailsafe as ts
from tailsafe import learn

# File, value and key. Each table is the population.
SEGMENTED = {
    "Injury claims by type": ("ausautoBI8999.csv.gz", "AggClaim", "InjType1"),
    "RAND by plan": ("randhie.csv.gz", "meddol", "plan"),
    "RAND by poor health": ("randhie.csv.gz", "meddol", "hlthp"),
    "Hillstrom by history": ("hillstrom.csv.gz", "spend", "history_segment"),
    "Motorcycles by area": ("swmotorcycle.csv.gz", "ClaimAmount", "Area"),
}
_FEWEST_ROWS = 15  # That a category has in a sample, on average.


def _segment_row(name, table, value, key):
    truths = table.groupby(key)[value].mean()
    is_large = table[key].value_counts(normalize=True) * N >= _FEWEST_ROWS
    truths = truths[is_large.reindex(truths.index) & (truths > 0)]
    columns = ["estimate", "low", "high", "sample_mean"]
    found = []
    for seed in range(1000):
        sample = table.sample(N, replace=True, random_state=seed)
        segments = ts.mean_by(sample, value, by=key).set_index(key)
        plain = sample.groupby(key)[value].agg(["mean", "sem"]).reindex(truths.index)
        found.append([*segments[columns].reindex(truths.index).to_numpy().T, plain["sem"]])
    estimate, low, high, plain_mean, error = np.swapaxes(found, 0, 1)
    truths = truths.to_numpy()
    biases = np.nanmean(estimate, axis=0) / np.nanmean(plain_mean, axis=0) - 1
    usual = covers(plain_mean - 1.96 * error, plain_mean + 1.96 * error, truths)
    return (
        name,
        len(truths),
        f"{(low > truths).mean(axis=0).max():.1%} / {(high < truths).mean(axis=0).max():.1%}",
        share(np.isinf(high)),
        f"{usual.mean(axis=0).min():.1%}",
        f"{biases.min():+z.1%}",
    )


def segment_means(folder):
    if not folder:
        return
    header = [
        "Table",
        "Categories",
        "Worst: too high / too low",
        "Unbounded",
        "The t-interval's worst coverage",
        "Worst bias",
    ]
    rows = (
        _segment_row(name, read(folder, file)[[value, key]], value, key)
        for name, (file, value, key) in SEGMENTED.items()
    )
    show("`mean_by`, in each category", header, rows)


def small_samples(folder):
    def cell(law, n):
        rng = np.random.default_rng(61)
        dropped = []
        means = []
        for _ in range(500):
            X = rng.integers(0, 2, (n, 1))
            y = law.draw(rng, n)
            model = learn.LinearRegression().fit(X, y)
            dropped.append((model.discounted_weights_ == 0).any())
            means.append([model.predict(X).mean(), ts.mean(y).estimate])
        return f"{share(dropped)} / {np.divide(*np.mean(means, axis=0)) - 1:+z.1%}"

    sizes = (30, 60, 100, 300)
    show(
        "Samples that lose a real row as garbage / the predicted total against `mean`'s",
        ["Population", *(f"n = {n}" for n in sizes)],
        ((name, *(cell(law, n) for n in sizes)) for name, law in populations(folder, 1.5).items()),
    )
