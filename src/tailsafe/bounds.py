"""The sources' group counts, radii and factors, as published.

"The note" is *A sequential median-of-means template* (2024). "The paper" is Hsu and Sabato, *Loss
minimization and parameter estimation with heavy tails*, JMLR 17 (2016). Nothing here is tuned, and
the defaults elsewhere in tailsafe are tighter.
"""

import math
from typing import Literal

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.intervals import majority
from tailsafe.intervals.dubins_savage import published_weights
from tailsafe.kernels.sequential import dubins_savage_radius

PUBLISHED_ODDS = 7.0  # The note's `a`: each group's sequence fails with probability 1/4.

_BAD_CANDIDATE_CHANCE = 1 / 3  # The chances that the paper assumes.
_BAD_DISTANCE_CHANCE = 1 / 9
_GROUPS_PER_LOG = 18  # Proposition 9: groups for each unit of `log(1/delta)`.
_NOISY_GROUPS_PER_LOG = 648  # Theorem 11.
_RADIUS_CONSTANT = 72  # Theorem 15.
_NOISY_RADIUS_CONSTANT = 1296  # Theorem 17.

_MOST_SEQUENTIAL_VALUES = 10**10  # The weights are summed one by one, a block at a time.
_WEIGHTS_PER_BLOCK = 2**20
_ROUNDING = 1e-9  # Keeps a ratio that should be whole from being rounded up to the next number.


def note_groups(*, confidence_level: float = 0.95) -> int:
    """The note's `ceil(8 log(1/delta))`.

    Returns:
        The number of groups.

    Raises:
        ValueError: If `confidence_level` is out of range.

    Examples:
        >>> note_groups()
        24
    """
    return math.ceil(8 * _log_inverse(checks.error_rate(confidence_level)))


def note_radius(n: int, *, sigma: float, confidence_level: float = 0.95) -> float:
    """The note's equation 1 with its rounding restored: `2 sigma / sqrt(floor(n/k))`.

    Returns:
        The interval's half-width, or infinity with fewer values than groups.

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> note_radius(2400, sigma=1)
        0.2
    """
    group_size = checks.whole("n", n) // note_groups(confidence_level=confidence_level)
    sigma = checks.positive("sigma", sigma)
    if group_size == 0:
        return math.inf
    return 2 * sigma / math.sqrt(group_size)


def note_sequential_radius(n: int, *, sigma: float, confidence_level: float = 0.95) -> float:
    """The note's Proposition 1 after `n` values, with its suggested weights.

    Returns:
        The interval's half-width, or infinity with fewer values than groups.

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> round(note_sequential_radius(100_000, sigma=1), 3)
        0.207
    """
    n = checks.whole("n", n, most=_MOST_SEQUENTIAL_VALUES)
    group_size = n // note_groups(confidence_level=confidence_level)
    sigma = checks.positive("sigma", sigma)
    if group_size == 0:
        return math.inf
    weight_sum = 0.0
    square_sum = 0.0
    for start in range(1, group_size + 1, _WEIGHTS_PER_BLOCK):
        stop = min(start + _WEIGHTS_PER_BLOCK, group_size + 1)
        weights = published_weights(np.arange(start, stop))
        weight_sum += weights.sum()
        square_sum += (weights**2).sum()
    return sigma * float(dubins_savage_radius(PUBLISHED_ODDS, weight_sum, square_sum))


def hsu_sabato_groups(*, confidence_level: float = 0.95) -> int:
    """The fewest groups at which the paper's Proposition 5 reaches this level.

    Returns:
        The number of groups.

    Raises:
        ValueError: If `confidence_level` is out of range.

    Examples:
        >>> hsu_sabato_groups()
        14
    """
    return math.ceil(4.5 * _log_inverse(checks.error_rate(confidence_level)))


def hsu_sabato_radius(n: int, *, sigma: float, n_groups: int) -> float:
    """Proposition 5: `sigma sqrt(8k/n)`, which holds with probability `1 - exp(-k/4.5)`.

    It needs `k <= n/4`. The paper prints `n/2`, which its proof does not support.

    Returns:
        The interval's half-width.

    Raises:
        ValueError: If `n` is under `4 * n_groups`, or an argument is out of range.

    Examples:
        >>> hsu_sabato_radius(11_200, sigma=1, n_groups=14)
        0.1
    """
    n_groups = checks.n_groups(n_groups)
    n = checks.whole("n", n, least=4 * n_groups)
    return checks.positive("sigma", sigma) * math.sqrt(8 * n_groups / n)


def selection_groups(
    *, confidence_level: float = 0.95, noisy_distances: bool = False, exact: bool = False
) -> int:
    """Candidates needed by Algorithm 2 (Proposition 9) or, with noisy distances, 3 (Theorem 11).

    Each candidate is good with probability 2/3, and each distance function with probability 8/9.
    `exact` replaces the paper's Hoeffding bound by the binomial tail of the same events.

    Returns:
        The number of groups, each of which gives one candidate.

    Raises:
        ValueError: If `confidence_level` is out of range.

    Examples:
        >>> selection_groups(), selection_groups(exact=True)
        (54, 23)
    """
    delta = checks.error_rate(confidence_level)
    if exact:
        n_groups = 1
        while selection_failure(n_groups, noisy_distances=noisy_distances) > delta:
            n_groups += 2
        return n_groups
    if noisy_distances:
        return _NOISY_GROUPS_PER_LOG * math.ceil(_log_inverse(delta / 2))
    return _GROUPS_PER_LOG * math.ceil(_log_inverse(delta))


def selection_failure(n_groups: int, *, noisy_distances: bool = False) -> float:
    """The exact binomial bound on missing `3 eps` (Algorithm 2) or `9 eps` (Algorithm 3).

    Algorithm 3 succeeds when bad candidates and bad distance functions together are under half.
    The two may depend on each other, so this takes the best union bound over ways to share that.

    Returns:
        An upper bound on the probability of a miss.

    Raises:
        ValueError: If `n_groups` is out of range.

    Examples:
        >>> round(selection_failure(23), 3)
        0.048
    """
    k = checks.n_groups(n_groups)
    half = (k + 1) // 2
    if not noisy_distances:
        return majority.tail(k, half, _BAD_CANDIDATE_CHANCE)
    least_bound = 1.0
    for bad_candidates in range(1, half + 1):
        bad_distances = half + 1 - bad_candidates
        candidates_fail = majority.tail(k, bad_candidates, _BAD_CANDIDATE_CHANCE)
        distances_fail = majority.tail(k, bad_distances, _BAD_DISTANCE_CHANCE)
        least_bound = min(least_bound, candidates_fail + distances_fail)
    return least_bound


def approximation_factor(
    rule: Literal["median-distance", "sum-of-distances"],
    *,
    margin: float,
    whole_space: bool = False,
    hilbert: bool = False,
) -> float:
    """Section 7: the rule errs by at most this many times the radius around the truth that holds
    more than `1/2 + margin` of the candidates.

    The sum of distances over the whole space is the geometric median.

    Returns:
        The factor.

    Raises:
        ValueError: If `rule` is unknown, or `margin` is not between 0 and 0.5. Only
            `"median-distance"` allows a margin of 0.

    Examples:
        >>> approximation_factor("sum-of-distances", margin=0.25)
        4.0
    """
    checks.one_of("rule", rule, ("median-distance", "sum-of-distances"))
    margin = _margin(margin, or_zero=rule == "median-distance")
    if rule == "median-distance":
        return 2.0 if whole_space else 3.0
    if whole_space and hilbert:
        return (0.5 + margin) / math.sqrt(2 * margin)
    if whole_space:
        return 1 + 1 / (2 * margin)
    return 2 + 1 / (2 * margin)


def best_possible_factor(
    *, margin: float, whole_space: bool = False, hilbert: bool = False
) -> float:
    """Theorems 29, 30 and 32: no rule has a smaller approximation factor.

    Returns:
        The lower bound on the factor.

    Raises:
        ValueError: If `margin` is not between 0 and 0.5.

    Examples:
        >>> round(best_possible_factor(margin=1 / 6, whole_space=True, hilbert=True), 4)
        1.1547
    """
    bad_share = 0.5 - _margin(margin)
    if not hilbert:
        return 2.0 if whole_space else 3.0
    # The worst case is a simplex, with that share of the candidates on each face.
    vertices = max(math.ceil(1 / bad_share - _ROUNDING), 3)
    if whole_space:
        return math.sqrt(1 + 1 / vertices / (vertices - 2))
    return math.sqrt(1 + 2 / (vertices - 2))


def minimizer_radius(
    n: int,
    *,
    gradient_moment: float,
    convexity: float,
    dual_smoothness: float = 1.0,
    confidence_level: float = 0.95,
    noisy_distances: bool = False,
) -> float:
    """Theorem 15 or, with noisy distances, 17: how far the selected minimiser is from the true one.

    `gradient_moment` is the mean squared dual norm of the gradient at the optimum. Use
    `selection_groups` groups, each large enough to be strongly convex with probability 5/6.

    Returns:
        A bound on the distance, which holds at `confidence_level`.

    Raises:
        ValueError: If `n` is under 4 rows a group, or an argument is out of range.

    Examples:
        >>> minimizer_radius(30_000, gradient_moment=1, convexity=1)
        0.72
    """
    k = selection_groups(confidence_level=confidence_level, noisy_distances=noisy_distances)
    n = checks.whole("n", n, least=4 * k)
    if noisy_distances:
        constant = _NOISY_RADIUS_CONSTANT
        log_factor = k / _NOISY_GROUPS_PER_LOG
    else:
        constant = _RADIUS_CONSTANT
        log_factor = k / _GROUPS_PER_LOG
    moment = checks.positive("gradient_moment", gradient_moment, or_zero=True)
    smoothness = checks.positive("dual_smoothness", dual_smoothness)
    root = math.sqrt(smoothness * log_factor * moment / n)
    return constant * root / checks.positive("convexity", convexity)


def loss_factor(
    n: int,
    *,
    smoothness: float,
    mean_smoothness: float,
    convexity: float,
    dual_smoothness: float = 1.0,
    confidence_level: float = 0.95,
) -> float:
    """Corollary 16: the selected minimiser's expected loss is at most this times the least.

    Returns:
        The factor, which is at least 1.

    Raises:
        ValueError: If `n` is under 4 rows a group, or an argument is out of range.

    Examples:
        >>> round(loss_factor(311_040, smoothness=1, mean_smoothness=1, convexity=1), 6)
        1.1
    """
    # A smooth loss has a gradient moment of at most 4 * smoothness times the least loss.
    radius = minimizer_radius(
        n,
        gradient_moment=4 * checks.positive("smoothness", smoothness),
        convexity=convexity,
        dual_smoothness=dual_smoothness,
        confidence_level=confidence_level,
    )
    return 1 + checks.positive("mean_smoothness", mean_smoothness) / 2 * radius**2


def median_prediction_factor(*, margin: float) -> float:
    """Lemma 34: if `1/2 + margin` of the models have risk at most `r`, the median of their
    predictions has risk at most this times `r`, for a loss that is convex in the prediction.

    Returns:
        The factor.

    Raises:
        ValueError: If `margin` is not between 0 and 0.5.

    Examples:
        >>> median_prediction_factor(margin=0.25)
        3.0
    """
    return 1 + 1 / (2 * _margin(margin))


def _log_inverse(delta: float) -> float:
    return -math.log(delta)


def _margin(margin: float, *, or_zero: bool = False) -> float:
    if checks.positive("margin", margin, or_zero=or_zero) >= 0.5:
        raise InputError(f"margin must be below 0.5, got {margin!r}")
    return float(margin)
