"""The settings of a comparison, in which each arm may have a bound of its own."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Tail
from tailsafe.intervals.moment_bound import bound_of
from tailsafe.intervals.settings import Settings

_LARGEST_MARGIN = 1000


@dataclass(frozen=True)
class ArmSettings:
    """The control's settings and a treatment's, which differ at most in the size of their bound."""

    control: Settings
    treatment: Settings
    margin: float | None = None
    tail: Tail = "free"

    def __post_init__(self) -> None:
        if self.control is self.treatment:
            return
        if _bounded_power(self.control) != _bounded_power(self.treatment):
            differences = self.control.differences(self.treatment)
            raise InputError(f"both arms need the same kind of bound, but {differences}")
        differences = without_bound(self.control).differences(without_bound(self.treatment))
        if differences:
            raise InputError(f"the monitors' settings differ: {differences}")

    @classmethod
    def of(cls, shared: Settings, *, sigma: Any = None, moment: Any = None) -> Self:
        """From bounds that are given for both arms, or as a pair."""
        if sigma is None and moment is None:
            return cls(shared, shared)
        sigma = _without_arrays(sigma)
        moment = _without_arrays(moment)
        sigmas = _for_each_arm("sigma", sigma, is_pair=_is_sequence(sigma))
        is_pair_of_moments = _is_sequence(moment) and any(map(_is_sequence, moment))
        moments = _for_each_arm("moment", moment, is_pair=is_pair_of_moments)
        return cls(
            control=dataclasses.replace(shared, sigma=sigmas[0], moment=moments[0]),
            treatment=dataclasses.replace(shared, sigma=sigmas[1], moment=moments[1]),
        )

    def testing(self, *, margin: float | None, tail: Tail) -> "ArmSettings":
        """With a lift to test against, beside 0, and what to assume of the largest values."""
        checks.one_of("tail", tail, ("free", "proportional"))
        if tail == "proportional" and self.shared.anytime:
            raise InputError("tail='proportional' cannot be used with anytime, or with monitors")
        if tail == "proportional" and (self.shared.has_moment_bound or self.shared.has_range):
            raise InputError(
                "tail='proportional' cannot be used with sigma, moment, minimum or maximum"
            )
        return dataclasses.replace(self, margin=checked_margin(margin), tail=tail)

    def with_shared(self, **changes: Any) -> "ArmSettings":
        return dataclasses.replace(
            self,
            control=dataclasses.replace(self.control, **changes),
            treatment=dataclasses.replace(self.treatment, **changes),
        )

    @property
    def shared(self) -> Settings:
        """Where to read anything but the size of a bound."""
        return self.control


def checked_margin(margin: float | None) -> float | None:
    if margin is None:
        return None
    if not -1 < checks.real("margin", margin) <= _LARGEST_MARGIN:
        raise InputError(
            f"margin is a lift above -1 and at most {_LARGEST_MARGIN}, such as -0.03 for -3%, "
            f"got {margin!r}"
        )
    return float(margin)


def without_bound(settings: Settings) -> Settings:
    return dataclasses.replace(settings, sigma=None, moment=None)


def _bounded_power(settings: Settings) -> float | None:
    return bound_of(settings).power if settings.has_moment_bound else None


def _without_arrays(bound: Any) -> Any:
    if isinstance(bound, np.ndarray):
        return bound.tolist()
    if _is_sequence(bound):
        return tuple(map(_without_arrays, bound))
    return bound


def _is_sequence(value: object) -> bool:
    return isinstance(value, tuple | list)


def _for_each_arm(name: str, value: Any, *, is_pair: bool) -> tuple[Any, Any]:
    if not is_pair:
        return value, value
    if len(value) != 2:
        raise InputError(f"{name} must be one bound, or one for each arm, got {value!r}")
    return value[0], value[1]
