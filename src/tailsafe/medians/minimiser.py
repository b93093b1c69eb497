"""Minimise a loss on one group of rows, whatever the scales of its parameters."""

import bisect
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from tailsafe.base.types import Floats
from tailsafe.data.arrays import as_finite

_TOL = 1e-7  # On the gradient, in units where the loss's curvature is about 1.
_STALLED_TOL = 1e-3  # Accepted when rounding stops an optimiser short of the above.
_EXPONENTS = range(-256, 256)  # A parameter's scale is near 2 to one of these powers.
_BEND = 0.01  # The second difference over a parameter's scale, as a share of the loss.
_NEAR = 16  # A bend within this factor of the one that is wanted is scaled to it.

# A search starts again if less than this share of the loss is left, or the second if it stalled.
_LONG_DESCENT = 1e-6
_STALLED_DESCENT = 0.5
_MOST_RESTARTS = 3

# Steps for central differences, as fractions of a parameter's scale.
_GRADIENT_STEP = 1e-4
_HESSIAN_STEP = 1e-2
_LEAST_STEP = 1e-9  # As a fraction of the parameter itself. Less could be lost in rounding.

_PREFIXES_WITH_HESSIAN = ("newton", "dogleg", "trust")
_METHODS_WITHOUT_GRADIENT = ("nelder-mead", "powell", "cobyla", "cobyqa")


class _Scales(NamedTuple):
    """For each parameter, a step over which the loss's second difference is about `loss`."""

    parameters: Floats
    loss: float


class _Search(NamedTuple):
    """Where an optimiser stopped, and the size of the loss there over that at its start."""

    point: Floats
    has_converged: bool
    share_left: float
    message: str

    @property
    def is_worth_restarting(self) -> bool:
        enough = _LONG_DESCENT if self.has_converged else _STALLED_DESCENT
        return 0 < self.share_left < enough


@dataclass(frozen=True)
class Problem:
    """A loss, its derivatives if they are known, and how to search for its minimum."""

    loss: Callable[..., Any]
    gradient: Callable[..., Any] | None
    hessian: Callable[..., Any] | None
    start: Floats
    optimizer: str

    @np.errstate(all="ignore")  # A search may try points where the loss overflows.
    def minimiser(self, *group: Any) -> Floats:
        """Search again after a long descent, as the scales of a far start are too coarse."""
        as_finite([self._mean_loss(self.start, *group)], "the loss at x0")
        found = self._search(self.start, *group)
        for _ in range(_MOST_RESTARTS):
            if not found.is_worth_restarting:
                break
            again = self._search(found.point, *group)
            if found.has_converged and not again.has_converged:  # Only rounding was left.
                break
            found = again
        if not found.has_converged:
            raise ArithmeticError(f"{self.optimizer} did not converge: {found.message}")
        return found.point

    def _search(self, start: Floats, *group: Any) -> _Search:
        """Optimise in each parameter's own units, so that the columns' scales do not matter."""
        scales = self._scales(start, *group)
        steps = scales.parameters

        def unscaled(z: Floats) -> Floats:
            return start + steps * z

        def scaled_loss(z: Floats) -> Any:
            return self._mean_loss(unscaled(z), *group) / scales.loss

        def scaled_gradient(z: Floats) -> Floats:
            return self._mean_gradient(unscaled(z), steps, *group) * steps / scales.loss

        def scaled_hessian(z: Floats) -> Floats:
            return self.mean_hessian(unscaled(z), *group) * steps * steps[:, None] / scales.loss

        method = self.optimizer.lower()
        derivatives = {}
        if method not in _METHODS_WITHOUT_GRADIENT:
            derivatives["jac"] = scaled_gradient
        if method.startswith(_PREFIXES_WITH_HESSIAN):
            derivatives["hess"] = scaled_hessian
        origin = np.zeros(len(steps))
        result = optimize.minimize(scaled_loss, origin, method=method, tol=_TOL, **derivatives)
        return _Search(
            point=unscaled(result.x),
            has_converged=bool(np.abs(scaled_gradient(result.x)).max() <= _STALLED_TOL),
            share_left=float(abs(result.fun) * _BEND),
            message=result.message,
        )

    def mean_hessian(self, w: Floats, *group: Any) -> Floats:
        if self.hessian is None:
            with np.errstate(all="ignore"):
                steps = self._scales(w, *group).parameters
                return _central_differences(
                    lambda v: self._mean_gradient(v, steps, *group), w, _HESSIAN_STEP * steps
                )
        by_row = np.reshape(self.hessian(w, *group), (-1, len(w), len(w)))
        return np.asarray(by_row.mean(axis=0))

    def _mean_gradient(self, w: Floats, steps: Floats, *group: Any) -> Floats:
        if self.gradient is None:
            return _central_differences(
                lambda v: self._mean_loss(v, *group), w, _GRADIENT_STEP * steps
            )
        by_row = np.reshape(self.gradient(w, *group), (-1, len(w)))
        return np.asarray(by_row[0] if len(by_row) == 1 else by_row.mean(axis=0))

    def _mean_loss(self, w: Floats, *group: Any) -> Any:
        losses = self.loss(w, *group)
        return losses if isinstance(losses, float) else np.mean(losses)

    def _scales(self, w: Floats, *group: Any) -> _Scales:
        """For each parameter, a step that bends the loss by about a hundredth of its size."""
        loss_here = self._mean_loss(w, *group)
        loss_scale = abs(loss_here) * _BEND or 1.0

        def bend(axis: Floats, exponent: int) -> float:
            step = axis * 2.0**exponent
            ahead = self._mean_loss(w + step, *group)
            behind = self._mean_loss(w - step, *group)
            return float((ahead + behind - 2 * loss_here) / loss_scale)

        steps = []
        exponent = 0
        for axis in np.eye(len(w)):
            exponent, step = _unit_bend(functools.partial(bend, axis), guess=exponent)
            steps.append(step)
        return _Scales(parameters=np.array(steps), loss=float(loss_scale))


def _unit_bend(bend: Callable[[int], float], guess: int) -> tuple[int, float]:
    """The step whose bend is about 1, and a power of two near it.

    Neighbouring parameters mostly have one scale, so the last one's is tried first.
    """
    bend = functools.cache(bend)

    def is_long_enough(exponent: int) -> bool:
        return not bend(exponent) < 1  # An overflow gives NaN.

    def is_near(exponent: int) -> bool:
        return 1 / _NEAR < bend(exponent) < _NEAR

    exponent = guess
    if not is_near(guess):
        exponent = _EXPONENTS[bisect.bisect(_EXPONENTS[:-1], False, key=is_long_enough)]
    if is_near(exponent):  # A bend grows with the square of its step.
        return exponent, 2.0**exponent / math.sqrt(bend(exponent))
    return exponent, 2.0**exponent


def _central_differences(function: Callable[[Floats], Any], w: Floats, steps: Floats) -> Floats:
    steps = np.maximum(steps, _LEAST_STEP * np.abs(w))
    derivatives = []
    for length, step in zip(steps, np.diag(steps), strict=True):
        derivatives.append((function(w + step) - function(w - step)) / (2 * length))
    return np.array(derivatives)
