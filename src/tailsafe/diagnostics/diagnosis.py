"""`diagnose`: what in a sample calls for care."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tailsafe.base import text
from tailsafe.base.results import Result
from tailsafe.base.types import Ints
from tailsafe.diagnostics import findings
from tailsafe.diagnostics.profile import Profile, profile
from tailsafe.diagnostics.tail import Tail, heavier_tail

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """Facts about a sample, and what to do about them.

    Attributes:
        n: Values present.
        missing: Values skipped.
        zeros: Values equal to 0.
        tail_index: Hill's estimate for the heavier tail; moments from this order up are infinite.
            NaN if there are too few values. It reads light tails as large, not infinite.
        tail_index_low: Its lower 95% limit, for a tail that is a power law.
        tail_index_high: Its upper limit.
        dominant_rows: Positions, from 0, of the values that carry the variance or the total.
        findings: One sentence for each of `missing`, `zeros`, `heavy tail`, `dominant rows`, `cap`,
            and `sorted`, `drift` or `autocorrelation`, where it applies. Empty for clean data.
    """

    n: int
    missing: int
    zeros: int
    tail_index: float
    tail_index_low: float
    tail_index_high: float
    dominant_rows: tuple[int, ...]
    findings: dict[str, str]
    _tail: Tail

    def __repr__(self) -> str:
        limits = f"[{self.tail_index_low:.2g}, {self.tail_index_high:.2g}]"
        index = f"tail index {self.tail_index:.2g} {limits}"
        facts = f"{text.counted(self.n, 'value')}, {self.missing:,} missing, {self.zeros:,} zero"
        lines = [f"- {sentence}" for sentence in self.findings.values()] or ["No findings."]
        return "\n".join([facts if math.isnan(self.tail_index) else f"{facts}; {index}", *lines])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the heavier tail on log-log axes. Needs the `plot` extra."""
        from tailsafe.plots.tail import draw_tail

        tail = self._tail
        xlabel = f"Distance {'above' if tail.side > 0 else 'below'} {text.number(tail.origin)}"
        xlabel = "Value" if tail.origin == 0 and tail.side > 0 else xlabel
        return draw_tail(ax, tail.sizes, tail.shares, tail.estimate, tail.fitted, xlabel)


def diagnose(x: Any) -> Diagnosis:
    """Look for what would mislead an ordinary interval, or any interval, in a column.

    Give the values in their original order, since drift and correlation are read from it.

    Examples:
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(50, 5, 1000)
        >>> x[120] = 5000
        >>> found = diagnose(x)
        >>> list(found.findings), found.dominant_rows
        (['dominant rows'], (120,))
    """
    return diagnosis_of(profile(x), lambda positions: [f"position {i}" for i in positions])


@np.errstate(over="ignore", invalid="ignore")  # Values near the largest float yield no finding.
def diagnosis_of(found: Profile, name_rows: Callable[[Ints], list[str]]) -> Diagnosis:
    tail, cap = heavier_tail(found), findings.cap(found)
    positions, shares = findings.dominant_rows(found)
    sentences = [
        ("missing", findings.missing(found)),
        ("zeros", findings.zeros(found)),
        ("heavy tail", None if cap else findings.heavy_tail(tail)),  # A cap ends any tail.
        ("dominant rows", findings.dominance(found, positions, shares, name_rows)),
        ("cap", cap),
        findings.order(found) or ("order", None),
    ]
    counts = found.n, int(found.summary.missing[0]), found.zeros
    dominant = tuple(positions.tolist())
    applying = {kind: sentence for kind, sentence in sentences if sentence}
    return Diagnosis(*counts, tail.estimate, tail.low, tail.high, dominant, applying, tail)
