"""The options that every mean shares, checked once."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Moment
from tailsafe.summaries.summary import values_kept


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What `mean` documents. Each is stored as a plain Python value, ready to be saved."""

    confidence_level: float = 0.95
    sigma: float | None = None
    moment: Moment | None = None
    outliers: int = 0
    anytime: bool = False
    horizon: int | None = None
    alternative: Alternative = "two-sided"
    minimum: float | None = None
    maximum: float | None = None
    independent: bool | None = None

    def __post_init__(self) -> None:
        checks.error_rate(self.confidence_level)
        checks.one_of("alternative", self.alternative, ("two-sided", "greater", "less"))
        self._store("confidence_level", float(self.confidence_level))
        self._store("outliers", checks.whole("outliers", self.outliers, 0, checks.MOST_OUTLIERS))
        self._store("anytime", checks.flag("anytime", self.anytime))
        if self.horizon is not None:
            self._store("horizon", checks.whole("horizon", self.horizon))
            if not self.anytime:
                raise InputError(f"horizon={self.horizon} applies only with anytime=True")
        if self.sigma is not None and self.moment is not None:
            raise InputError(f"give sigma or moment, not both: got {self.sigma} and {self.moment}")
        if self.sigma is not None:
            self._store("sigma", _bound_size("sigma", self.sigma))
        if self.moment is not None:
            self._store("moment", _checked_moment(self.moment))
        if self.independent is not None:
            self._store("independent", checks.flag("independent", self.independent))
        if self.has_range:
            self._check_range()

    def _check_range(self) -> None:
        for name in ("minimum", "maximum"):
            end = getattr(self, name)
            if end is not None:
                if abs(checks.real(name, end)) > 1e300:
                    raise InputError(f"{name} must be from -1e300 to 1e300, got {end!r}")
                self._store(name, float(end))
        if self.minimum is None or self.maximum is None:
            return
        if self.maximum - self.minimum < 1e-300:
            raise InputError(
                "minimum must be below maximum, by at least 1e-300, "
                f"got {self.minimum!r} and {self.maximum!r}"
            )

    def _store(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def delta(self) -> float:
        """The error rate."""
        return 1 - self.confidence_level

    @property
    def is_two_sided(self) -> bool:
        return self.alternative == "two-sided"

    @property
    def side_delta(self) -> float:
        """The error rate of one limit."""
        return self.delta / 2 if self.is_two_sided else self.delta

    @property
    def kept(self) -> int:
        """How many values a summary keeps at each end."""
        return values_kept(self.outliers)

    @property
    def has_moment_bound(self) -> bool:
        return self.sigma is not None or self.moment is not None

    @property
    def has_range(self) -> bool:
        """Whether either end of the range is given."""
        return self.minimum is not None or self.maximum is not None

    @property
    def has_needed_ends(self) -> bool:
        """Whether each limit that is asked for has its own end of the range to be proved from."""
        has_low = self.minimum is not None or self.alternative == "less"
        has_high = self.maximum is not None or self.alternative == "greater"
        return has_low and has_high

    def differences(self, other: "Settings") -> str:
        """The options that differ, as text for an error message."""
        theirs = dataclasses.asdict(other)
        return ", ".join(
            f"{name} is {value!r} and {theirs[name]!r}"
            for name, value in dataclasses.asdict(self).items()
            if value != theirs[name]
        )


def _bound_size(name: str, value: object) -> float:
    size = checks.positive(name, value)
    if not 1e-300 <= size <= 1e300:
        raise InputError(f"{name} must be from 1e-300 to 1e300, got {value!r}")
    return size


def _checked_moment(moment: object) -> Moment:
    if isinstance(moment, np.ndarray):
        moment = moment.tolist()
    if not isinstance(moment, tuple | list) or len(moment) != 2:
        raise TypeError(f"moment must be a pair (p, bound on E|x - mean|^p), got {moment!r}")
    power, size = moment
    if not 1 < checks.real("moment's p", power) <= 2:
        raise InputError(f"moment's p must be above 1 and at most 2, got {power!r}")
    return float(power), _bound_size("moment's bound", size)
