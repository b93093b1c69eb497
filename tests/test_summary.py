from fractions import Fraction

import numpy as np
import pytest
from helpers import samples, seeds
from hypothesis import given
from hypothesis import strategies as st

from tailsafe.intervals.moment_bound import curvature
from tailsafe.kernels import catoni, dealing
from tailsafe.kernels.sums import moments
from tailsafe.summaries.summary import Summaries

pytestmark = pytest.mark.usefixtures("each_tier")


def assert_summarises(summaries, x, index=0):
    """Compare with the definition: sort, keep both ends, and take moments of the rest."""
    kept, x = summaries.kept, np.sort(x[~np.isnan(x)])
    rest = x[kept:-kept]
    extremes, bulk = summaries.parts(index)
    assert np.array_equal(extremes, np.r_[x[:kept], x[-kept:]] if len(rest) else x)
    assert bulk.n == len(rest)
    for power, total in enumerate((bulk.first, bulk.second, bulk.third), 1):
        terms = ((rest - bulk.pivot) / bulk.scale) ** power
        assert total == pytest.approx(terms.sum(), abs=1e-11 * (np.abs(terms).sum() + 1))


@given(samples(20_000), st.sampled_from([4, 64, 200]), seeds)
def test_any_batching_and_merge_order_gives_the_same_summary(x, kept, seed):
    rng = np.random.default_rng(seed)
    x[rng.random(len(x)) < 0.02] = np.nan
    parts = [Summaries.of(b, kept) for b in np.split(x, np.sort(rng.integers(0, len(x), 6)))]
    while len(parts) > 1:
        a, b = (parts.pop(rng.integers(len(parts))) for _ in range(2))
        parts.append(a.merge(b))
    assert_summarises(parts[0], x)
    assert parts[0].missing[0] == np.isnan(x).sum()


@pytest.mark.parametrize("ramps", [1, 2, 7])
@pytest.mark.parametrize("direction", [1, -1])
def test_trends_visit_every_block_once(rng, ramps, direction):
    x = direction * np.roll(np.sort(rng.normal(size=(ramps, 50_001))).ravel(), 777)
    assert_summarises(Summaries.of(x, 64), x)


@given(samples(), st.integers(1, 40), seeds)
def test_groups_and_prefixes(x, count, seed):
    rng = np.random.default_rng(seed)
    codes, stops = rng.integers(0, count, len(x)), np.sort(rng.integers(0, len(x) + 1, count))
    groups = Summaries.none(16).extended_by_code(x, codes, count)
    prefixes = Summaries.empty(16).after_each(x, stops)
    for i in range(count):
        assert_summarises(groups, x[codes == i], i)
        assert_summarises(prefixes, x[: stops[i]], i)


def test_sums_agree_with_exact_arithmetic_after_a_huge_offset(rng):
    x = rng.lognormal(0, 1, 6000) + 1e9
    summary = Summaries.empty(64)
    for batch in np.split(x, 2000):
        summary = summary.merge(Summaries.of(batch, 64))
    exact = [Fraction(value) for value in x]
    mean = sum(exact) / len(x)
    second, third = (sum((value - mean) ** p for value in exact) for p in (2, 3))
    found = moments(*summary.parts())
    assert abs(found.mean - mean) <= np.spacing(1e9)
    assert found.std == pytest.approx(float(second / (len(x) - 1)) ** 0.5, rel=1e-12)
    assert found.skew == pytest.approx(float(third / second), rel=1e-12)


def psi(u):
    u = np.clip(u, -np.sqrt(2), np.sqrt(2))
    return u - u**3 / 6


@given(samples(), st.floats(-20, 20), st.floats(-8, 2), st.sampled_from([-1, 1]))
def test_psi_sum_never_overstates_and_is_exact_between_the_knees(x, mean, log_rate, sign):
    rate = sign * 2.0**log_rate
    found = catoni.psi_sum(Summaries.of(x, 64).parts(), mean, rate)
    literal = psi(rate * (x - mean)).sum()
    assert found <= literal + 1e-9 * len(x)
    if (np.abs(rate * (np.sort(x)[63:-63] - mean)) <= np.sqrt(2)).all():
        assert found == pytest.approx(literal, abs=1e-9 * len(x))


@pytest.mark.parametrize("power", [1.001, 1.1, 1.5, 1.9, 1.999, 2.0])
def test_curvature_bounds_psi_and_is_nearly_the_least_that_does(power):
    u = np.geomspace(1e-4, 1e5, 200_000)
    u = np.r_[-u, u]
    least = ((np.expm1(psi(u)) - u) / np.abs(u) ** power).max()
    assert least <= curvature(power) + 1e-9 <= least * 1.001


@given(st.integers(1, 90), st.integers(0, 900), st.integers(0, 900), st.integers(1, 4), seeds)
def test_dealing_is_even_and_ignores_batch_boundaries(k, first, second, width, seed):
    n = first + second
    groups = dealing.deal(0, n, k, seed)
    sizes = np.bincount(groups, minlength=k)
    assert np.ptp(sizes) <= 1
    assert np.array_equal(sizes, dealing.group_sizes(n, k, seed))
    assert np.array_equal(groups[first:], dealing.deal(first, second, k, seed))
    values = np.random.default_rng(seed).normal(size=(2, second, width))
    expected = [values[:, groups[first:] == g].sum(axis=1) for g in range(k)]
    found = dealing.group_sums(values, first, k, seed, 1.0)
    assert np.allclose(found, np.stack(expected, axis=1))
