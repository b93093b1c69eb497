"""The `approximate` interval, which needs no assumption about the values' size."""

import math

from tailsafe.base.types import Bools
from tailsafe.intervals.quantiles import quantiles
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import clipping
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.summary import Summaries


def clip_budget(delta: float) -> float:
    """The most values that get clipped. Tuned: above 1, so that one wild value always is."""
    return max(math.log(2 / delta) / 2, 1.5)


def clipped_limits(summaries: Summaries, settings: Settings) -> Limits:
    limits = Limits.unbounded(len(summaries))
    clipping.clipped_intervals(
        summaries.arrays,
        quantiles(summaries.n, settings),
        clip_budget(2 * settings.side_delta),
        settings.outliers,
        limits,
    )
    return limits


def has_spread(settings: Settings, *arms: Summaries) -> Bools:
    """For each row, whether enough values differ from their own arm's most common one."""
    counts = [clipping.differing_counts(arm.arrays, settings.outliers) for arm in arms]
    enough: Bools = sum(counts[1:], start=counts[0]) >= clipping.FEWEST_DIFFERING
    return enough
