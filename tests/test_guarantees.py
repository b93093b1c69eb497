"""Attacks on every `finite-sample` interval. Each would succeed against a shrunken interval."""

import numpy as np
import pytest
from helpers import limits
from laws import assert_holds_and_is_sharp, corrupted, hostile, miss_rates, two_point

import tailsafe as ts

Sequential = ts.SequentialMedianOfMeans


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (40, {"sigma": 1}),
        (400, {"sigma": 1}),
        (400, {"sigma": 1, "outliers": 3}),
        (400, {"sigma": 1, "alternative": "greater"}),
        (400, {"moment": (1.5, 1)}),
        (400, {"moment": (1.2, 1), "outliers": 1}),
    ],
    ids=str,
)
def test_catoni_at_one_look(rng, n, options):
    laws = hostile(rng, (1500, n), options.get("moment", [2])[0])
    results = (ts.mean(corrupted(x, options.get("outliers", 0)), axis=1, **options) for x in laws)
    assert_holds_and_is_sharp([miss_rates(*limits(r), shrink=2) for r in results])


@pytest.mark.parametrize(
    "options",
    [{"sigma": 1}, {"sigma": 1, "horizon": 300}, {"sigma": 1, "outliers": 2}, {"moment": (1.5, 1)}],
    ids=str,
)
def test_catoni_under_continuous_looking(rng, options):
    rates = []
    for x in hostile(rng, (120, 400), options.get("moment", [2])[0]):
        x = corrupted(x, options.get("outliers", 0))
        paths = [limits(ts.MeanMonitor(**options).path(run, every=40)) for run in x]
        rates.append(miss_rates(*np.moveaxis(paths, 1, 0), shrink=2))
    assert_holds_and_is_sharp(rates)


@pytest.mark.parametrize(
    "options", [{"sigma": 1}, {"sigma": 1, "outliers": 1}, {"moment": (1.5, 1)}], ids=str
)
def test_median_of_means_at_one_look(rng, options):
    rates = []
    for x in hostile(rng, (200, 210), options.get("moment", [2])[0]):
        x[:, : options.get("outliers", 0)] = 1e9
        rates.append(
            miss_rates(*limits(ts.mean(x, axis=1, method="median-of-means", **options)), 5)
        )
    assert_holds_and_is_sharp(rates)


@pytest.mark.parametrize("outliers", [0, 1])
def test_sequential_median_under_continuous_looking(rng, outliers):
    rates = []
    for x in hostile(rng, (200, 4000)):
        x[:, :outliers] = 1e9
        paths = [limits(Sequential(sigma=1, outliers=outliers).path(run, every=1)) for run in x]
        rates.append(miss_rates(*np.moveaxis(paths, 1, 0)[:, :, 20:], shrink=5))
    assert_holds_and_is_sharp(rates)


def test_template_under_continuous_looking(rng):
    def new():
        return Sequential.from_sequences(lambda c: ts.MeanMonitor(sigma=1, confidence_level=c))

    laws = (two_point(rng, (80, 600), chance) for chance in (0.5, 0.01))
    paths = ([limits(new().path(run, every=150)) for run in x] for x in laws)
    assert_holds_and_is_sharp([miss_rates(*np.moveaxis(p, 1, 0), shrink=5) for p in paths])


def test_as_published_holds_with_room_to_spare(rng):
    # Its constants are so loose that only a twentieth of the radius is ever reached.
    rates = []
    for x in hostile(rng, (100, 2000)):
        paths = [limits(Sequential.as_published(sigma=1).path(run, every=1)) for run in x]
        rates.append(miss_rates(*np.moveaxis(paths, 1, 0), shrink=20))
    assert_holds_and_is_sharp(rates)


def test_widths_under_sigma(rng):
    x = rng.normal(size=10**6)

    def half_width(result):
        return (result.high - result.low) / 2 * np.sqrt(result.n)

    assert half_width(ts.mean(x[:10_000], sigma=1)) <= 2.8
    gaussian_limit = 3.035
    for t in (10**3, 10**4, 10**5, 10**6):
        assert half_width(ts.mean(x[:t], sigma=1, anytime=True)) <= 1.3 * gaussian_limit
        assert half_width(ts.mean(x[:t], sigma=1, anytime=True, horizon=t)) <= 1.05 * gaussian_limit
        default, published = Sequential(sigma=1), Sequential.as_published(sigma=1)
        assert 3 * half_width(default.update(x[:t]).result()) <= half_width(
            published.update(x[:t]).result()
        )
