"""Selection, and the constructions in section 7 of Hsu and Sabato."""

import itertools
import math
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import seeds
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import tailsafe as ts
from tailsafe.base.errors import InputError
from tailsafe.bounds import approximation_factor, best_possible_factor


def delta(distances, margin):
    """The least radius that holds more than `1/2 + margin` of the candidates."""
    return np.sort(distances)[math.floor(len(distances) * (0.5 + margin))]


def assert_is_metric(distances):
    assert np.allclose(
        shortest_path(np.where(distances == 0, 1e-7, distances)), distances, atol=1e-6
    )


@pytest.mark.parametrize(
    ("rule", "options", "best"),
    [
        ("median-distance", {}, 6),
        ("median-distance", {"whole_space": True}, 4),
        ("sum-of-distances", {}, 14.93),
        ("sum-of-distances", {"hilbert": True}, 14.93),
        ("sum-of-distances", {"whole_space": True}, 11.66),
        ("sum-of-distances", {"whole_space": True, "hilbert": True}, 3.33),
    ],
)
def test_the_table_of_factors(rule, options, best):
    margins = np.linspace(1e-5, 0.49, 2000)
    normalised = [approximation_factor(rule, margin=a, **options) / (0.5 - a) for a in margins]
    assert min(normalised) == pytest.approx(best, abs=0.005)


@st.composite
def spaces(draw):
    """A random graph metric. Point 0 is the truth, and a minority of candidates collude."""
    rng = np.random.default_rng(draw(seeds))
    k = draw(st.integers(3, 25))
    bad = draw(st.integers(0, (k - 1) // 2))
    edges = rng.uniform(0.5, 6, (40, 40))
    edges[0, 1 : k - bad + 1] = rng.uniform(0.8, 1, k - bad)
    edges[39, 1:39] = rng.uniform(0.5, draw(st.sampled_from([2, 4, 1000])))
    return shortest_path(edges, directed=False), [*range(1, k - bad + 1), *[39] * bad]


@given(spaces(), st.sampled_from(["median-distance", "sum-of-distances"]), st.booleans())
def test_each_rule_meets_its_factor(space, rule, whole_space):
    distances, candidates = space
    among = range(40) if whole_space else None
    choice = ts.select(candidates, metric=lambda a, b: distances[a, b], rule=rule, among=among)
    for margin in (0.001, 0.1, 0.25, 0.4):
        factor = approximation_factor(rule, margin=margin, whole_space=whole_space)
        assert distances[0, choice.value] <= factor * delta(distances[0, candidates], margin) + 1e-9


@given(seeds, st.integers(3, 25), st.sampled_from([2, 1.5]), st.floats(0, 6))
def test_the_geometric_median_meets_its_factor(seed, k, p, log_distance):
    points = np.random.default_rng(seed).normal(size=(k, 3))
    points[: (k - 1) // 2] = [10**log_distance, 0, 0]
    error = np.linalg.norm(ts.geometric_median(points, norm=p), p)
    for margin in (0.01, 0.1, 0.3):
        factor = approximation_factor(
            "sum-of-distances", margin=margin, whole_space=True, hilbert=p == 2
        )
        assert error <= factor * delta(np.linalg.norm(points, p, axis=1), margin)


@given(spaces(), seeds)
def test_noisy_distances_cost_a_factor_of_9(space, seed):
    distances, candidates = space
    rng = np.random.default_rng(seed)
    noisy = distances * rng.choice([0.5, 2], distances.shape)
    noisy[:, 39] = np.where(np.arange(40) == 39, 0, 1e6)  # The minority's oracles lie outright.
    choice = ts.select(candidates, oracles=[lambda v, j=j: noisy[v, j] for j in candidates])
    assert distances[0, choice.value] <= 9 * max(distances[0, j] for j in candidates if j != 39)
    assert choice.radius == min(
        np.sort(noisy[i, candidates])[len(candidates) // 2] for i in candidates
    )


def test_theorem_27_median_distance_is_tight():
    over_candidates = np.array([4] * 4 + [0] * 4 + [2] * 2)
    assert abs(ts.select(over_candidates).value - 1) == 3 * delta(abs(over_candidates - 1), 0)
    over_space = np.array([0] * 2 + [2] * 4 + [3] * 4)
    # 2.5 is nearer still on the real line, so the construction's space is the whole numbers.
    choice = ts.select(over_space, among=[3, 2, 1, 0, 4])
    assert abs(choice.value - 1) == 2 * delta(abs(over_space - 1), 0)


@pytest.mark.parametrize("whole_space", [False, True])
def test_theorem_28_sum_of_distances_is_tight(whole_space):
    k, margin = 40, 0.1
    good = int(k * (0.5 + margin))
    limit = 1 + 1 / (2 * margin) if whole_space else 2 + 1 / (2 * margin) - 1 / (k * margin)
    for b, fooled in ((limit - 0.01, True), (limit + 0.01, False)):
        distances = np.full((good + 2, good + 2), 2.0)  # The truth, the good points, the bad point.
        distances[0] = distances[:, 0] = 1
        distances[-1] = distances[:, -1] = b - 1
        distances[0, -1] = distances[-1, 0] = b
        np.fill_diagonal(distances, 0)
        assert_is_metric(distances)
        candidates = [*range(1, good + 1), *[good + 1] * (k - good)]
        among = list(range(good + 2)) if whole_space else candidates
        matrix = distances[np.ix_(among, candidates)]
        choice = ts.select(candidates, among=among, metric=matrix, rule="sum-of-distances")
        assert (choice.value == good + 1) == fooled
        assert delta(distances[0, candidates], margin - 1e-9) == 1


def worst_factor(from_truths_to_choices, from_truths_to_candidates, margin):
    """The least factor that any choice achieves against all the truths."""
    radii = np.array([delta(row, margin - 1e-9) for row in from_truths_to_candidates])
    return (from_truths_to_choices / radii[:, None]).max(axis=0).min()


@pytest.mark.parametrize("n", [3, 4, 7])
@pytest.mark.parametrize(("between", "opposite", "whole_space"), [(2, 3, False), (1, 2, True)])
def test_theorems_29_and_30_no_rule_does_better(n, between, opposite, whole_space):
    same, margin = np.eye(n), 0.5 - 1 / n
    across = np.where(same, opposite, 1)
    distances = np.block([[2 * (1 - same), across], [across, between * (1 - same)]])
    assert_is_metric(distances)
    found = worst_factor(distances[:n] if whole_space else across, across, margin)
    assert found == best_possible_factor(margin=margin, whole_space=whole_space)


@pytest.mark.parametrize("n", [3, 4, 7])
def test_theorem_32_hilbert_spaces(n):
    vertices, faces, margin = np.eye(n), (1 - np.eye(n)) / (n - 1), 0.5 - 1 / n
    across = cdist(vertices, faces)
    centre = cdist(vertices, [ts.geometric_median(faces)])
    assert worst_factor(across, across, margin) == pytest.approx(
        best_possible_factor(margin=margin, hilbert=True)
    )
    assert worst_factor(centre, across, margin) == pytest.approx(
        best_possible_factor(margin=margin, hilbert=True, whole_space=True)
    )


def test_theorem_33_a_banach_space_is_worse():
    vertices, faces = np.eye(3), (1 - np.eye(3)) / 2
    grid = list(itertools.product(np.linspace(0, 0.4, 41), repeat=3))
    across, choices = (cdist(vertices, points, "minkowski", p=1.5) for points in (faces, grid))
    assert worst_factor(choices, across, 1 / 6) == pytest.approx(2 / 5 ** (1 / 3))
    assert best_possible_factor(margin=1 / 6, hilbert=True, whole_space=True) < 2 / 5 ** (1 / 3)


@pytest.mark.parametrize("name", ["euclidean", "cityblock", "mahalanobis", "seuclidean"])
def test_named_metrics_match_the_full_matrix(rng, name):
    points = rng.standard_t(2, (600, 3))
    options = {
        "mahalanobis": {"VI": np.linalg.inv(np.cov(points.T))},
        "seuclidean": {"V": points.var(0, ddof=1)},
    }
    matrix = cdist(points, points, name, **options.get(name, {}))
    choice = ts.select(pd.DataFrame(points), metric=name)
    assert np.allclose(choice.radii, np.sort(matrix)[:, 300])
    assert choice.index == ts.select(matrix, metric="precomputed").index
    assert ts.select(points, metric=name, rule="sum-of-distances").index == matrix.sum(1).argmin()


@pytest.mark.parametrize(("name", "order"), [("spectral", 2), ("frobenius", "fro")])
@pytest.mark.parametrize("symmetric", [False, True])
def test_matrix_norms(rng, name, order, symmetric):
    matrices = rng.normal(size=(7, 3, 3))
    matrices += symmetric * matrices.swapaxes(1, 2).copy()
    literal = ts.select(matrices, metric=lambda a, b: np.linalg.norm(a - b, order))
    assert np.allclose(ts.select(list(matrices), metric=name).radii, literal.radii)


@pytest.mark.parametrize("rule", ["median-distance", "sum-of-distances"])
@pytest.mark.parametrize("factor", [1, 1e-200, 1e200])
def test_extreme_magnitudes_do_not_decide_by_rounding(rule, factor):
    assert ts.select(np.array([900, 1, 2, 3, 1e100]) * factor, rule=rule).index in (2, 3)


def test_memory_is_linear(rng):
    points = rng.normal(size=(6000, 2))
    tracemalloc.start()
    ts.select(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 5


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ([], {}, "got none"),
        (itertools.count(), {}, "100,000 points, got more"),
        ([1, np.nan], {}, "(NaN) at index 1"),
        ([[1, 2], [3]], {}, "different shapes, such as (2,) and (1,)"),
        (["a", "b"], {}, "pass a function as metric"),
        ([1, 2], {"metric": lambda a, b: a - b}, "gave -1.0 from point 0 to candidate 1"),
        ([1, 2], {"metric": lambda a, b: np.nan}, "gave nan"),
        ([1, 2], {"metric": lambda a, b: [1, 2]}, "one number"),
        ([1, 2], {"metric": "nearness"}, "nearness"),
        ([1, 2], {"metric": "spectral"}, "needs matrices"),
        ([1, 2], {"metric": np.eye(3)}, "shape (2, 2)"),
        ([1, 2], {"oracles": [abs]}, "2 functions"),
        ([1, 2], {"oracles": [abs, abs], "rule": "sum-of-distances"}, "one bad oracle"),
        ([1, 2], {"rule": "mean"}, "got 'mean'"),
    ],
)
def test_bad_input(candidates, options, message):
    with pytest.raises((InputError, TypeError), match=re.escape(message)):
        ts.select(candidates, **options)
