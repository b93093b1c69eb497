"""Read comparisons off the summaries of arms."""

import dataclasses
from typing import Any

import numpy as np

from tailsafe.core import text
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Floats
from tailsafe.means import effects, readout
from tailsafe.means.comparison import Comparison, Experiment, Verdict
from tailsafe.means.results import Estimate
from tailsafe.means.settings import Settings

MOST_ARMS = 1000
_UNBOUNDED_LIFT = "The lift is unbounded: the data do not yet rule out a control mean of 0."

Pair = tuple[Settings, Settings]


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
    own = _single_rows(summaries)
    own_raw = own if raw is None else _single_rows(raw)
    arms = {}
    for i, label in enumerate(labels):
        if i != base:
            raw_arms = [own_raw[base], own_raw[i]]
            pair = contrast([own[base], own[i]], settings, len(labels) - 1, raw_arms)
            arms[label] = dataclasses.replace(pair, notes=pair.notes + notes)
    every_note = dict.fromkeys(note for arm in arms.values() for note in arm.notes)
    return Experiment(labels[base], arms, tuple(every_note))


def _single_rows(summaries: Summaries) -> list[Summaries]:
    return [summaries.take(np.array([i])) for i in range(len(summaries))]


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
    arms: list[Summaries], settings: Pair, comparisons: int = 1, raw: list[Summaries] | None = None
) -> Comparison:
    """The second arm against the first, as one of `comparisons` that share the error rate."""
    raw_arms = raw or arms
    control, treatment = map(_own_mean, arms, raw_arms, settings)
    shared = settings[0]
    each = dataclasses.replace(shared, confidence_level=1 - shared.delta / comparisons)
    if shared.guarantee == "finite-sample":
        bounds = settings[0].bound, settings[1].bound
        effect = effects.bounded_effect(arms, bounds, each, (control.estimate, treatment.estimate))
    else:
        limits, pvalues = effects.approximate_differences(arms[0], arms[1], each, *raw_arms)
        effect = effects.Effect(limits[:, 0], float(pvalues[0]), (control.low, control.high))
    difference = readout.open_side(effect.limits, shared.alternative)
    pvalue = _agreeing(difference, min(effect.pvalue * comparisons, 1.0), shared.delta)
    lift = effects.lift_limits(arms, each, effect, control.estimate)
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
    absolute = result(difference, plain, notes)
    relative = result(lift, effects.relative(plain, control.sample_mean), lift_notes)
    return Comparison(verdict, absolute, relative, pvalue, control, treatment, lift_notes)


def _own_mean(arm: Summaries, raw: Summaries, settings: Settings) -> Estimate[float]:
    settings = dataclasses.replace(settings, alternative="two-sided")
    return readout.as_estimate(readout.intervals(arm, settings, raw), arm, settings)


def _agreeing(difference: Floats, pvalue: float, delta: float) -> float:
    """The p-value, moved across `delta` if rounding or a grid left it on the other side."""
    excludes_zero = difference[1] > 0 or difference[2] < 0
    return min(pvalue, delta * (1 - 1e-9)) if excludes_zero else max(pvalue, delta)
