"""Read comparisons off the summaries of arms."""

import dataclasses
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from tailsafe.core import catoni, clipping, text, two_arms, two_arms_bound
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Floats
from tailsafe.means import readout
from tailsafe.means.comparison import Comparison, Experiment, Verdict
from tailsafe.means.results import Estimate
from tailsafe.means.settings import Settings

MOST_ARMS = 1000
_TINY = sys.float_info.min
_UNBOUNDED_LIFT = "The lift is unbounded: the data do not yet rule out a control mean of 0."

Pair = tuple[Settings, Settings]


class _Effect(NamedTuple):
    """The difference's estimate and limits, the p-value, and the limits of the control's mean."""

    limits: Floats
    pvalue: float
    base: tuple[float, float]


def compare_arms(
    labels: list[Any],
    summaries: Summaries,
    control: Any,
    settings: Pair,
    raw: Summaries | None = None,
    notes: tuple[str, ...] = (),
) -> Experiment:
    """Each arm against the control. `raw` holds the metric itself, if `summaries` is derived."""
    check_arms(labels, summaries, control)
    base = labels.index(control)
    arms = {}
    for i, label in enumerate(labels):
        if i != base:
            rows = np.array([base, i])
            pair = contrast(summaries.take(rows), settings, len(labels) - 1, raw and raw.take(rows))
            arms[label] = dataclasses.replace(pair, notes=pair.notes + notes)
    every_note = dict.fromkeys(note for arm in arms.values() for note in arm.notes)
    return Experiment(labels[base], arms, tuple(every_note))


def check_arms(labels: list[Any], summaries: Summaries, control: Any) -> None:
    if control not in labels:
        raise ValueError(
            f"control {control!r} is not among the arms: {text.listed(labels) or 'none'}"
        )
    if not 2 <= len(labels) <= MOST_ARMS:
        raise ValueError(f"there must be from 2 to {MOST_ARMS:,} arms, got {text.listed(labels)}")
    if (empty := np.flatnonzero(summaries.n == 0)).size:
        raise ValueError(f"arm {labels[empty[0]]!r} has no values")


def contrast(
    both: Summaries, settings: Pair, comparisons: int = 1, raw: Summaries | None = None
) -> Comparison:
    """Row 1 against row 0, as one of several `comparisons` that share the error rate."""
    arms = [both.take(np.array([i])) for i in (0, 1)]
    raw_arms = arms if raw is None else [raw.take(np.array([i])) for i in (0, 1)]
    control, treatment = map(_own_mean, arms, raw_arms, settings)
    shared = settings[0]
    each = dataclasses.replace(shared, confidence_level=1 - shared.delta / comparisons)
    if shared.guarantee == "finite-sample":
        effect = _bounded(arms, settings, each, (control.estimate, treatment.estimate))
    else:
        limits, pvalues = approximate_differences(arms[0], arms[1], each, *raw_arms)
        effect = _Effect(limits[:, 0], float(pvalues[0]), (control.low, control.high))
    difference = readout.open_side(effect.limits, shared.alternative)
    pvalue = _agreeing(difference, min(effect.pvalue * comparisons, 1.0), shared.delta)
    lift = _lift(arms, each, effect, control.estimate)
    notes: tuple[str, ...] = ()
    if readout.is_unbounded(difference, shared.alternative):
        notes = (readout.too_little_data(shared.guarantee, shared.outliers),)
    lift_notes = notes or (_UNBOUNDED_LIFT,) * bool(readout.is_unbounded(lift, shared.alternative))

    def result(limits: Floats, plain: float, notes: tuple[str, ...]) -> Estimate[float]:
        estimate, low, high = limits.tolist()
        n, missing = control.n + treatment.n, control.missing + treatment.missing
        promise = shared.confidence_level, shared.guarantee, shared.anytime
        return Estimate(estimate, low, high, *promise, n, missing, plain, notes)

    plain = treatment.sample_mean - control.sample_mean
    verdict: Verdict = (
        "higher" if difference[1] > 0 else "lower" if difference[2] < 0 else "not yet known"
    )
    effects = (
        result(difference, plain, notes),
        result(lift, _over(plain, control.sample_mean), lift_notes),
    )
    return Comparison(verdict, *effects, pvalue, control, treatment, lift_notes)


def approximate_differences(
    control: Summaries, treatment: Summaries, settings: Settings, *raw: Summaries
) -> tuple[Floats, Floats]:
    """The limits, as three rows, and the p-values of each pair of rows."""
    n = _deciding_size(control, treatment, settings)
    found = two_arms.differences(
        control.arrays, treatment.arrays, settings.quantile(n), _rules(settings)
    )
    evidence = {"greater": found[3], "less": found[4], "two-sided": found[3:].max(axis=0)}
    pvalues = settings.pvalue(n, evidence[settings.alternative])
    unreadable = ~readout.has_spread(settings, *(raw or (control, treatment))) | np.isnan(
        found
    ).any(axis=0)
    found[1, unreadable], found[2, unreadable], pvalues[unreadable] = -np.inf, np.inf, 1.0
    return found[:3], pvalues


def _deciding_size(control: Summaries, treatment: Summaries, settings: Settings) -> Any:
    return (np.maximum if settings.anytime else np.minimum)(control.n, treatment.n)


def _rules(settings: Settings) -> two_arms.Rules:
    budget = clipping.clip_budget(2 * settings.side_delta)
    return two_arms.Rules(
        settings.kept, budget, settings.outliers, two_arms.LEAST_LEAN[settings.anytime]
    )


def _own_mean(arm: Summaries, raw: Summaries, settings: Settings) -> Estimate[float]:
    settings = dataclasses.replace(settings, alternative="two-sided")
    return readout.as_estimate(readout.intervals(arm, settings, raw), arm, settings)


def _bounded(
    arms: list[Summaries], settings: Pair, each: Settings, centres: tuple[float, float]
) -> _Effect:
    bounds: Any = (settings[0].bound, settings[1].bound)
    # A one-sided test keeps a little for its other side, which the lift needs to size the control.
    shares = {"two-sided": (0.5, 0.5), "greater": (0.98, 0.02), "less": (0.02, 0.98)}[
        each.alternative
    ]
    levels = [catoni.threshold(share * each.delta, each.outliers) for share in shares]
    level = min(levels)
    if each.anytime:
        bets = two_arms_bound.anytime_bets(bounds, level, each.horizon)
    else:
        bets = two_arms_bound.one_look_bets((int(arms[0].n[0]), int(arms[1].n[0])), bounds, level)
    (low, base_high, above), (high, base_low, below) = (
        two_arms_bound.bound_side(
            arms[0].arrays, arms[1].arrays, bounds, centres, bets, side_level, up
        )
        for side_level, up in zip(levels, (1.0, -1.0), strict=True)
    )
    above, below = (
        above * shares[0] * (each.alternative != "less"),
        below * shares[1] * (each.alternative != "greater"),
    )
    pvalue = math.exp(
        min(catoni.threshold(1.0, each.outliers) - math.log(max(above, below, _TINY)), 0)
    )
    if pvalue < each.delta:  # It rests on a different grid, and what it rejects is rejected too.
        low, high = (max(low, _TINY), high) if above > below else (low, min(high, -_TINY))
    estimate = min(max(centres[1] - centres[0], low), high)
    return _Effect(np.array([estimate, low, high]), pvalue, (base_low, base_high))


def _agreeing(difference: Floats, pvalue: float, delta: float) -> float:
    """The p-value, moved across `delta` if rounding or a grid left it on the other side."""
    excludes_zero = difference[1] > 0 or difference[2] < 0
    return min(pvalue, delta * (1 - 1e-9)) if excludes_zero else max(pvalue, delta)


def _over(difference: float, base: float) -> float:
    return difference / abs(base) if base else math.nan


def _lift(arms: list[Summaries], settings: Settings, effect: _Effect, base: float) -> Floats:
    estimate, low, high = effect.limits.tolist()
    largest = max(map(abs, effect.base))
    smallest = 0.0 if effect.base[0] <= 0 <= effect.base[1] else min(map(abs, effect.base))
    if smallest and settings.guarantee == "approximate" and min(-low, high) < math.inf:
        quantile = settings.quantile(_deciding_size(arms[0], arms[1], settings))[0]
        lift = two_arms.lift_interval(arms[0].arrays, arms[1].arrays, quantile, _rules(settings))
    else:  # Divide the two intervals.
        lift = np.array([_over(estimate, base), -math.inf, math.inf])
        for i, limit, is_far in ((1, low, low <= 0), (2, high, high >= 0)):
            if size := smallest if is_far else largest:
                lift[i] = limit / size if math.isfinite(limit) else limit
    # A lift of 0 is the test of the difference itself.
    lift[1] = max(lift[1], _TINY) if low > 0 else min(lift[1], 0.0)
    lift[2] = min(lift[2], -_TINY) if high < 0 else max(lift[2], 0.0)
    lift[0] = np.clip(lift[0], lift[1], lift[2])
    return readout.open_side(lift, settings.alternative)
