"""The checks behind a diagnosis. Each returns one sentence that says what to do, or nothing.

Their levels are set so that clean normal data raise none of them in well over 95% of samples.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from tailsafe.base import text
from tailsafe.base.types import Ints
from tailsafe.diagnostics.dominance import DominantRows
from tailsafe.diagnostics.profile import Profile
from tailsafe.diagnostics.row_order import STRETCHES
from tailsafe.diagnostics.tail import Tail
from tailsafe.intervals.notes import worth

_HEAVY_INDEX = 3  # Below this tail index, the skew is infinite.
_INFINITE_VARIANCE_INDEX = 2
_UNRELIABLE_MEAN_INDEX = 1.3

_FEWEST_AT_CAP = 5
_FEWEST_DISTINCT = 10  # With fewer distinct values, the maximum is just the top of a scale.
_CAP_NEIGHBOURS = 5  # A cap is far more common than this many distinct values just below it:
_CAP_RATIO = 4  # by this factor.

_FEWEST_SORTED_STEPS = 8  # Sorted rows are no accident if the value changes this often,
_FEWEST_SORTED_DIFFERING = 20  # or if this many differ from the most common value.
_FEWEST_FOR_ORDER = 50  # Values off the most common one; with fewer, the tests on order misfire.
_LEAST_VARIANCE = 1e-12  # Of values scaled to [-1, 1]. Less is only rounding.
_LEAST_CORRELATION = 0.05
_CORRELATION_ERRORS = 3.5  # Standard errors from 0.
_DRIFT_LEVEL = 0.002


def missing(profile: Profile) -> str | None:
    if profile.missing == 0:
        return None
    share = profile.missing / (profile.missing + profile.n)
    return (
        f"Skipped {text.counted(profile.missing, 'missing value')} ({share:.1%}); "
        "if they mean that nothing happened, count them as 0."
    )


def zeros(profile: Profile) -> str | None:
    if profile.zeros < profile.n / 10:
        return None
    if profile.zeros == profile.n:
        return "Every value is 0; check that this is the right column."
    return (
        f"{profile.zeros / profile.n:.1%} of the values are 0, so precision rests on the other "
        f"{profile.n - profile.zeros:,}; keep the zeros, as the mean counts them."
    )


def heavy_tail(tail: Tail) -> str | None:
    index = tail.index
    if math.isnan(index.high) or index.high >= _HEAVY_INDEX:
        return None
    if index.estimate < _UNRELIABLE_MEAN_INDEX:
        advice = "so unseen values may carry much of the mean; even the far limit may fall short"
    elif index.estimate < _INFINITE_VARIANCE_INDEX:
        advice = "so the variance may be infinite; avoid the t-interval, and prefer moment to sigma"
    else:
        advice = "so the t-interval misses more often than it says; use tailsafe's"
    side = "upper" if tail.is_upper else "lower"
    return f"The {side} tail is heavy (index {index.estimate:.2g}), {advice}."


def dominance(rows: DominantRows | None, name_rows: Callable[[Ints], list[str]]) -> str | None:
    if rows is None:
        return None
    names = name_rows(rows.positions)
    listed = ", ".join(
        f"{name} ({text.number(value)})" for name, value in zip(names, rows.values, strict=True)
    )
    subject = listed[0].upper() + listed[1:]  # `capitalize` would lower a file's name.
    shares = f"{rows.variance_share:.0%} of the variance"
    if rows.total_share is not None:
        shares += f" and {rows.total_share:.1%} of the total"
    if len(names) == 1:
        return f"{subject} holds {shares}; check that it is real, and if not, set outliers."
    return f"{subject} hold {shares}; check that they are real, and if not, set outliers."


def cap(profile: Profile) -> str | None:
    maximum = profile.extremes[-1]
    kept = profile.summary.kept
    if profile.at_maximum < kept / 2:
        values = profile.extremes[-kept:]
        rows_per_value = 1.0
    else:  # The maximum crowds its neighbours out of the extremes.
        values = profile.sample
        rows_per_value = profile.n / len(values)
    _, counts = np.unique(values[values < maximum], return_counts=True)
    if len(counts) < _FEWEST_DISTINCT:
        return None
    usual_count = counts[-_CAP_NEIGHBOURS:].mean() * rows_per_value
    if profile.at_maximum < max(_FEWEST_AT_CAP, _CAP_RATIO * usual_count):
        return None
    return (
        f"{profile.at_maximum:,} values equal the maximum, {text.number(maximum)}, which looks "
        "like a cap; get the uncapped values, or report this as a capped mean."
    )


def order(profile: Profile) -> dict[str, str]:
    """At most one kind of dependence on row order, with its sentence."""
    if _is_sorted(profile):
        advice = "one look is fine, but shuffle them before watching"
        return {"sorted": f"The rows are sorted by value; {advice}."}
    effective_n = profile.default_mean.effective_n[0]
    if effective_n < profile.n:
        sentence = (
            f"Neighbouring rows are alike, and {worth(effective_n)}; the default interval allows "
            "for that, and a t-interval does not. If rows share a user or a period, name it as the "
            "unit."
        )
        return {"autocorrelation": sentence}
    if profile.differing < _FEWEST_FOR_ORDER or profile.order.variance() < _LEAST_VARIANCE:
        return {}
    correlation = profile.order.autocorrelation()
    threshold = max(_LEAST_CORRELATION, _CORRELATION_ERRORS / math.sqrt(profile.n))
    statistic = profile.order.drift_statistic()
    if correlation > threshold:
        # Correlated neighbours alone would spread the stretches by this factor.
        statistic /= (1 + correlation) / max(1 - correlation, 1e-9)
    if special.chdtrc(STRETCHES - 1, statistic) < _DRIFT_LEVEL:
        sentence = (
            "The mean changes from one part of the rows to another, so an interval describes only "
            "this mixture; estimate each period or segment on its own."
        )
        return {"drift": sentence}
    if abs(correlation) > threshold:
        sentence = (
            f"Neighbouring rows are correlated ({correlation:.2f}), though too little or too "
            "briefly to widen the interval; if rows share a user or a period, name it as the unit."
        )
        return {"autocorrelation": sentence}
    return {}


def _is_sorted(profile: Profile) -> bool:
    if profile.order.rises and profile.order.falls:
        return False
    steps = profile.order.rises + profile.order.falls
    differing = min(profile.differing, profile.n / 4)
    return steps >= _FEWEST_SORTED_STEPS or differing >= _FEWEST_SORTED_DIFFERING
