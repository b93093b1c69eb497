"""The words and figures in which comparisons are shown, as text or as HTML."""

import math
from typing import Protocol

from tailsafe.base import text
from tailsafe.intervals.results import Estimate, interval_of

_ANYTIME = "You may look again, and stop, at any time."
_ONE_LOOK = "This holds for one look: to look again as data arrive, use anytime from the start."


class Judged(Protocol):
    """What a `Comparison` says in words."""

    @property
    def verdict(self) -> str: ...
    @property
    def margin(self) -> float | None: ...
    @property
    def margin_verdict(self) -> str | None: ...


def verdict_in_words(comparison: Judged) -> str:
    """A rise may be good or bad, so the words take no side. A margin of 0 has nothing to add."""
    if not comparison.margin or comparison.margin_verdict is None:
        return comparison.verdict
    size = text.signed_percent(abs(comparison.margin))
    if comparison.margin < 0:
        above = f"any fall is under {size}"
        below = f"the fall is over {size}"
        unknown = f"a fall of {size} is still possible"
    else:
        above = f"the rise is over {size}"
        below = f"any rise is under {size}"
        unknown = f"a rise of {size} is still possible"
    words = {"higher": above, "lower": below, "not yet known": unknown}
    return f"{comparison.verdict}, and {words[comparison.margin_verdict]}"


def promise(effect: Estimate, n_tests: int) -> str:
    sentence = f"{text.percent(effect.confidence_level)} intervals ({effect.guarantee})"
    if n_tests > 1:
        sentence += f", for all {n_tests:,} tests together (family-wise, by Bonferroni)"
    return f"{sentence}. {_ANYTIME if effect.anytime else _ONE_LOOK}"


def plain_mean(arm: Estimate) -> str:
    return text.number(arm.sample_mean, text.nearer_gap(*interval_of(arm)))


def percent_span(effect: Estimate) -> str:
    return span(effect, factor=100, unit="%")


def span(effect: Estimate, factor: float = 1, unit: str = "") -> str:
    """Such as `"2.85 [0.64, 6.99]"`."""
    values = [factor * value for value in interval_of(effect)]
    cells = []
    for value, shown in zip(values, text.round_together(*values), strict=True):
        if math.isnan(value):
            cells.append("undefined")
        elif math.isinf(value):
            cells.append(shown)
        else:
            cells.append(shown + unit)
    estimate, low, high = cells
    return f"{estimate} [{low}, {high}]"
