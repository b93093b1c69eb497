"""Loops over rows for ratios and covariates. A column that is not in use is empty.

A ratio `Y / D` becomes `R + (y - R d) / mean(d)` for each row. Its mean is the ratio, for any `R`,
and its variance is the delta method's. A covariate is then regressed out with one slope (CUPED).
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.jit import kernel


class RowColumns(NamedTuple):
    """Each row's segment, and its numbers."""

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


class Totals(NamedTuple):
    """By segment, over rows with a value: the denominator, the covariate, and its count."""

    denominator: Floats
    covariate: Floats
    covariate_count: Floats


@kernel(lambda rows, n_segments: 2 * len(rows.codes))
def totals(rows: RowColumns, n_segments: int) -> Totals:
    sums = Totals(np.zeros(n_segments), np.zeros(n_segments), np.zeros(n_segments))
    for i in range(len(rows.codes)):
        if math.isnan(rows.value[i]):
            continue
        code = np.uint64(rows.codes[i])
        sums.denominator[code] += rows.denominator[i] if len(rows.denominator) else 1.0
        if len(rows.covariate) and not math.isnan(rows.covariate[i]):
            sums.covariate[code] += rows.covariate[i]
            sums.covariate_count[code] += 1.0
    return sums


@kernel(lambda rows, *_: 2 * len(rows.codes))
def linearise(
    rows: RowColumns, form: Linearisation, floor: float, ceiling: float, out: Floats
) -> None:
    """Fill `out` with one value for each row, from its own clipped to `[floor, ceiling]`."""
    for i in range(len(rows.codes)):
        y = rows.value[i]
        if y < floor:
            y = floor
        elif y > ceiling:
            y = ceiling
        if len(rows.denominator):
            code = np.uint64(rows.codes[i])
            ratio = form.ratios[code]
            y = ratio + (y - ratio * rows.denominator[i]) * form.shrinks[code]
        if len(rows.covariate) and not math.isnan(rows.covariate[i]):
            y -= form.slope * (rows.covariate[i] - form.covariate_mean)
        out[i] = y


@kernel(lambda rows, *_: 2 * len(rows.codes))
def cross_products(rows: RowColumns, form: Linearisation, values: Floats) -> Floats:
    """The sums of the centred covariate times the centred values, and times itself."""
    products = squares = 0.0
    for i in range(len(rows.codes)):
        centred = rows.covariate[i] - form.covariate_mean
        residual = values[i] - form.ratios[np.uint64(rows.codes[i])]
        if not math.isnan(centred + residual):
            products += centred * residual
            squares += centred * centred
    return np.array([products, squares])
