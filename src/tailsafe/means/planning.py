"""`samples_needed`: how much data a given precision takes."""

import math

import numpy as np

from tailsafe.core import checks, majority
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Alternative
from tailsafe.means.readout import intervals
from tailsafe.means.settings import Settings


def samples_needed(
    half_width: float,
    *,
    sigma: float | None = None,
    moment: tuple[float, float] | None = None,
    confidence_level: float = 0.95,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> int:
    """The sample size at which `mean`, with these options, narrows to this half-width.

    A planning figure: it is the size that works for clean, symmetric data whose spread is right at
    the bound. The width varies a little with the data, and coverage does not depend on it.

    Examples:
        >>> samples_needed(0.1, sigma=2)
        2957
    """
    target = checks.positive("half_width", half_width)
    settings = Settings(confidence_level, sigma, moment, outliers, anytime, horizon, alternative)
    if (bound := settings.bound) is None:
        raise ValueError("samples_needed needs sigma or moment, as the width grows with the spread")

    def is_enough(n: int) -> bool:
        if n > 4 * checks.MOST_VALUES:
            raise ValueError(f"half_width={half_width!r} would take more than 1e15 values")
        _, low, high = intervals(_two_point_summary(n, bound.spread, settings.kept), settings)[:, 0]
        return bool((high if alternative == "less" else -low) <= target)

    return majority.first_true(is_enough, 1)


def _two_point_summary(n: int, spread: float, kept: int) -> Summaries:
    """The summary of `n` values, half at `-spread` and half at `spread`, with any odd one at 0."""
    pairs = min(n // 2, kept)
    summary = Summaries.of(np.repeat([-spread, 0.0, spread], [pairs, n % 2, pairs]), kept)
    if n // 2 > kept:
        scale = 2.0 ** math.floor(math.log2(spread))
        second = 2 * (n // 2 - kept) * (spread / scale) ** 2
        summary.bulks[0, :6] = n - 2 * kept, scale, 0.0, 0.0, second, 0.0
    return summary
