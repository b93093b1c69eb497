"""How many standard errors an approximate interval reaches, for one look or for any number."""

import functools
import math

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.intervals.settings import Settings
from tailsafe.intervals.tuned import DEFAULT_HORIZON
from tailsafe.kernels.student import student_quantiles, student_tails


def quantiles(n: Array, settings: Settings) -> Floats:
    """How many standard errors a limit lies from the mean, for each sample size."""
    if not settings.anytime:
        return student(n, settings.side_delta)
    # Robbins' normal mixture boundary.
    prior = _prior_size(settings)
    growth = np.sqrt(1 + n / prior)
    if settings.is_two_sided:
        odds = growth / settings.delta
    else:
        odds = 1 + growth / (2 * settings.delta)
    return np.asarray(np.sqrt(2 * (1 + prior / np.maximum(n, 1)) * np.log(odds)))


def pvalues(n: Array, quantile: Floats, settings: Settings) -> Floats:
    """The error rate at which `quantiles` would return these values."""
    if settings.anytime:
        rates = _mixture_error_rates(n, quantile, settings)
    else:
        n_sides = 2 if settings.is_two_sided else 1
        rates = n_sides * student_tails(quantile, _degrees_of_freedom(n))
    return np.minimum(rates, 1)


def student(n: Array, side_delta: float) -> Floats:
    """Student's upper `side_delta` quantile for each sample size."""
    if len(n) == 1:
        return np.array([_one_student(n.item(), side_delta)])
    sizes, inverse = np.unique(n, return_inverse=True)
    return student_quantiles(side_delta, _degrees_of_freedom(sizes))[inverse]


@functools.lru_cache(maxsize=1024)
def _one_student(n: float, side_delta: float) -> float:
    return float(student_quantiles(side_delta, _degrees_of_freedom(np.array([n])))[0])


def _degrees_of_freedom(n: Array) -> Floats:
    return np.maximum(n - 1.0, 1.0)


def _prior_size(settings: Settings) -> float:
    """The normal mixture's parameter that makes its boundary tightest near the horizon."""
    surprise = -2 * math.log(min(2 * settings.side_delta, 0.5))
    return (settings.horizon or DEFAULT_HORIZON) / (surprise + math.log1p(surprise))


@np.errstate(over="ignore", divide="ignore")
def _mixture_error_rates(n: Array, quantile: Floats, settings: Settings) -> Floats:
    prior = _prior_size(settings)
    growth = np.sqrt(1 + n / prior)
    odds = np.exp(np.maximum(quantile, 0) ** 2 / (2 + 2 * prior / np.maximum(n, 1)))
    if settings.is_two_sided:
        return np.asarray(growth / odds)
    return np.asarray(growth / (2 * (odds - 1)))
