"""The difference between two arms, and the lift, as bare numbers."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from tailsafe.core import catoni, clipping, two_arms, two_arms_bound
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Floats, Ints
from tailsafe.means.readout import has_spread, open_side
from tailsafe.means.settings import Settings

_TINY = sys.float_info.min  # A limit that excludes 0 and claims nothing more.
# The error rate's shares for the lower and upper limits. A one-sided test keeps a little for its
# other side, which the lift needs to size the control.
_SHARES = {"two-sided": (0.5, 0.5), "greater": (0.98, 0.02), "less": (0.02, 0.98)}


class Effect(NamedTuple):
    """The difference's estimate and limits, the p-value, and the limits of the control's mean."""

    limits: Floats
    pvalue: float
    base: tuple[float, float]


def approximate_differences(
    control: Summaries, treatment: Summaries, settings: Settings, *raw: Summaries
) -> tuple[Floats, Floats]:
    """The limits, as three rows, and the p-values of each pair of rows."""
    n = _deciding_size(control, treatment, settings)
    quantiles, rules = settings.quantile(n), _rules(settings)
    found = two_arms.differences(control.arrays, treatment.arrays, quantiles, rules)
    evidence = {"greater": found[3], "less": found[4], "two-sided": found[3:].max(axis=0)}
    pvalues = settings.pvalue(n, evidence[settings.alternative])
    overflowed = np.isnan(found).any(axis=0)
    unreadable = overflowed | ~has_spread(settings, *(raw or (control, treatment)))
    found[1, unreadable], found[2, unreadable], pvalues[unreadable] = -np.inf, np.inf, 1.0
    return found[:3], pvalues


def _deciding_size(control: Summaries, treatment: Summaries, settings: Settings) -> Ints:
    return np.asarray((np.maximum if settings.anytime else np.minimum)(control.n, treatment.n))


def _rules(settings: Settings) -> two_arms.Rules:
    budget = clipping.clip_budget(2 * settings.side_delta)
    least_lean = two_arms.LEAST_LEAN[settings.anytime]
    return two_arms.Rules(settings.kept, budget, settings.outliers, least_lean)


def bounded_effect(
    arms: list[Summaries], bounds: Any, settings: Settings, centres: tuple[float, float]
) -> Effect:
    """The `finite-sample` effect, given each arm's bound and its own estimate."""
    shares = _SHARES[settings.alternative]
    levels = [catoni.threshold(share * settings.delta, settings.outliers) for share in shares]
    if settings.anytime:
        bets = two_arms_bound.anytime_bets(bounds, min(levels), settings.horizon)
    else:
        sizes = int(arms[0].n[0]), int(arms[1].n[0])
        bets = two_arms_bound.one_look_bets(sizes, bounds, min(levels))
    game = arms[0].arrays, arms[1].arrays, bounds, centres, bets
    low, base_high, above = two_arms_bound.bound_side(*game, levels[0], 1.0)
    high, base_low, below = two_arms_bound.bound_side(*game, levels[1], -1.0)
    above *= 0.0 if settings.alternative == "less" else shares[0]
    below *= 0.0 if settings.alternative == "greater" else shares[1]
    evidence = math.log(max(above, below, _TINY)) - catoni.threshold(1.0, settings.outliers)
    pvalue = math.exp(-max(evidence, 0))
    if pvalue < settings.delta:  # It rests on another grid, and what it rejects is rejected too.
        low, high = (max(low, _TINY), high) if above > below else (low, min(high, -_TINY))
    estimate = min(max(centres[1] - centres[0], low), high)
    return Effect(np.array([estimate, low, high]), pvalue, (base_low, base_high))


def relative(difference: float, base: float) -> float:
    return difference / abs(base) if base else math.nan


def lift_limits(arms: list[Summaries], settings: Settings, effect: Effect, base: float) -> Floats:
    estimate, low, high = effect.limits.tolist()
    largest = max(map(abs, effect.base))
    smallest = 0.0 if effect.base[0] <= 0 <= effect.base[1] else min(map(abs, effect.base))
    if smallest and settings.guarantee == "approximate" and min(-low, high) < math.inf:
        quantile = settings.quantile(_deciding_size(arms[0], arms[1], settings))[0]
        lift = two_arms.lift_interval(arms[0].arrays, arms[1].arrays, quantile, _rules(settings))
    else:  # Divide the two intervals.
        lift = np.array([relative(estimate, base), -math.inf, math.inf])
        for i, limit, is_far in ((1, low, low <= 0), (2, high, high >= 0)):
            if size := smallest if is_far else largest:
                lift[i] = limit / size if math.isfinite(limit) else limit
    # A lift of 0 is the test of the difference itself.
    lift[1] = max(lift[1], _TINY) if low > 0 else min(lift[1], 0.0)
    lift[2] = min(lift[2], -_TINY) if high < 0 else max(lift[2], 0.0)
    lift[0] = np.clip(lift[0], lift[1], lift[2])
    return open_side(lift, settings.alternative)
