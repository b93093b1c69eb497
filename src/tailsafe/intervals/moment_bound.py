"""The `finite-sample` interval under `sigma` or `moment`. Proved in docs/proofs.md."""

import functools
import math

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import catoni
from tailsafe.kernels.catoni import KNEE, PSI_MAX, Bound, Mixture
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.summary import Summaries

_N_RATES = 48  # Each rate suits twice the sample size of the one before, up to about 1e15.
_ONE_LOOK = Mixture(np.empty(0), np.empty(0))


def bound_of(settings: Settings) -> Bound:
    """The assumption that `sigma` or `moment` states."""
    if settings.moment is not None:
        power, size = settings.moment
        return Bound(power, size ** (1 / power), curvature(power))
    assert settings.sigma is not None
    return Bound(2.0, settings.sigma, curvature(2.0))


@functools.cache
def curvature(power: float) -> float:
    """An upper bound on the least `C` with `exp(psi(u)) <= 1 + u + C * |u|**power` for all `u`."""
    if power == 2:
        return 0.5
    # Between the knees: the excess over u**2 has slope below 1, so a cell's width covers its gap.
    edges, width = np.linspace(-KNEE, KNEE, 40_001, retstep=True)
    u = (edges[1:] + edges[:-1]) / 2
    excess = (np.expm1(u - u**3 / 6) - u) / u**2 + width
    between = float(np.max(excess * (np.abs(u) + width / 2) ** (2 - power)))
    # Above the upper knee the ratio is smaller. Below the lower one it has this single peak.
    gap = -math.expm1(-PSI_MAX)
    peak = max(KNEE, power * gap / (power - 1))
    below: float = (peak - gap) / peak**power * (1 + 1e-12)
    return max(between, below)


def threshold(side_delta: float, outliers: int) -> float:
    """The log wealth that rejects a mean. A corrupt value adds at most `2 * PSI_MAX` to it."""
    return -math.log(side_delta) + 2 * PSI_MAX * outliers


def anytime_mixture(needed: float, bound: Bound, horizon: int | None) -> Mixture:
    """Bets fixed before any data, to reach a log wealth of `needed`.

    They are tuned for 1e3 to 1e6 values, or for a horizon.
    """
    steps = np.arange(_N_RATES)
    if horizon is None:
        weights = 1 / (np.abs(steps - 8) + 6) ** 2
    else:
        best_rate = catoni.one_look_rate(float(horizon), needed, bound)
        best_step = bound.power * math.log2(KNEE / best_rate)
        weights = 1 / (np.abs(steps - best_step) + 2) ** 2
    rates = KNEE * 2.0 ** (-steps / bound.power)
    return Mixture(rates, np.log(weights / weights.sum()))


def catoni_limits(summaries: Summaries, settings: Settings) -> Limits:
    bound = bound_of(settings)
    needed = threshold(settings.side_delta, settings.outliers)
    mixture = _ONE_LOOK
    if settings.anytime:
        mixture = anytime_mixture(needed, bound, settings.horizon)
    limits = Limits.unbounded(len(summaries))
    catoni.catoni_intervals(summaries.arrays, mixture, bound, needed, limits)
    return limits


def check_bound(summaries: Summaries, settings: Settings, outer_outliers: int = 0) -> None:
    """Raise if the data refute `sigma` or `moment`: a narrow interval would be a wrong answer.

    `outer_outliers` are those allowed by an enclosing median of groups, and are ignored too.
    """
    if not settings.has_moment_bound:
        return
    outliers = max(settings.outliers, outer_outliers)
    spread = catoni.refuting_spread(summaries.arrays, bound_of(settings), outliers)
    if spread > 0:
        name = "sigma" if settings.moment is None else "moment"
        raise InputError(
            f"the data contradict {name}={getattr(settings, name)}: even without their most "
            f"extreme values, their standard deviation is {spread:.4g}. Give a larger {name}, "
            "or leave it out"
        )
