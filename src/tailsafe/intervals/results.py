"""What a mean returns: one estimate, or the path of a monitor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

import numpy as np
from typing_extensions import TypeVar

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.base.types import Floats, Guarantee, Ints
from tailsafe.kernels.limits import Interval, Limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Number = TypeVar("Number", float, Floats, default=float)
Count = TypeVar("Count", int, Ints, default=int)

_LOOKS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Estimate(Result, Generic[Number, Count]):
    """An estimate and its interval. With `axis`, the numbers are arrays.

    Attributes:
        estimate: Always inside the interval. NaN only when there are no values.
        low: The lower limit, or `-inf`.
        high: The upper limit, or `inf`.
        confidence_level: The chance that the interval holds the true value.
        guarantee: `"finite-sample"` if that chance is proved, or else `"approximate"`.
        anytime: Whether the chance holds over any number of looks.
        n: Values used.
        missing: Values skipped.
        sample_mean: What plain averages give, for reconciling with totals.
        effective_n: How many independent rows the values are worth. It equals `n` unless
            neighbouring rows are alike.
        notes: Anything that a reader should know, as sentences.
    """

    estimate: Number
    low: Number
    high: Number
    confidence_level: float
    guarantee: Guarantee
    anytime: bool
    n: Count
    missing: Count
    sample_mean: Number
    effective_n: Number
    notes: tuple[Note, ...] = ()

    @property
    def promise(self) -> str:
        """The guarantee in words, such as `"approximate, one look"`."""
        return promise(self.guarantee, self.anytime)

    def __repr__(self) -> str:
        if not isinstance(self.estimate, np.ndarray):
            return with_notes([self.line()], self.notes)
        lines = [
            f"{text.percent(self.confidence_level)} intervals ({self.promise})",
            f"estimate {self.estimate}",
            f"low      {self.low}",
            f"high     {self.high}",
        ]
        return with_notes(lines, self.notes)

    def line(self, label: str = "") -> str:
        """Return a single estimate on one line, after any label and without its notes."""
        interval = Interval(float(self.estimate), float(self.low), float(self.high))
        plain = float(self.sample_mean)
        details = [self.promise, f"n = {self.n:,}"]
        if self.effective_n < self.n:
            details.append(f"effective n = {self.effective_n:,.0f}")
        if self.missing:
            details.append(f"{self.missing:,} missing")
        if is_far_from_plain(interval, plain):
            details.append(f"plain mean {text.number(plain, text.nearer_gap(*interval))}")
        estimate, low, high = text.round_together(*interval)
        level = text.percent(self.confidence_level)
        line = f"{estimate}, {level} interval [{low}, {high}] ({', '.join(details)})"
        if label:
            return f"{text.printable(label)}: {line}"
        return line

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each interval, with the plain mean beside it, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        from tailsafe.plots.intervals import draw_intervals

        indices = np.ndindex(np.shape(self.estimate))
        labels = [", ".join(map(str, index)) or "mean" for index in indices]
        limits = Limits(np.ravel(self.estimate), np.ravel(self.low), np.ravel(self.high))
        title = f"{text.percent(self.confidence_level)} interval ({self.promise})"
        return draw_intervals(ax, labels, limits, np.ravel(self.sample_mean), title=title)


def promise(guarantee: str, anytime: bool) -> str:
    looks = "anytime" if anytime else "one look"
    return f"{guarantee}, {looks}"


def interval_of(result: Estimate) -> Interval:
    return Interval(result.estimate, result.low, result.high)


def is_far_from_plain(interval: Interval, plain: float) -> bool:
    """Whether clipping moved the estimate enough that a reader should be told."""
    uncertainty = text.nearer_gap(*interval) or abs(interval.estimate) / 50
    return abs(interval.estimate - plain) > uncertainty / 20


@dataclass(frozen=True, repr=False)
class Path(Result):
    """A monitor's interval after each of the counts in `n`.

    Attributes:
        n: Values seen at each look.
        estimate: The estimate at each look.
        low: The lower limits.
        high: The upper limits.
        notes: Those of the last look.
    """

    n: Ints
    estimate: Floats
    low: Floats
    high: Floats
    notes: tuple[Note, ...] = ()

    def __len__(self) -> int:
        return len(self.n)

    def __repr__(self) -> str:
        lines = [f"Path of {text.counted(len(self), 'look')}"]
        shown = np.linspace(0, len(self) - 1, min(len(self), _LOOKS_SHOWN), dtype=int)
        for i in shown:
            estimate, low, high = text.round_together(*self._limits().at(i))
            lines.append(f"  n = {self.n[i]:,}: {estimate} [{low}, {high}]")
        return with_notes(lines, self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the band over time, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        from tailsafe.plots.band import draw_band

        return draw_band(ax, self.n, self._limits())

    def _limits(self) -> Limits:
        return Limits(self.estimate, self.low, self.high)
