"""Loops over rows for covariates, which come as an array with one row for each covariate."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.jit import compiled, kernel


class Covariates(NamedTuple):
    """The numeric covariates with their centres, and the cell of each observation."""

    numbers: Floats
    centres: Floats
    cells: Array


@compiled
def _centred(number: float, centre: float) -> float:
    centred = number - centre
    return 0.0 if math.isnan(centred) else centred


@kernel(lambda values, covariates, *_: 3 * len(values) * (2 + len(covariates.centres)) ** 2)
def cross_products(
    values: Floats, covariates: Covariates, means: Floats, floor: float, ceiling: float
) -> Floats:
    """What `CrossProducts` describes, with an entry of `means` for each cell."""
    numbers, centres, cells = covariates
    width = 1 + len(centres)
    products = np.zeros((len(means), width, width + 2))
    terms = np.ones(width + 2)
    for i in range(len(values)):
        if math.isnan(values[i]):
            continue
        cell = np.uint64(cells[i])
        for j in range(width - 1):
            terms[1 + j] = _centred(numbers[j, i], centres[j])
        terms[width] = values[i] - means[cell]
        terms[width + 1] = min(max(values[i], floor), ceiling) - means[cell]
        for j in range(width):
            for k in range(width + 2):
                products[cell, j, k] += terms[j] * terms[k]
    return products


@kernel(lambda values, covariates, *_: 2 * len(values) * (1 + len(covariates.centres)))
def adjust(
    values: Floats, covariates: Covariates, shifts: Floats, slopes: Floats, out: Floats
) -> None:
    """Fill `out` with the values, less their cell's shift and what the slopes explain."""
    numbers, centres, cells = covariates
    for i in range(len(values)):
        explained = shifts[np.uint64(cells[i])]
        for j in range(len(slopes)):
            explained += slopes[j] * _centred(numbers[j, i], centres[j])
        out[i] = values[i] - explained
