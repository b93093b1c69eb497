"""`minimize_loss`: subsampled empirical loss minimisation."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import as_finite
from tailsafe.medians.distances import Distance, Oracle
from tailsafe.medians.fits import FitRule, Fits, median_of_fits
from tailsafe.medians.geometric import norm_root
from tailsafe.medians.minimiser import Problem


def minimize_loss(
    loss: Callable[..., Any],
    data: Any,
    x0: Any,
    *,
    gradient: Callable[..., Any] | None = None,
    hessian: Callable[..., Any] | None = None,
    norm: Any = 2,
    group_norm: Callable[..., Any] | None = None,
    optimizer: str = "BFGS",
    rule: FitRule = "median-distance",
    n_groups: int | None = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Fits:
    """Minimise a smooth convex loss on each group, and select among the minimisers.

    This is section 4 of Hsu and Sabato. The gradient needs only a finite variance for the error to
    grow as `sqrt(log(1/delta))`; see `bounds.minimizer_radius` (Theorems 15 and 17). A group on
    which the optimiser does not converge counts as a bad candidate.

    Args:
        loss: `loss(w, *group)` returns the group's mean loss, or the loss of each row.
        data: As for `median_of_fits`.
        x0: Where each optimisation starts: a vector.
        gradient: Like `loss`, for the gradient. By default, central differences.
        hessian: Like `loss`, for the Hessian.
        norm: A number `p`, a positive definite matrix, or a function of a vector. `"hessian"` uses
            each group's own Hessian at its minimiser (Theorem 17), so units do not matter.
        group_norm: Any other norm estimated on each group: `group_norm(w, *group)` returns its
            matrix.
        optimizer: A method of `scipy.optimize.minimize`.
        rule: As for `median_of_fits`, as are the remaining options.

    Returns:
        A `Fits`, with the selected minimiser as `value`.

    Raises:
        ValueError: If `x0` is not a finite vector, if `norm` is not a norm or comes with
            `group_norm`, or as for `median_of_fits`.
        TypeError: If `x0` holds anything but numbers, or `data` is not in memory.
        RuntimeError: If the optimiser fails on half or more of the groups.

    Examples:
        >>> x = np.random.default_rng(0).standard_t(2.5, 4600) + 3
        >>> minimize_loss(lambda w, x: (x - w[0]) ** 2, x, [0.0]).value.round(1)
        array([2.9])
    """
    start = as_finite(x0, "x0")
    if start.ndim > 1:
        raise InputError(f"x0 must be a vector, got shape {start.shape}")
    problem = Problem(
        loss=loss, gradient=gradient, hessian=hessian, start=start.reshape(-1), optimizer=optimizer
    )
    if isinstance(norm, str):
        checks.one_of("norm", norm, ("hessian",))
    is_euclidean = np.isscalar(norm) and norm == 2
    if group_norm is not None and not is_euclidean:
        raise InputError("give norm or group_norm, not both")
    if isinstance(norm, str):
        group_norm = problem.mean_hessian

    metric: Distance = "euclidean"
    oracle = None
    if group_norm is not None:
        oracle = functools.partial(_quadratic_oracle, group_norm)
    elif not is_euclidean:
        metric = _metric(norm, start.size)
    return median_of_fits(
        problem.minimiser,
        data,
        metric=metric,
        oracle=oracle,
        rule=rule,
        n_groups=n_groups,
        confidence_level=confidence_level,
        n_jobs=n_jobs,
        rng=rng,
    )


def _metric(norm: Any, size: int) -> Callable[[Floats, Floats], float]:
    if callable(norm):
        return lambda a, b: norm(a - b)
    if not np.isscalar(norm):
        root = norm_root(norm, size)
        return lambda a, b: float(np.linalg.norm((a - b) @ root))
    if norm != np.inf and checks.real("norm", norm) < 1:
        raise InputError(f"norm must be at least 1, got {norm!r}")
    order: Any = norm
    return lambda a, b: float(np.linalg.norm(a - b, order))


def _quadratic_oracle(group_norm: Callable[..., Any], w: Floats, *group: Any) -> Oracle:
    """The distance to a group's minimiser `w`, in the norm estimated on that group."""
    matrix = as_finite(group_norm(w, *group), "the group's norm").reshape(len(w), len(w))

    def distance(point: Floats) -> float:
        square = float((point - w) @ matrix @ (point - w))
        return float(np.sqrt(max(square, 0)))

    return distance
