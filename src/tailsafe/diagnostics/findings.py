"""The checks behind a diagnosis. Each returns one sentence that says what to do, or nothing.

Their levels are set so that clean normal data raise none of them in well over 95% of samples.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from tailsafe.base import text
from tailsafe.base.types import Ints
from tailsafe.diagnostics.profile import STRETCHES, Profile
from tailsafe.diagnostics.tail import Tail
from tailsafe.kernels.sums import moments

_LEVEL = 0.002
_FEWEST_FOR_ORDER = 50  # Values off the most common one; with fewer, the tests on order misfire.


def missing(found: Profile) -> str | None:
    if not (count := int(found.summary.missing[0])):
        return None
    return (
        f"Skipped {text.counted(count, 'missing value')} ({count / (count + found.n):.1%}); "
        "if they mean that nothing happened, count them as 0."
    )


def zeros(found: Profile) -> str | None:
    if found.zeros < found.n / 10:
        return None
    return (
        f"{found.zeros / found.n:.1%} of the values are 0, so precision rests on the other "
        f"{found.n - found.zeros:,}; keep the zeros, as the mean counts them."
    )


def heavy_tail(tail: Tail) -> str | None:
    if not tail.high < 3:
        return None
    opening = (
        f"The {'upper' if tail.side > 0 else 'lower'} tail is heavy (index {tail.estimate:.2g})"
    )
    if tail.estimate < 1.3:
        advice = "so unseen values may carry much of the mean; even the far limit may fall short"
    elif tail.estimate < 2:
        advice = "so the variance may be infinite; avoid the t-interval, and prefer moment to sigma"
    else:
        advice = "so the t-interval misses more often than it says; use tailsafe's"
    return f"{opening}, {advice}."


def dominant_rows(found: Profile) -> tuple[Ints, str]:
    """The rows that carry the variance or the total and are far past normal, and their shares."""
    extremes, bulk = found.summary.parts()
    n, mean, std, _ = moments(extremes, bulk)
    if n < 10 or not 0 < std < math.inf:
        return found.far_positions[:0], ""
    variance_shares = ((found.far_values / 2 - mean / 2) / std * 2) ** 2 / (n - 1)
    has_total = extremes[0] >= 0 or extremes[-1] <= 0
    total_shares = (
        found.far_values / n / mean if has_total and mean else np.zeros(len(variance_shares))
    )
    count = 0
    for j, value in enumerate(found.far_values[: int(n) // 5], 1):
        above = np.count_nonzero(found.far_values[:j] > mean)
        rest = moments(extremes[j - above : len(extremes) - above], bulk)
        limit = max(6.0, -special.stdtrit(rest.n - 1, _LEVEL / 10 / n)) * rest.std
        if abs(value - rest.mean) > limit and (
            variance_shares[j - 1] >= 0.1 or total_shares[j - 1] >= 0.05
        ):
            count = j
    total = f" and {total_shares[:count].sum():.1%} of the total" if has_total else ""
    return found.far_positions[
        :count
    ], f"{variance_shares[:count].sum():.0%} of the variance{total}"


def dominance(
    found: Profile, positions: Ints, shares: str, name_rows: Callable[[Ints], list[str]]
) -> str | None:
    if not len(positions):
        return None
    named = ", ".join(
        f"{name} ({text.number(v)})"
        for name, v in zip(name_rows(positions), found.far_values, strict=False)
    )
    verb, them = ("holds", "it is") if len(positions) == 1 else ("hold", "they are")
    advice = f"check that {them} real, and if not, set outliers"
    return f"{named[0].upper()}{named[1:]} {verb} {shares}; {advice}."


def cap(found: Profile) -> str | None:
    maximum = found.extremes[-1]
    is_exact = found.at_maximum < found.summary.kept / 2
    values = found.extremes[-found.summary.kept :] if is_exact else found.sample
    counts = np.unique(values[values < maximum], return_counts=True)[1]
    if len(counts) < 10 or found.at_maximum < max(
        5, 4 * counts[-5:].mean() * (1 if is_exact else found.n / len(values))
    ):
        return None
    return (
        f"{found.at_maximum:,} values equal the maximum, {text.number(maximum)}, which looks like "
        "a cap; get the uncapped values, or report this as a capped mean."
    )


def order(found: Profile) -> tuple[str, str] | None:
    """The kind of dependence on row order, and its sentence."""
    if min(found.rises, found.falls) == 0 and (
        found.rises + found.falls >= 8 or min(found.differing, found.n / 4) >= 20
    ):
        return (
            "sorted",
            "The rows are sorted by value; one look is fine, but shuffle them before watching.",
        )
    centre = found.stretch_sums.sum() / found.n
    variance = found.squares / found.n - centre**2
    if found.differing < _FEWEST_FOR_ORDER or variance < 1e-12:
        return None
    between = (
        found.stretch_counts * (found.stretch_sums / found.stretch_counts - centre) ** 2
    ).sum() / variance
    correlation = (found.lag_products / (found.n - 1) - centre**2) / variance
    is_correlated = abs(correlation) > max(0.05, 3.5 / math.sqrt(found.n))
    # Correlated neighbours alone would spread the stretches by this factor.
    inflation = (
        (1 + correlation) / max(1 - correlation, 1e-9) if is_correlated and correlation > 0 else 1
    )
    if special.chdtrc(STRETCHES - 1, between / inflation) < _LEVEL:
        return "drift", (
            "The mean changes from one part of the rows to another, so an interval describes only "
            "this mixture; estimate each period or segment on its own."
        )
    if is_correlated:
        return "autocorrelation", (
            f"Neighbouring rows are correlated ({correlation:.2f}), and intervals assume that "
            "they are not; if rows share a user or a period, name it as the unit."
        )
    return None
