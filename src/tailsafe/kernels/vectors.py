"""Lengths and inner products."""

import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.elementwise import each, total
from tailsafe.kernels.jit import compiled, kernel, vectorised

SMALLEST_SAFE_SQUARE = 1e-280  # Below this, a sum of squares has lost digits to underflow.


@vectorised
def dot(a: Floats, b: Floats) -> float:
    product = 0.0
    for j in each(len(a)):
        product += total(a[j] * b[j])
    return product


@compiled
def norm(vector: Floats) -> float:
    """The Euclidean length, even where the squares would overflow or vanish."""
    squares = dot(vector, vector)
    root: float = np.sqrt(squares)
    if SMALLEST_SAFE_SQUARE < squares < math.inf or math.isnan(squares) or len(vector) == 0:
        return root
    largest = np.abs(vector).max()
    if largest == 0:
        return root
    shrunk = vector / largest
    return float(largest * np.sqrt(dot(shrunk, shrunk)))


@kernel(lambda vector: 5 + len(vector) / 500)
def length(vector: Floats) -> float:
    """`norm`, for Python to call."""
    return norm(vector)
