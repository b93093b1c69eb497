"""`minimize_loss`: subsampled empirical loss minimisation."""

import bisect
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Seed
from tailsafe.data.arrays import as_finite
from tailsafe.medians.fits import FitRule, Fits, median_of_fits
from tailsafe.medians.geometric import norm_root

_TOL = 1e-9  # On the gradient, in units where the loss's curvature is about 1.
_STALLED_TOL = 1e-3  # Accepted when rounding stops an optimiser short of the above.
_EXPONENTS = range(-256, 256)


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

    Examples:
        >>> x = np.random.default_rng(0).standard_t(2.5, 4600) + 3
        >>> minimize_loss(lambda w, x: (x - w[0]) ** 2, x, [0.0]).value.round(1)
        array([2.9])
    """
    start = as_finite(x0, "x0")
    if start.ndim > 1:
        raise InputError(f"x0 must be a vector, got shape {start.shape}")
    problem = _Problem(loss, gradient, hessian, start.reshape(-1), optimizer)
    if isinstance(norm, str):
        checks.one_of("norm", norm, ("hessian",))
    is_euclidean = np.isscalar(norm) and norm == 2
    if group_norm is not None and not is_euclidean:
        raise InputError("give norm or group_norm, not both")
    group_norm = problem.curvature if isinstance(norm, str) else group_norm
    return median_of_fits(
        problem.minimiser,
        data,
        metric="euclidean" if is_euclidean or group_norm else _metric(norm, start.size),
        oracle=group_norm and functools.partial(_quadratic_oracle, group_norm),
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


def _quadratic_oracle(
    estimate: Callable[..., Any], w: Floats, *group: Any
) -> Callable[[Any], float]:
    matrix = as_finite(estimate(w, *group), "the group's norm").reshape(len(w), len(w))
    return lambda v: float(np.sqrt(max((v - w) @ matrix @ (v - w), 0)))


@dataclass(frozen=True)
class _Problem:
    loss: Callable[..., Any]
    gradient: Callable[..., Any] | None
    hessian: Callable[..., Any] | None
    start: Floats
    optimizer: str

    def value(self, w: Floats, *group: Any) -> Any:
        return np.mean(self.loss(w, *group))

    def units(self, w: Floats, *group: Any) -> tuple[Floats, float]:
        """For each parameter, a step that bends the loss by about a hundredth of its size."""
        here = self.value(w, *group)
        bend = abs(here) / 100 or 1.0

        def step(axis: Floats) -> float:
            def is_bent(exponent: int) -> bool:
                h = axis * 2.0**exponent
                return not self.value(w + h, *group) + self.value(w - h, *group) - 2 * here < bend

            return 2.0 ** _EXPONENTS[bisect.bisect(_EXPONENTS[:-1], False, key=is_bent)]

        return np.array([step(axis) for axis in np.eye(len(w))]), float(bend)

    def slope(self, w: Floats, steps: Floats, *group: Any) -> Floats:
        if self.gradient is None:
            return _differences(lambda v: self.value(v, *group), w, 1e-4 * steps)
        slopes: Floats = np.reshape(self.gradient(w, *group), (-1, len(w))).mean(axis=0)
        return slopes

    def curvature(self, w: Floats, *group: Any) -> Floats:
        if self.hessian is None:
            with np.errstate(all="ignore"):
                steps, _ = self.units(w, *group)
                return _differences(lambda v: self.slope(v, steps, *group), w, 1e-2 * steps)
        matrix: Floats = np.reshape(self.hessian(w, *group), (-1, len(w), len(w))).mean(axis=0)
        return matrix

    @np.errstate(all="ignore")  # A search may try points where the loss overflows.
    def minimiser(self, *group: Any) -> Floats:
        """Optimise in each parameter's own units, so that the columns' scales do not matter."""
        as_finite([self.value(self.start, *group)], "the loss at x0")
        steps, bend = self.units(self.start, *group)
        method = self.optimizer.lower()
        uses_hessian = method.startswith(("newton", "dogleg", "trust"))
        uses_gradient = method not in ("nelder-mead", "powell", "cobyla", "cobyqa")

        def slope(z: Floats) -> Floats:
            return self.slope(self.start + steps * z, steps, *group) * steps / bend

        def curvature(z: Floats) -> Floats:
            return self.curvature(self.start + steps * z, *group) * steps * steps[:, None] / bend

        found = optimize.minimize(
            lambda z: self.value(self.start + steps * z, *group) / bend,
            np.zeros(len(steps)),
            method=method,
            jac=slope if uses_gradient else None,
            hess=curvature if uses_hessian else None,
            tol=_TOL,
        )
        if not np.abs(slope(found.x)).max() <= _STALLED_TOL:
            raise ArithmeticError(f"{self.optimizer} did not converge: {found.message}")
        return np.asarray(self.start + steps * found.x)


def _differences(function: Callable[[Floats], Any], w: Floats, steps: Floats) -> Floats:
    steps = np.maximum(steps, 1e-9 * np.abs(w))  # Or a step could be lost in rounding.
    return np.array([(function(w + h) - function(w - h)) / (2 * h.sum()) for h in np.diag(steps)])
