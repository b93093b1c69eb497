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
from tailsafe.diagnostics.dominance import dominant_rows
from tailsafe.diagnostics.profile import Profile, profile_of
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
        effective_n: How many independent rows the values are worth, as `mean` judges them.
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
    effective_n: float
    findings: dict[str, str]
    _tail: Tail

    def __repr__(self) -> str:
        facts = f"{text.counted(self.n, 'value')}, {self.missing:,} missing, {self.zeros:,} zero"
        if not math.isnan(self.tail_index):
            limits = f"[{self.tail_index_low:.2g}, {self.tail_index_high:.2g}]"
            facts += f"; tail index {self.tail_index:.2g} {limits}"
        lines = [f"- {sentence}" for sentence in self.findings.values()] or ["No findings."]
        return "\n".join([facts, *lines])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the heavier tail on log-log axes.

        Returns:
            The axes drawn on: `ax`, or new ones.

        Raises:
            ImportError: If the `plot` extra is not installed.
        """
        from tailsafe.plots.tail import draw_tail

        tail = self._tail
        if not tail.is_upper:
            xlabel = f"Distance below {text.number(tail.origin)}"
        elif tail.origin != 0:
            xlabel = f"Distance above {text.number(tail.origin)}"
        else:
            xlabel = "Value"
        return draw_tail(
            ax,
            sizes=tail.sizes,
            shares=tail.shares,
            index=tail.index.estimate,
            n_fitted=tail.n_fitted,
            xlabel=xlabel,
        )


def diagnose(x: Any) -> Diagnosis:
    """Look for what would mislead an ordinary interval, or any interval, in a column.

    Give the values in their original order, since drift and correlation are read from it.

    Args:
        x: An array, list or frame column. Missing values are skipped and counted.

    Returns:
        A `Diagnosis`, whose `findings` are empty if nothing calls for care.

    Raises:
        ValueError: If `x` has no values, an infinite one, or more than one dimension.
        TypeError: If `x` holds anything but numbers, or is an iterator: it is read twice.

    Examples:
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(50, 5, 1000)
        >>> x[120] = 5000
        >>> found = diagnose(x)
        >>> list(found.findings), found.dominant_rows
        (['dominant rows'], (120,))
    """
    return diagnosis_of(profile_of(x), lambda positions: [f"position {i}" for i in positions])


@np.errstate(over="ignore", invalid="ignore")  # Values near the largest float yield no finding.
def diagnosis_of(profile: Profile, name_rows: Callable[[Ints], list[str]]) -> Diagnosis:
    """`name_rows` turns positions in the column into the names that the findings use."""
    tail = heavier_tail(profile)
    dominant = dominant_rows(profile)
    cap = findings.cap(profile)
    sentences = {
        "missing": findings.missing(profile),
        "zeros": findings.zeros(profile),
        "heavy tail": None if cap else findings.heavy_tail(tail),  # A cap ends any tail.
        "dominant rows": findings.dominance(dominant, name_rows),
        "cap": cap,
        **findings.order(profile),
    }
    return Diagnosis(
        n=profile.n,
        missing=profile.missing,
        zeros=profile.zeros,
        tail_index=tail.index.estimate,
        tail_index_low=tail.index.low,
        tail_index_high=tail.index.high,
        dominant_rows=() if dominant is None else tuple(dominant.positions.tolist()),
        effective_n=float(profile.default_mean.effective_n[0]),
        findings={kind: sentence for kind, sentence in sentences.items() if sentence},
        _tail=tail,
    )
