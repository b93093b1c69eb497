"""The values that end a watch once an interval has cleared them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative
from tailsafe.monitors.arrivals import TOO_SOON
from tailsafe.monitors.subjects import Look

Cleared: TypeAlias = Literal["above", "below", "change"]


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    above: float | None = None
    below: float | None = None
    at_change: bool = False
    alternative: Alternative = "two-sided"

    def __post_init__(self) -> None:
        self._check("--above", self.above, useless_with="less")
        self._check("--below", self.below, useless_with="greater")

    def _check(self, name: str, value: float | None, useless_with: Alternative) -> None:
        if value is None:
            return
        checks.real(name, value)
        if self.alternative == useless_with:
            raise InputError(f"{name} can never be met with --alternative {useless_with}")

    def cleared_by(self, look: Look) -> Cleared | None:
        if self.at_change and look.changes:
            return "change"
        for label, interval in look.intervals.items():
            if any(note.code == TOO_SOON for note in look.results[label].notes):
                continue  # More rows will give it a control of its own time.
            if self.above is not None and interval.low > self.above:
                return "above"
            if self.below is not None and interval.high < self.below:
                return "below"
        return None
