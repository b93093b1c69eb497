import re

import numpy as np
import pandas as pd
import pytest
from helpers import seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from laws import two_point
from scipy import optimize

import tailsafe as ts

SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


@st.composite
def clouds(draw):
    """Weighted points, often in the shapes that stall Weiszfeld's iteration."""
    rng = np.random.default_rng(draw(seeds))
    k, d = draw(st.integers(1, 30)), draw(st.integers(1, 6))
    points = rng.standard_t(2, (k, d))
    shape = draw(st.sampled_from(["round", "thin", "line", "grid", "twins"]))
    if shape in ("thin", "line"):
        points[:, 1:] *= 10.0 ** -rng.integers(1, 7) if shape == "thin" else 0
        points = points @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    elif shape == "grid":
        points = points.round()
    elif shape == "twins":
        points = np.vstack([points, points + 1e-6 * rng.normal(size=(k, d))])
    if draw(st.booleans()):
        return points, rng.exponential(size=len(points))
    return points, np.ones(len(points))


def assert_optimal(points, weights, p):
    def cost(y):
        return weights @ np.linalg.norm(points - y, p, axis=1)

    found = ts.geometric_median(points, weights=weights, norm=p)
    polished = optimize.minimize(cost, found, method="Nelder-Mead", options={"maxfev": 300}).fun
    assert cost(found) <= min(polished, *map(cost, points)) * (1 + 1e-8) + 1e-14


@settings(max_examples=300)
@given(clouds())
def test_no_point_has_a_lower_euclidean_cost(cloud):
    assert_optimal(*cloud, 2)


@given(clouds(), st.sampled_from([1, 1.2, 1.5, 3, 6]))
def test_no_point_has_a_lower_lp_cost(cloud, p):
    assert_optimal(*cloud, p)


@pytest.mark.parametrize("norm", [2, 1, 1.5, 4, [[2, 1], [1, 3]]], ids=str)
@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([[3, 4], [6, 8], [0, 0], [0, 0], [0, 0]], [0, 0]),
        ([[0.1, 0.7]] * 5, [0.1, 0.7]),
        ([[1e-7, 0]] + [[0, 0]] * 4, [0, 0]),
        ([*SQUARE, [0.5, 0.5]], [0.5, 0.5]),
        ([[-9, -0.1], [0.1, 0.3], [7, 0.9]], [0.1, 0.3]),
    ],
)
def test_a_data_point_is_returned_exactly(points, expected, norm):
    assert ts.geometric_median(points, norm=norm).tolist() == expected


@pytest.mark.parametrize("norm", [2, 1.5, 3])
@pytest.mark.parametrize("place", [0, 4])
def test_a_wild_point_pulls_no_harder_than_a_far_one(norm, place):
    wild, far = (np.insert(np.array(SQUARE, float), place, [x, 0], axis=0) for x in (1e200, 1e9))
    found = ts.geometric_median(wild, norm=norm)
    assert found == pytest.approx(ts.geometric_median(far, norm=norm), abs=1e-4)
    assert ((found > 0) & (found < 1)).all()


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_it_shifts_and_scales_with_the_points(rng, shift, factor):
    points = rng.normal(size=(15, 5))
    found = (ts.geometric_median(points * factor + shift) - shift) / factor
    assert found == pytest.approx(ts.geometric_median(points), abs=1e-6)


def test_weights_are_repeats_and_mahalanobis_is_a_change_of_basis(rng):
    points, basis, counts = rng.normal(size=(9, 3)), rng.normal(size=(3, 3)), np.arange(9) % 3
    weighted = ts.geometric_median(points, weights=counts, norm=basis @ basis.T)
    assert weighted @ basis == pytest.approx(ts.geometric_median(points.repeat(counts, 0) @ basis))
    assert ts.geometric_median(points.reshape(9, 3, 1)).shape == (3, 1)


@pytest.mark.parametrize("norm", [2, 3])
def test_it_warns_when_it_does_not_converge(rng, norm):
    with pytest.warns(RuntimeWarning, match="relative gap"):
        ts.geometric_median(rng.normal(size=(50, 4)), norm=norm, max_iter=1)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([], {}, "points has no values"),
        ([[0, 1], [2, np.nan]], {}, "(NaN) at index 1, 1"),
        ([[np.nan, 1]], {}, "(NaN) at index 0, 0"),
        ([[0, 1], [np.inf, 1], [0, 1]], {}, "(inf) at index 1, 0"),
        ([[0, 1], [2]], {}, "different shapes, such as (2,) and (1,)"),
        (SQUARE, {"weights": [1, 1]}, "4 points but 2 weights"),
        (SQUARE, {"weights": [1, 1, 1, -1]}, "got -1"),
        (SQUARE, {"norm": 0.5}, "got 0.5"),
        (SQUARE, {"norm": [[1, 2], [2, 1]]}, "positive definite"),
    ],
)
def test_bad_input(points, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        ts.geometric_median(points, **options)


@pytest.mark.parametrize("outliers", [0, 1])
@pytest.mark.parametrize("width", [1, 4])
def test_vector_radius_holds_and_a_shrunken_one_does_not(rng, outliers, width):
    ratios = []
    for chance in (0.5, 0.01, 0.003):
        X = two_point(rng, (300, 330, width), chance)
        X[:, :outliers] = 1e9
        results = [ts.vector_mean(rows, trace=width, outliers=outliers) for rows in X]
        ratios.append([np.linalg.norm(result) / result.radius for result in results])
    assert (np.array(ratios) > 1).mean(axis=1).max() <= 0.05
    # A fifth of the radius fails on a line. In more dimensions the groups' errors partly cancel.
    assert (np.array(ratios) > (0.2 if width == 1 else 0.1)).mean(axis=1).max() > 0.05


def test_vector_mean_inputs_and_refusals(rng):
    X = rng.normal(size=(700, 3))
    result = ts.vector_mean(X)
    assert (result.radius, result.guarantee, result.n_groups) == (np.inf, "approximate", 7)
    assert np.allclose(ts.vector_mean(pd.DataFrame(X)), result)
    assert np.allclose(ts.vector_mean(X, n_groups=1), X.mean(axis=0))
    with pytest.raises(ValueError, match="contradict trace"):
        ts.vector_mean(X * 1000, trace=3)
    X[5, 2] = np.nan
    with pytest.raises(ValueError, match="index 5, 2"):
        ts.vector_mean(X)


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("wild", [1.79e308, -1.79e308, 1e307, 1e300, 1e290])
@pytest.mark.parametrize("norm", [2, 3, 4 * np.eye(5)], ids=["2", "3", "matrix"])
def test_a_first_row_near_the_largest_float_is_outvoted(rng, wild, norm):
    X = rng.normal(size=(30, 5))
    X[0] = 1e9 * np.sign(wild)
    expected = ts.geometric_median(X, norm=norm)
    X[0] = wild
    assert ts.geometric_median(X, norm=norm) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("row", range(9))
def test_a_vector_mean_outvotes_the_largest_float_in_any_group(rng, row):
    X = rng.normal(size=(30, 500))
    X[row] = 1.79e308
    result = ts.vector_mean(X, trace=500, outliers=1)
    assert np.linalg.norm(result.estimate) < 10 < result.radius < 200


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("wild", [1, 1e12, 1e200])
def test_long_rows_get_the_median_of_the_short_rows_that_they_repeat(rng, offset, wild):
    short = rng.normal(size=(7, 4)) + offset
    short[0] *= wild
    found = ts.geometric_median(np.tile(short, 500), tol=1e-10)
    assert found == pytest.approx(np.tile(ts.geometric_median(short, tol=1e-10), 500), abs=1e-6)


def test_a_long_row_that_is_the_median_is_returned_exactly(rng):
    rows = rng.normal(size=(3, 1000))[[0, 1, 2, 1, 1]]
    assert np.array_equal(ts.geometric_median(rows), rows[1])
