"""Newton's method for a generalised linear model, around any weighted least-squares solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models.linear_model import LinearModel

_MOST_HALVINGS = 60
_LOSS_ROUNDING = 1e-10


class Descent(NamedTuple):
    """Where the steps ended, how many there were, and the part of the last that is `drift`."""

    coef: Floats
    n_steps: int
    drift: Floats
    has_converged: bool


@dataclass(frozen=True, kw_only=True)
class Newton:
    """A problem, on rows that all have some weight.

    Attributes:
        predict: From coefficients to linear predictions, without the offsets.
        least_squares: From a target and weights to penalised coefficients.
        other_loss: The penalty, and the loss of any other rows that `least_squares` includes.
        usual_information: The rows' total Fisher weight under a constant fit.
    """

    model: LinearModel
    y: Floats
    weights: Floats
    offsets: Floats | float
    predict: Callable[[Floats], Floats]
    least_squares: Callable[[Floats, Floats], Floats]
    other_loss: Callable[[Floats], float]
    usual_information: float

    @np.errstate(over="ignore", invalid="ignore")
    def descend(self, coef: Floats) -> Descent:
        """Step from `coef`, halving any step that would raise the loss."""
        family = self.model.family
        if family.is_linear:
            solution = self.least_squares(self.y - self.offsets, self.weights)
            return Descent(solution, 1, np.zeros(len(coef)), has_converged=True)

        linear = self.predict(coef)
        terms = family.terms(self.y, linear + self.offsets)
        loss = float(self.weights @ terms.losses) + self.other_loss(coef)
        step = np.full(len(coef), np.inf)
        for n_steps in range(1, self.model.most_steps + 1):
            previous_step = step
            curvatures = self.weights * terms.curvatures
            working_target = linear + terms.scores / terms.curvatures
            step = self.least_squares(working_target, curvatures) - coef
            linear_step = self.predict(step)
            squares = float(curvatures @ linear_step**2)
            is_last = is_small_step(squares, self.usual_information, self.model)
            for _ in range(_MOST_HALVINGS):
                terms = family.terms(self.y, linear + linear_step + self.offsets)
                new_loss = float(self.weights @ terms.losses) + self.other_loss(coef + step)
                if is_no_worse(new_loss, loss):
                    break
                step = step / 2
                linear_step = linear_step / 2
            coef = coef + step
            linear = linear + linear_step
            loss = new_loss
            if is_last:
                return Descent(coef, n_steps, drift(step, previous_step), has_converged=True)
        return Descent(coef, n_steps, step, has_converged=False)


def drift(step: Floats, previous_step: Floats) -> Floats:
    """The step's entries that have not shrunk, as all do on the way to a finite limit."""
    return np.where(np.abs(step) > np.abs(previous_step) / 2, step, 0.0)


def is_small_step(weighted_squares: float, usual_information: float, model: LinearModel) -> bool:
    return weighted_squares <= model.tolerance**2 * usual_information


def is_no_worse(loss: float, previous: float) -> bool:
    return loss <= previous + _LOSS_ROUNDING * abs(previous)
