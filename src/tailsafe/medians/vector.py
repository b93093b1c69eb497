"""`vector_mean`: the geometric median of group means."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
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
_MOST_GROUPS_CHECKED = 1000  # The time to check `trace` grows with the square of their number.
_NO_TRACE = Note("no-trace", "Give trace, a bound on the sum of the variances, to get a radius.")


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
    notes: tuple[Note, ...] = ()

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

    Returns:
        A `VectorEstimate`. Without `trace`, or with too few rows, its radius is infinite, and a
        note says why.

    Raises:
        ValueError: If `X` is empty or holds NaN or infinity, if the data refute `trace`, or if an
            option is out of range.
        TypeError: If `X` holds anything but numbers, or an option has the wrong type.

    Examples:
        >>> X = np.random.default_rng(0).standard_t(3, (9000, 2))
        >>> vector_mean(X, trace=6)
        [-0.0171 -0.0134], 95% radius 0.140364 (finite-sample, n = 9,000)
    """
    delta = checks.error_rate(confidence_level)
    outliers = checks.whole("outliers", outliers, 0, checks.MOST_OUTLIERS)
    if trace is not None:
        trace = checks.positive("trace", trace)
    if n_groups is not None:
        k = checks.n_groups(n_groups)
        majority.failures_needed(k, outliers)  # Raises if the outliers could spoil half of them.
    elif trace is None:
        k = majority.sign_test_count(majority.Tolerance(delta, delta / 2, outliers))
    else:
        k = _tightest_n_groups(delta, outliers)
    means, n = group_means(array_source(X, "X"), "X", k, checks.seed(rng))
    require_values(means.size, "X")
    if n_groups is not None:
        checks.n_groups(k, n)

    radius = math.inf
    notes: tuple[Note, ...] = ()
    if trace is None:
        notes = (_NO_TRACE,)
    elif n < k:
        sentence = f"The radius is unbounded: a guarantee at this level needs {k} rows."
        notes = (Note("unbounded", sentence),)
    else:
        group_size = n // k
        radius = _radius_factor(k, delta, outliers) * math.sqrt(trace / group_size)
        _check_trace(means, trace, group_size, outliers)
    return VectorEstimate(
        estimate=geometric_median(means, tol=_TOL),
        radius=radius,
        confidence_level=confidence_level,
        guarantee="approximate" if trace is None else "finite-sample",
        n=n,
        n_groups=len(means),
        notes=notes,
    )


def _radius_factor(k: int, delta: float, outliers: int) -> float:
    """The least radius for `k` groups of one row and a trace of 1, over how many may be bad."""
    n_bad = np.arange(outliers, (k + 1) // 2)
    chance = majority.tolerable_chance(k, n_bad - outliers + 1, delta)
    bad_share = n_bad / k
    cosine = (bad_share + _TOL) / (1 - bad_share)
    radii = np.sqrt(1 / (chance * (1 - cosine**2)))
    return float(radii.min())


@functools.lru_cache(maxsize=256)
def _tightest_n_groups(delta: float, outliers: int) -> int:
    """The odd number of groups with the least radius, from a grid wide enough for any level."""
    largest_minority = 60 + 4 * outliers
    minorities = np.geomspace(1, largest_minority, num=200).astype(int).clip(min=outliers)
    counts = 2 * np.unique(minorities) + 1
    return int(min(counts, key=lambda k: _radius_factor(k, delta, outliers) * math.sqrt(k)))


def _check_trace(means: Floats, trace: float, group_size: int, outliers: int) -> None:
    """Raise if the group means are spread more widely than `trace` could plausibly allow."""
    k = len(means)
    if k > _MOST_GROUPS_CHECKED:
        return
    chance = majority.tolerable_chance(k, majority.failures_needed(k, outliers), _FALSE_REFUSAL)
    spread = select(means).radius
    if spread > 2 * math.sqrt(trace / (group_size * chance)):
        raise InputError(
            f"the data contradict trace={trace}: the spread of the group means suggests about "
            f"{spread**2 * group_size / 2:.3g}. Give a larger trace, or leave it out"
        )
