"""Loops over rows for ratios and covariates. A column that is not in use is empty.

A ratio `Y / D` becomes `R + (y - R d) / mean(d)` for each row. Its mean is the ratio, for any `R`,
and its variance is the delta method's. A covariate is then regressed out with one slope (CUPED).
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.core.jit import compiled
from tailsafe.core.types import Array, Floats


class Metric(NamedTuple):
    codes: Array
    value: Floats
    denominator: Floats
    covariate: Floats


class Linearisation(NamedTuple):
    """Each segment's `R` and `1 / mean(d)`, and the covariate's mean and slope."""

    ratios: Floats
    shrinks: Floats
    covariate_mean: float = 0.0
    slope: float = 0.0


@compiled
def totals(metric: Metric, n_segments: int) -> Floats:
    """By segment, over rows with a value: the denominator, the covariate, and its count."""
    codes, value, denominator, covariate = metric
    sums = np.zeros((n_segments, 3))
    for i in range(len(codes)):
        if not math.isnan(value[i]):
            code = np.uint64(codes[i])
            sums[code, 0] += denominator[i] if len(denominator) else 1.0
            if len(covariate) and not math.isnan(covariate[i]):
                sums[code, 1] += covariate[i]
                sums[code, 2] += 1.0
    return sums


def linearised(metric: Metric, form: Linearisation, floor: float, ceiling: float) -> Floats:
    """One value for each row, from the metric's own clipped to `[floor, ceiling]`."""
    return _linearise(metric, form, floor, ceiling, np.empty(len(metric.codes)))


@compiled
def _linearise(
    metric: Metric, form: Linearisation, floor: float, ceiling: float, out: Floats
) -> Floats:
    codes, value, denominator, covariate = metric
    ratios, shrinks, covariate_mean, slope = form
    for i in range(len(codes)):
        y = floor if value[i] < floor else ceiling if value[i] > ceiling else value[i]
        if len(denominator):
            code = np.uint64(codes[i])
            y = ratios[code] + (y - ratios[code] * denominator[i]) * shrinks[code]
        if len(covariate) and not math.isnan(covariate[i]):
            y -= slope * (covariate[i] - covariate_mean)
        out[i] = y
    return out


@compiled
def cross_products(metric: Metric, form: Linearisation, values: Floats) -> Floats:
    """The sums of the centred covariate times the centred values, and times itself."""
    codes, _, _, covariate = metric
    ratios, _, covariate_mean, _ = form
    products = squares = 0.0
    for i in range(len(codes)):
        centred, residual = covariate[i] - covariate_mean, values[i] - ratios[np.uint64(codes[i])]
        if not math.isnan(centred + residual):
            products += centred * residual
            squares += centred * centred
    return np.array([products, squares])
