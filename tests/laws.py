"""Laws to try the intervals on. Most have mean 0, and sit right at the bound `E|x|**p <= 1`."""

import numpy as np
from scipy import signal


def two_point(rng, shape, chance, power=2.0):
    """A jump with the given chance, which may be an array, and otherwise a small fall."""
    size = (chance * (1 - chance) ** power + (1 - chance) * chance**power) ** (-1 / power)
    return size * ((rng.random(shape) < chance) - chance)


def dependent(rng, shape, power=2.0):
    """The conditional mean stays 0, but the skew follows the running sum so as to push it out."""
    runs, n = shape
    x, total = np.empty(shape), np.zeros(runs)
    for t in range(n):
        x[:, t] = -np.sign(total + 1e-9) * two_point(rng, runs, 3 / n if t > n // 2 else 0.3, power)
        total += x[:, t]
    return x


def hostile(rng, shape, power=2.0):
    n = shape[1]
    for chance in (0.5, 0.05, 10 / n, 3 / n, 1 / n):
        yield two_point(rng, shape, chance, power)
    yield -two_point(rng, shape, 3 / n, power)
    yield dependent(rng, shape, power)


def corrupted(x, count):
    """The smallest values of each row become huge, which moves every sum the most."""
    x = x.copy()
    if count:
        np.put_along_axis(x, np.argpartition(x, count, axis=1)[:, :count], 1e9, axis=1)
    return x


def miss_rates(estimate, low, high, shrink):
    """How often 0 is ever left out, by the intervals and by the intervals shrunk."""
    estimate, low, high = (np.reshape(a, (len(a), -1)) for a in (estimate, low, high))
    return [
        ((estimate + (low - estimate) / f > 0) | (estimate + (high - estimate) / f < 0))
        .any(1)
        .mean()
        for f in (1, shrink)
    ]


def assert_holds_and_is_sharp(rates, delta=0.05):
    """No law breaks the level, and some law would if the interval were shrunk."""
    full, shrunk = np.max(rates, axis=0)
    assert full <= delta
    assert shrunk > delta


def autoregressive(rng, shape, correlation):
    """Standard normal values, each correlated with the one before. The mean is 0."""
    shocks = rng.normal(size=shape) * np.sqrt(1 - correlation**2)
    shocks[:, 0] = rng.normal(size=shape[0])
    return signal.lfilter([1], [1, -correlation], shocks, axis=1)


def waits(rng, shape, load):
    """Waits in an M/M/1 queue that has settled. The mean is `load / (1 - load)`."""
    runs, n = shape
    size = (runs, n + 3000)
    walk = np.cumsum(rng.exponential(1, size) - rng.exponential(1 / load, size), axis=1)
    return (walk - np.minimum.accumulate(walk, axis=1).clip(max=0))[:, -n:]
