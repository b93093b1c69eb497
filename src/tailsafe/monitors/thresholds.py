"""The values that end a watch once an interval has cleared them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative
from tailsafe.monitors.subjects import Look

Cleared: TypeAlias = Literal["above", "below"]


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    above: float | None
    below: float | None
    alternative: Alternative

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
        for interval in look.intervals.values():
            if self.above is not None and interval.low > self.above:
                return "above"
            if self.below is not None and interval.high < self.below:
                return "below"
        return None
