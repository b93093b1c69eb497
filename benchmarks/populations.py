"""The laws and data sets that the studies sample from."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

EXAMPLE_FILE = Path(__file__).parent.parent / "examples/rand_spending.csv"
# File and column of each public data set; docs/benchmarks.md says where to get them.
REAL = {
    "RAND spend": ("randhie.csv.gz", "meddol"),
    "Hillstrom spend": ("hillstrom.csv.gz", "spend"),
    "Cookie Cats rounds": ("cookie_cats.csv.gz", "sum_gamerounds"),
    "freMTPL claims": ("freMTPL2sev.csv", "ClaimAmount"),
    "Seattle latency": ("seattle_rtt.csv.gz", "rtt"),
}


class Population(NamedTuple):
    draw: Callable
    mean: float


def pareto(index):
    return Population(lambda rng, size: 1 + rng.pareto(index, size), index / (index - 1))


def resampled(values):
    return Population(lambda rng, size: rng.choice(values, size), values.mean())


NORMAL = Population(lambda rng, size: rng.normal(10, 1, size), 10.0)
LOGNORMAL = Population(lambda rng, size: rng.lognormal(0, 2, size), np.exp(2))
EXPONENTIAL = Population(lambda rng, size: rng.exponential(1, size), 1.0)


def populations(folder, pareto_index=2.1):
    """The simulated laws and, given a folder, the real data sets resampled with replacement."""
    laws = {
        "normal": NORMAL,
        "lognormal(0, 2)": LOGNORMAL,
        f"Pareto({pareto_index})": pareto(pareto_index),
    }
    for name, (file, column) in REAL.items() if folder else ():
        laws[name] = resampled(pd.read_csv(Path(folder, file))[column].to_numpy(float))
    return laws
