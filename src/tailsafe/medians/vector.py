"""`vector_mean`: the geometric median of group means."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.results import Result, with_notes
from tailsafe.base.types import Floats, Guarantee, Seed
from tailsafe.data.arrays import require_values
from tailsafe.intervals import majority
from tailsafe.medians.geometric import geometric_median
from tailsafe.medians.selection import select
from tailsafe.summaries.array_sources import array_source
from tailsafe.summaries.group_means import group_means

_TOL = 1e-8  # The solver's gap, which the radius allows for.
_FALSE_REFUSAL = 2e-7  # The chance of refusing a true bound, as for `sigma`.


@dataclass(frozen=True, repr=False)
class VectorEstimate(Result):
    """An estimate of a mean vector, and a ball around it. It converts to an array.

    Attributes:
        estimate: The geometric median of the group means.
        radius: The true mean lies within this Euclidean distance; `inf` without `trace`.
        confidence_level: The chance that it does.
        guarantee: `"finite-sample"` with `trace`.
        n: Rows used.
        n_groups: Groups used.
        notes: Anything that a reader should know, as sentences.
    """

    estimate: Floats
    radius: float
    confidence_level: float
    guarantee: Guarantee
    n: int
    n_groups: int
    notes: tuple[str, ...] = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.estimate, dtype, copy=copy)

    def __repr__(self) -> str:
        ball = f"{text.percent(self.confidence_level)} radius {text.number(self.radius)}"
        estimate = np.array2string(self.estimate, precision=4)
        return with_notes([f"{estimate}, {ball} ({self.guarantee}, n = {self.n:,})"], self.notes)


def vector_mean(
    X: Any,
    *,
    trace: float | None = None,
    confidence_level: float = 0.95,
    outliers: int = 0,
    n_groups: int | None = None,
    rng: Seed = 0,
) -> VectorEstimate:
    """Estimate the mean of the rows by the geometric median of group means (Minsker, 2015).

    With `trace`, the radius is `finite-sample` for independent rows, in any dimension. Like any
    median of means it is biased on skewed data; `mean(X, axis=0)` treats each column alone.

    Args:
        X: One observation in each row: an array, a frame or a Dask collection, with no NaN.
        trace: An upper bound on the trace of the covariance matrix.
        confidence_level: From 0.5 to `1 - 1e-12`.
        outliers: How many rows may have been replaced by garbage.
        n_groups: By default, the number with the smallest radius, or 7 at 95% without `trace`.
        rng: The seed for dealing rows into groups.

    Examples:
        >>> X = np.random.default_rng(0).standard_t(3, (9000, 2))
        >>> vector_mean(X, trace=6)
        [-0.0171 -0.0134], 95% radius 0.140364 (finite-sample, n = 9,000)
    """
    delta = checks.error_rate(confidence_level)
    outliers = checks.whole("outliers", outliers, 0, checks.MOST_OUTLIERS)
    trace = None if trace is None else checks.positive("trace", trace)
    if n_groups is not None:
        k = checks.n_groups(n_groups)
        majority.failures_needed(k, outliers)
    elif trace is None:
        k = majority.sign_test_count(majority.Tolerance(delta, delta / 2, outliers))
    else:
        k = _tightest_count(delta, outliers)
    means, n = group_means(array_source(X, "X"), "X", k, checks.seed(rng))
    require_values(means.size, "X")
    if n_groups is not None:
        checks.n_groups(k, n)
    notes: tuple[str, ...]
    radius, notes = math.inf, ("Give trace, a bound on the sum of the variances, to get a radius.",)
    if trace is not None and n < k:
        notes = (f"The radius is unbounded: a guarantee at this level needs {k} rows.",)
    elif trace is not None:
        radius, notes = _radius_factor(k, delta, outliers) * math.sqrt(trace / (n // k)), ()
        _check_trace(means, trace, n, outliers)
    guarantee: Guarantee = "approximate" if trace is None else "finite-sample"
    estimate = geometric_median(means, tol=_TOL)
    return VectorEstimate(estimate, radius, confidence_level, guarantee, n, len(means), notes)


def _radius_factor(k: int, delta: float, outliers: int) -> float:
    """The least radius for groups of one row and a trace of 1, over how many groups may be bad."""
    bad = np.arange(outliers, (k + 1) // 2)
    chance = majority.tolerable_chance(k, bad - outliers + 1, delta)
    cosine = (bad / k + _TOL) / (1 - bad / k)
    return float(np.sqrt(1 / (chance * (1 - cosine**2))).min())


@functools.lru_cache(maxsize=256)
def _tightest_count(delta: float, outliers: int) -> int:
    counts = np.unique(np.geomspace(1, 60 + 4 * outliers, 200).astype(int).clip(outliers)) * 2 + 1
    return int(min(counts, key=lambda k: _radius_factor(k, delta, outliers) * math.sqrt(k)))


def _check_trace(means: Floats, trace: float, n: int, outliers: int) -> None:
    """Raise if no ball of a size that the bound makes all but certain holds most group means."""
    k = len(means)
    chance = majority.tolerable_chance(k, majority.failures_needed(k, outliers), _FALSE_REFUSAL)
    spread = select(means).radius if k <= 1000 else 0.0  # Its time grows as k**2.
    if spread > 2 * math.sqrt(trace / (n // k * chance)):
        raise InputError(
            f"the data contradict trace={trace}: the spread of the group means suggests about "
            f"{spread**2 * (n // k) / 2:.3g}. Give a larger trace, or leave it out"
        )
