"""What a mean returns: one estimate, or the path of a monitor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from tailsafe.core import text
from tailsafe.core.result import Result, with_notes
from tailsafe.core.types import Floats, Guarantee, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Number = TypeVar("Number", float, Floats)


@dataclass(frozen=True, repr=False)
class Estimate(Result, Generic[Number]):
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
        notes: Anything that a reader should know, as sentences.
    """

    estimate: Number
    low: Number
    high: Number
    confidence_level: float
    guarantee: Guarantee
    anytime: bool
    n: int | Ints
    missing: int | Ints
    sample_mean: Number
    notes: tuple[str, ...] = ()

    @property
    def promise(self) -> str:
        """The guarantee in words, such as `"approximate, one look"`."""
        return f"{self.guarantee}, {'anytime' if self.anytime else 'one look'}"

    def __repr__(self) -> str:
        if isinstance(self.estimate, np.ndarray):
            level = text.percent(self.confidence_level)
            rows: list[str] = [
                f"{name:8} {getattr(self, name)}" for name in ("estimate", "low", "high")
            ]
            return with_notes([f"{level} intervals ({self.promise})", *rows], self.notes)
        return with_notes([self.line()], self.notes)

    def line(self, label: str = "") -> str:
        """A single estimate on one line, without its notes."""
        numbers = [float(value) for value in (self.estimate, self.low, self.high)]
        estimate, low, high = text.round_together(*numbers)
        interval = f"{text.percent(self.confidence_level)} interval [{low}, {high}]"
        counts = f"n = {self.n:,}" + (f", {self.missing:,} missing" if self.missing else "")
        if self._is_far_from_plain():
            counts += (
                f", plain mean {text.number(float(self.sample_mean), text.nearer_gap(*numbers))}"
            )
        prefix = f"{text.printable(label)}: " if label else ""
        return f"{prefix}{estimate}, {interval} ({self.promise}, {counts})"

    def _is_far_from_plain(self) -> bool:
        """Whether clipping moved the estimate enough that a reader should be told."""
        estimate, low, high, plain = map(
            float, (self.estimate, self.low, self.high, self.sample_mean)
        )
        return (
            abs(estimate - plain)
            > (text.nearer_gap(estimate, low, high) or abs(estimate) / 50) / 20
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each interval, with the plain mean beside it. Needs the `plot` extra."""
        from tailsafe.plots.intervals import draw_intervals

        columns = [np.ravel(v) for v in (self.estimate, self.low, self.high, self.sample_mean)]
        shape = np.shape(self.estimate)
        labels = [", ".join(map(str, index)) or "mean" for index in np.ndindex(shape)]
        title = f"{text.percent(self.confidence_level)} interval ({self.promise})"
        return draw_intervals(ax, labels, *columns, title=title)


@dataclass(frozen=True, repr=False)
class Path(Result):
    """A monitor's interval after each of the counts in `n`.

    Attributes:
        n: Values seen at each look.
        estimate: The estimate at each look.
        low: The lower limits.
        high: The upper limits.
        notes: Says so if the intervals so far have no point in common.
    """

    n: Ints
    estimate: Floats
    low: Floats
    high: Floats
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.n)

    def __repr__(self) -> str:
        lines = [f"Path of {text.counted(len(self), 'look')}"]
        for i in np.unique(np.linspace(0, len(self) - 1, min(len(self), 5), dtype=int)):
            estimate, low, high = text.round_together(
                *(float(v[i]) for v in (self.estimate, self.low, self.high))
            )
            lines.append(f"  n = {self.n[i]:,}: {estimate} [{low}, {high}]")
        return with_notes(lines, self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the band over time. Needs the `plot` extra."""
        from tailsafe.plots.band import draw_band

        return draw_band(ax, self.n, self.estimate, self.low, self.high)
