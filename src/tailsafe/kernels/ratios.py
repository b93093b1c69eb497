"""Loops over rows for ratios and covariates. A column that is not in use is empty.

With residuals `e = y - r d` about any `r`, the ratio of the totals of `y` and `d` is the mean of
`r + e / mean(d)`. If `r` is near that ratio, the variance of those values is the delta method's. A
covariate is then regressed out of them with one slope (CUPED).
"""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.jit import kernel

_MOST_LEVERAGE = 0.9
_ROUNDING = 1e-12  # A residual this much smaller than its value is rounding, and counts as 0.


class RowColumns(NamedTuple):
    """Each row's segment, and its numbers."""

    codes: Array
    value: Floats
    denominator: Floats
    covariate: Floats


class Linearisation(NamedTuple):
    """Row `i` of segment `s` becomes `offsets[s] + factors[s] * (y - ratios[s] * d)`.

    A row pulls the ratio toward itself by its leverage, `d * shares[s]`, which shrinks its
    residual. That is undone, as in the jackknife. Last, `slope` times the covariate's distance
    from `covariate_mean` is taken off.
    """

    ratios: Floats
    factors: Floats
    offsets: Floats
    shares: Floats
    covariate_mean: float = 0.0
    slope: float = 0.0


class Totals(NamedTuple):
    """By segment, over the rows that have a value."""

    value: Floats
    denominator: Floats
    covariate: Floats
    covariate_count: Floats


@kernel(lambda rows, n_segments: 2 * len(rows.codes))
def totals(rows: RowColumns, n_segments: int) -> Floats:
    """A row for each segment, with the fields of `Totals`."""
    sums = np.zeros((n_segments, 4))
    for i in range(len(rows.codes)):
        if math.isnan(rows.value[i]):
            continue
        segment = np.uint64(rows.codes[i])
        sums[segment, 0] += rows.value[i]
        sums[segment, 1] += rows.denominator[i] if len(rows.denominator) else 1.0
        if len(rows.covariate) and not math.isnan(rows.covariate[i]):
            sums[segment, 2] += rows.covariate[i]
            sums[segment, 3] += 1.0
    return sums


@kernel(lambda rows, *_: 3 * len(rows.codes))
def linearise(rows: RowColumns, form: Linearisation, out: Floats) -> None:
    """Fill `out` with one value for each row."""
    for i in range(len(rows.codes)):
        y = rows.value[i]
        if len(rows.denominator):
            segment = np.uint64(rows.codes[i])
            residual = y - form.ratios[segment] * rows.denominator[i]
            if abs(residual) < _ROUNDING * abs(y):
                residual = 0.0
            leverage = min(max(rows.denominator[i] * form.shares[segment], 0.0), _MOST_LEVERAGE)
            y = form.offsets[segment] + form.factors[segment] * residual / (1 - leverage)
        if len(rows.covariate) and not math.isnan(rows.covariate[i]):
            y -= form.slope * (rows.covariate[i] - form.covariate_mean)
        out[i] = y


@kernel(lambda rows, *_: 2 * len(rows.codes))
def cross_products(
    rows: RowColumns, covariate_mean: float, values: Floats, means: Floats
) -> Floats:
    """The sums of the centred covariate times the values less their segment's mean, and squared."""
    products = squares = 0.0
    for i in range(len(rows.codes)):
        centred = rows.covariate[i] - covariate_mean
        residual = values[i] - means[np.uint64(rows.codes[i])]
        if not math.isnan(centred + residual):
            products += centred * residual
            squares += centred * centred
    return np.array([products, squares])
