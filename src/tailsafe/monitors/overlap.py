"""Notice that a monitor's mean has moved, from the intervals that it has shown."""

import math
from dataclasses import dataclass
from typing import Self

from tailsafe.base.notes import Note
from tailsafe.kernels.limits import Limits

STALE = Note(
    "stale",
    "The intervals so far have no point in common, so the mean has probably moved, or the rows "
    "are sorted. The interval no longer describes the current mean. To follow a mean that "
    "moves, use ChangeDetector, or watch --changes.",
)


@dataclass(frozen=True, slots=True)
class Overlap:
    """What all the intervals so far have in common. It is empty if the mean has moved."""

    low: float = -math.inf
    high: float = math.inf

    def narrowed(self, limits: Limits) -> "Overlap":
        low = limits.low.max(initial=self.low)
        high = limits.high.min(initial=self.high)
        return Overlap(float(low), float(high))

    @property
    def notes(self) -> tuple[Note, ...]:
        return (STALE,) if self.low > self.high else ()

    def to_json(self) -> list[str]:
        return [repr(self.low), repr(self.high)]  # JSON has no infinity.

    @classmethod
    def from_json(cls, content: list[str]) -> Self:
        low, high = map(float, content)
        return cls(low, high)
