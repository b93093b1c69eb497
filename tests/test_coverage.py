"""Short simulations of the `approximate` intervals. `make study` runs the long ones."""

import numpy as np
import pytest

import tailsafe as ts

SKEWED = {
    "lognormal": (lambda rng, size: rng.lognormal(0, 2, size), np.exp(2)),
    "pareto": (lambda rng, size: 1 + rng.pareto(2.1, size), 2.1 / 1.1),
    "infinite variance": (lambda rng, size: 1 + rng.pareto(1.5, size), 3),
    "rare buyers": (lambda rng, size: (rng.random(size) < 0.01) * rng.exponential(100, size), 1),
}


def coverage(result, truth):
    return np.mean((result.low <= truth) & (truth <= result.high))


def t_width(x):
    return np.median(2 * 1.961 * x.std(1) / x.shape[1] ** 0.5)


def width_against_t(result, x):
    return np.median(result.high - result.low) / t_width(x)


@pytest.mark.parametrize(("draw", "truth"), SKEWED.values(), ids=SKEWED)
def test_one_look_on_skewed_data(rng, draw, truth):
    x = draw(rng, (2000, 2000))
    result = ts.mean(x, axis=1)
    assert coverage(result, truth) >= 0.95
    assert width_against_t(result, x) <= 2.6
    assert np.linalg.norm(result.estimate - truth) <= 1.03 * np.linalg.norm(x.mean(1) - truth)


def test_normal_data_cost_nothing(rng):
    x = rng.normal(size=(3000, 1000))
    result = ts.mean(x, axis=1)
    assert coverage(result, 0) == pytest.approx(0.95, abs=0.012)
    assert width_against_t(result, x) <= 1.03


@pytest.mark.parametrize(("draw", "truth"), SKEWED.values(), ids=SKEWED)
def test_continuous_looking(rng, draw, truth):
    x = draw(rng, (200, 10_000))
    paths = [ts.MeanMonitor().path(run, every=100) for run in x]
    assert np.mean([coverage(path, truth) < 1 for path in paths]) <= 0.05
    final_widths = [path.high[-1] - path.low[-1] for path in paths]
    assert np.median(final_widths) <= 7 * t_width(x)


@pytest.mark.parametrize("garbage", [None, 1e9, -1e9])
@pytest.mark.parametrize("outliers", [3, 20])
def test_outliers(rng, outliers, garbage):
    for x, truth in (
        (rng.normal(size=(1000, 2000)), 0),
        (rng.lognormal(0, 2, (1000, 2000)), np.exp(2)),
    ):
        clean_width = t_width(x)
        if garbage:
            x[:, :outliers] = garbage
        result = ts.mean(x, axis=1, outliers=outliers)
        assert coverage(result, truth) >= 0.95
        assert np.median(result.high - result.low) <= (3 + 2 * outliers) * clean_width
