"""The `finite-sample` interval from a `minimum` and a `maximum`. Proved in docs/proofs.md."""

import dataclasses
import math

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.betting import Shares, betting_limits
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.summary import Summaries


def _mixture() -> Shares:
    """Shares from 0.8 down. Each suits about twice the sample size of the one before."""
    steps = np.arange(40)
    shares = 1 / (1 + 2 ** ((steps - 4) / 2))
    weights = 1 / (np.abs(steps - 10) + 8) ** 2
    return Shares(shares, weights / weights.sum())


BETS = _mixture()


def require_in_range(values: Array, settings: Settings, name: str) -> None:
    """Raise if a value is outside the range, as the guarantee would then be false."""
    if settings.minimum is not None:
        least = float(np.fmin.reduce(values, axis=None, initial=settings.minimum, dtype=float))
        if least < settings.minimum:
            raise InputError(f"{name} holds {least!r}, which is below minimum={settings.minimum!r}")
    if settings.maximum is not None:
        most = float(np.fmax.reduce(values, axis=None, initial=settings.maximum, dtype=float))
        if most > settings.maximum:
            raise InputError(f"{name} holds {most!r}, which is above maximum={settings.maximum!r}")


def range_limits(summaries: Summaries, estimates: Floats, settings: Settings) -> Limits:
    """The limits that the settings ask for, each from its own end of the range."""
    threshold = -math.log(settings.side_delta)

    def limits_from(end: float | None, sign: float) -> Floats:
        assert end is not None
        return betting_limits(summaries.arrays, end, sign, BETS, threshold, settings.outliers)

    limits = Limits.unbounded(len(summaries))._replace(estimate=estimates)
    if settings.alternative != "less":
        limits.low[:] = np.fmin(limits_from(settings.minimum, 1.0), estimates)
    if settings.alternative != "greater":
        limits.high[:] = np.fmax(limits_from(settings.maximum, -1.0), estimates)
    return limits


def rare_event_limits(summaries: Summaries, estimates: Floats, settings: Settings) -> Limits:
    """For values of 0 and 1 with too few of either to show a spread."""
    if settings.anytime:
        unit_range = dataclasses.replace(settings, minimum=0.0, maximum=1.0, horizon=None)
        return range_limits(summaries, estimates, unit_range)
    n = summaries.n
    successes = np.round(summaries.plain_means() * n)
    low = _clopper_pearson_low(successes - settings.outliers, n, settings.side_delta)
    high = 1 - _clopper_pearson_low(n - successes - settings.outliers, n, settings.side_delta)
    return Limits(estimates, np.minimum(low, estimates), np.maximum(high, estimates))


def _clopper_pearson_low(successes: Floats, n: Array, side_delta: float) -> Floats:
    from scipy import special

    low = special.betaincinv(successes, n - successes + 1, side_delta)
    return np.where(successes > 0, low, 0.0)
