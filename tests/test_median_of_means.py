import math

import numpy as np
import pytest
from helpers import samples, seeds
from hypothesis import given
from hypothesis import strategies as st

import tailsafe as ts
from tailsafe.kernels.dealing import deal


@given(samples(), st.integers(1, 80), seeds)
def test_it_is_the_median_of_the_group_means(x, k, seed):
    k = min(k, len(x))
    groups = deal(0, len(x), k, seed)
    expected = np.median([x[groups == g].mean() for g in range(k)])
    assert ts.median_of_means(x, n_groups=k, rng=seed) == pytest.approx(expected, abs=1e-9)


def test_shuffle_makes_every_partition_equally_likely():
    # The median of three pair means of these values tells which pair is in the middle.
    x = [1, 2, 4, 8, 16, 32]
    found = [ts.median_of_means(x, n_groups=3, shuffle=True, rng=seed) for seed in range(1500)]
    # One of the 15 pairings, {1, 2} {4, 8} {16, 32}, has {4, 8} in the middle.
    assert found.count(6.0) == pytest.approx(100, abs=30)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_axis_matches_a_loop(rng, axis, order):
    x = np.asarray(rng.normal(size=(9, 40, 11)), order=order)
    assert np.allclose(
        ts.median_of_means(x, axis=axis), np.apply_along_axis(ts.median_of_means, axis, x)
    )


def test_sorted_and_periodic_files_stay_within_the_usual_spread(rng):
    x = rng.exponential(size=24 * 1000)
    hourly = x + np.tile(np.arange(24) ** 2 / 100, 1000)
    assert ts.median_of_means(np.sort(x), n_groups=24) == pytest.approx(x.mean(), rel=0.01)
    assert ts.median_of_means(hourly, n_groups=24) == pytest.approx(hourly.mean(), rel=0.02)


def test_edge_cases():
    assert ts.median_of_means([1] * 100, n_groups=30) == 1
    assert ts.median_of_means([3, 5]) == 4
    assert ts.median_of_means([1.7e308] * 100, n_groups=4) == pytest.approx(1.7e308)
    with pytest.raises(ValueError, match="n_groups is 30, but there are only 10 values"):
        ts.median_of_means([1] * 10, n_groups=30)
    with pytest.raises(ValueError, match=r"missing value \(NaN\) at index 1"):
        ts.median_of_means([1, np.nan])
    with pytest.raises(ValueError, match="empty"):
        ts.median_of_means([])


def test_default_radius_beats_both_published_ones(rng):
    n = 30_000
    result = ts.mean(rng.normal(size=n), sigma=1, method="median-of-means")
    assert (result.high - result.estimate) * math.sqrt(n) == pytest.approx(4.71, abs=0.005)
    assert ts.bounds.note_radius(n, sigma=1) * math.sqrt(n) == pytest.approx(9.80, abs=0.005)
    assert ts.bounds.hsu_sabato_radius(n, sigma=1, n_groups=14) == pytest.approx(math.sqrt(112 / n))
    with pytest.raises(ValueError, match="n must be a whole number from 56"):
        ts.bounds.hsu_sabato_radius(55, sigma=1, n_groups=14)
