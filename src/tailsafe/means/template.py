"""The median of any confidence sequences, one on each group.

This is the template of *A sequential median-of-means template* (2024).
"""

import math

import numpy as np

from tailsafe.base import checks
from tailsafe.intervals import majority
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Interval, Limits


def plan_groups(settings: Settings, n_groups: int | None) -> tuple[int, float]:
    """The number of groups, and the confidence level that each group's sequence needs."""
    if n_groups is None:
        n_groups = max(3, 2 * settings.outliers + 1)
    n_groups = checks.n_groups(n_groups)
    failures = majority.failures_needed(n_groups, settings.outliers)
    chance = majority.tolerable_chance(n_groups, failures, settings.delta)
    return n_groups, float(1 - min(chance, 0.5))


def median_of(groups: Limits) -> Interval:
    """The interval that holds whenever a majority of the groups' intervals do."""
    n_groups = len(groups.estimate)
    started = groups.estimate[~np.isnan(groups.estimate)]
    estimate = float(np.median(started)) if len(started) else math.nan
    low = np.sort(groups.low)[n_groups // 2]
    high = np.sort(groups.high)[(n_groups - 1) // 2]
    return Interval(estimate, float(np.fmin(low, estimate)), float(np.fmax(high, estimate)))
