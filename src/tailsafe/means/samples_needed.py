"""`samples_needed`: how much data a given precision takes."""

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Moment
from tailsafe.intervals import majority
from tailsafe.intervals.moment_bound import bound_of, catoni_limits
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.summary import Summaries


def samples_needed(
    half_width: float,
    *,
    sigma: float | None = None,
    moment: Moment | None = None,
    confidence_level: float = 0.95,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> int:
    """The sample size at which `mean`, with these options, narrows to this half-width.

    Returns:
        A planning figure: the size that works for clean, symmetric data whose spread is right at
        the bound. The width varies a little with the data, and coverage does not depend on it.

    Raises:
        ValueError: Without `sigma` or `moment`, or if it would take more than 1e15 values.

    Examples:
        >>> samples_needed(0.1, sigma=2)
        2957
    """
    target = checks.positive("half_width", half_width)
    settings = Settings(
        confidence_level=confidence_level,
        sigma=sigma,
        moment=moment,
        outliers=outliers,
        anytime=anytime,
        horizon=horizon,
        alternative=alternative,
    )
    if not settings.has_moment_bound:
        raise InputError("samples_needed needs sigma or moment, as the width grows with the spread")
    spread = bound_of(settings).spread

    def is_enough(n: int) -> bool:
        if n > 4 * checks.MOST_VALUES:  # The search overshoots on its way up.
            raise InputError(f"half_width={half_width!r} would take more than 1e15 values")
        counts = np.array([[n // 2, n % 2, n // 2]])
        sample = Summaries.of_counts(np.array([-spread, 0.0, spread]), counts, settings.kept)
        interval = catoni_limits(sample, settings).at(0)
        distance = interval.high if alternative == "less" else -interval.low
        return distance <= target

    return majority.first_true(is_enough, 1)
