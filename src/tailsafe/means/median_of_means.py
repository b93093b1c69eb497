"""`median_of_means`: the bare estimator."""

from typing import Any, overload

import numpy as np

from tailsafe.base import checks
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import require_values
from tailsafe.kernels.sums import median_of_sorted
from tailsafe.summaries.array_sources import along_axis, shuffled
from tailsafe.summaries.group_means import group_means

DEFAULT_GROUPS = 7  # The least odd count whose range brackets their median 95% of the time.


@overload
def median_of_means(
    x: Any, *, n_groups: int | None = ..., axis: None = ..., shuffle: bool = ..., rng: Seed = ...
) -> float: ...
@overload
def median_of_means(
    x: Any, *, n_groups: int | None = ..., axis: int, shuffle: bool = ..., rng: Seed = ...
) -> Floats: ...
def median_of_means(
    x: Any,
    *,
    n_groups: int | None = None,
    axis: int | None = None,
    shuffle: bool = False,
    rng: Seed = 0,
) -> float | Floats:
    """The median of group means: Hsu and Sabato's Algorithm 1.

    It is biased low on right-skewed data, so prefer `mean` for a figure that multiplies into a
    total. `bounds` has the published group counts and radii.

    Args:
        x: As for `mean`, but with no missing values.
        n_groups: 7 by default, or one for each value if there are fewer.
        axis: The axis to average over. Without it, `x` must be one-dimensional.
        shuffle: Use a uniformly random partition, as published. This copies the data; for
            independent values, the default dealing is as good.
        rng: The seed for dealing.

    Returns:
        A bare number or, with `axis`, an array.

    Raises:
        ValueError: If `x` is empty or holds NaN or infinity, or has fewer values than `n_groups`.
        TypeError: If `x` holds anything but numbers.

    Examples:
        >>> median_of_means([1, 2, 3, 2, 1, 2, 3, 2, 10_000], n_groups=9)
        2.0
    """
    seed = checks.seed(rng)
    count = DEFAULT_GROUPS if n_groups is None else checks.n_groups(n_groups)
    rows = along_axis(x, "x", axis)
    if n_groups is not None and isinstance(x, np.ndarray) and x.ndim:  # Before any memory is taken.
        checks.n_groups(count, x.shape[axis or 0])
    if shuffle:
        rows = shuffled(rows, seed)
    means, n = group_means(rows, "x", count, seed)
    require_values(n, "x")
    if n_groups is not None:
        checks.n_groups(count, n)
    median: Floats = median_of_sorted(np.sort(means, axis=0))
    if median.ndim == 0:
        return float(median)
    return median
