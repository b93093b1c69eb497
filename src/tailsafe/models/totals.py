"""Keep the predicted total of a median of fits, each of which has seen too little of the tail."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.tall_refit import refit_tall
from tailsafe.summaries.design import Rows, in_memory

_MOST_STEPS = 20
_TOLERANCE = 1e-6  # Of the shortfall.
_PROBE = 1e-3  # A change in the intercept that is small under any link.


class Shortfall(NamedTuple):
    """How far predictions fall short on average, and the rows' weights, with 0 for garbage."""

    amount: float
    weights: Floats

    def mean_of(self, predictions: Floats) -> float:
        kept = self.weights > 0
        return float(np.average(predictions[kept], weights=self.weights[kept]))


def shortfall(y: Floats, predictions: Floats, weights: Floats | None, outliers: int) -> Shortfall:
    """The predictions are an offset, so a fit on no features finds what they lack."""
    is_finite = np.isfinite(predictions)
    weights = is_finite * (1.0 if weights is None else weights)
    rows = Rows.of(np.zeros((len(y), 1)), y, weights, np.where(is_finite, predictions, 0.0))
    fit = refit_tall(in_memory(rows), LinearModel(has_intercept=True), width=1, outliers=outliers)
    return Shortfall(fit.intercept, weights * fit.garbage.spread_over(len(y)))


def intercept_change(predict: Callable[[float], Floats], lacking: Shortfall) -> float:
    """The change that makes up the shortfall, where `predict` applies one through any link."""
    start = lacking.mean_of(predict(0.0))
    scale = max(abs(lacking.amount), abs(start) * _TOLERANCE)
    change = 0.0
    gained = 0.0
    for _ in range(_MOST_STEPS):
        remaining = lacking.amount - gained
        if abs(remaining) <= _TOLERANCE * scale:
            break
        slope = (lacking.mean_of(predict(change + _PROBE)) - start - gained) / _PROBE
        if not slope > 0:
            break
        step = remaining / slope
        if not np.isclose(slope, 1, rtol=1e-4):  # A curved link, on which a full step overshoots.
            step = float(np.copysign(np.log1p(abs(step)), step))
        change += step
        gained = lacking.mean_of(predict(change)) - start
    return change
