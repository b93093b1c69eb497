"""How many standard errors an approximate interval reaches, for one look or for any number."""

import math

import numpy as np
from scipy import special

from tailsafe.core.types import Array, Floats

DEFAULT_HORIZON = 2_000  # Tuned: within 1.25 times the best width from 200 to 1e6 values.


def student(n: Array, side_delta: float) -> Floats:
    """Student's upper `side_delta` quantile for each sample size."""
    sizes, inverse = np.unique(n, return_inverse=True) if len(n) > 1 else (n, slice(None))
    quantiles: Floats = -special.stdtrit(np.maximum(sizes - 1.0, 1.0), side_delta)
    return quantiles[inverse]


def student_tail(n: Array, quantile: Floats) -> Floats:
    """The `side_delta` at which `student` returns `quantile`."""
    tail: Floats = special.stdtr(np.maximum(n - 1.0, 1.0), -quantile)
    return tail


def prior_size(horizon: int, delta: float) -> float:
    """The normal mixture's parameter that makes its boundary tightest near `horizon`."""
    surprise = -2 * math.log(min(delta, 0.5))
    return horizon / (surprise + math.log1p(surprise))


def mixture(n: Array, prior: float, delta: float, *, two_sided: bool) -> Floats:
    """Robbins' normal mixture boundary, in standard errors."""
    growth = np.sqrt(1 + n / prior)
    odds = growth / delta if two_sided else 1 + growth / (2 * delta)
    quantiles: Floats = np.sqrt(2 * (1 + prior / np.maximum(n, 1)) * np.log(odds))
    return quantiles


def mixture_tail(n: Array, prior: float, quantile: Floats, *, two_sided: bool) -> Floats:
    """The `delta` at which `mixture` returns `quantile`."""
    growth = np.sqrt(1 + n / prior)
    with np.errstate(over="ignore", divide="ignore"):
        odds = np.exp(np.maximum(quantile, 0) ** 2 / (2 + 2 * prior / np.maximum(n, 1)))
        tail: Floats = growth / odds if two_sided else growth / (2 * (odds - 1))
    return tail
