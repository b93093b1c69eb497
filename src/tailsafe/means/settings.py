"""The options that every mean shares, checked once."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from tailsafe.core import checks, quantiles
from tailsafe.core.catoni import Bound, curvature
from tailsafe.core.majority import Level
from tailsafe.core.summary import values_kept
from tailsafe.core.types import Alternative, Array, Floats, Guarantee


@dataclass(slots=True)
class Settings:
    confidence_level: float = 0.95
    sigma: float | None = None
    moment: tuple[float, float] | None = None
    outliers: int = 0
    anytime: bool = False
    horizon: int | None = None
    alternative: Alternative = "two-sided"

    def __post_init__(self) -> None:
        checks.error_rate(self.confidence_level)
        checks.one_of("alternative", self.alternative, ("two-sided", "greater", "less"))
        self.confidence_level = float(self.confidence_level)
        self.outliers = checks.whole("outliers", self.outliers, 0, checks.MOST_OUTLIERS)
        self.anytime = checks.flag("anytime", self.anytime)
        if self.horizon is not None:
            self.horizon = checks.whole("horizon", self.horizon)
            if not self.anytime:
                raise ValueError(f"horizon={self.horizon} applies only with anytime=True")
        if self.sigma is not None and self.moment is not None:
            raise ValueError(f"give sigma or moment, not both: got {self.sigma} and {self.moment}")
        if self.sigma is not None:
            self.sigma = _bound_size("sigma", self.sigma)
        if self.moment is not None:
            self.moment = _checked_moment(self.moment)

    @property
    def delta(self) -> float:
        return 1 - self.confidence_level

    @property
    def side_delta(self) -> float:
        return self.delta / 2 if self.alternative == "two-sided" else self.delta

    @property
    def level(self) -> Level:
        return Level(self.delta, self.side_delta, self.outliers)

    @property
    def kept(self) -> int:
        return values_kept(self.outliers)

    @property
    def bound(self) -> Bound | None:
        if self.moment is not None:
            power, size = self.moment
            return Bound(power, size ** (1 / power), curvature(power))
        return None if self.sigma is None else Bound(2.0, self.sigma, curvature(2.0))

    @property
    def guarantee(self) -> Guarantee:
        return "approximate" if self.sigma is None and self.moment is None else "finite-sample"

    @property
    def prior(self) -> float:
        return quantiles.prior_size(self.horizon or quantiles.DEFAULT_HORIZON, 2 * self.side_delta)

    def quantile(self, n: Array) -> Floats:
        """How many standard errors an approximate limit lies from the mean."""
        if not self.anytime:
            return quantiles.student(n, self.side_delta)
        two_sided = self.alternative == "two-sided"
        return quantiles.mixture(n, self.prior, self.delta, two_sided=two_sided)

    def pvalue(self, n: Array, quantile: Floats) -> Floats:
        """The error rate at which `quantile(n)` takes this value."""
        two_sided = self.alternative == "two-sided"
        if self.anytime:
            return np.minimum(
                quantiles.mixture_tail(n, self.prior, quantile, two_sided=two_sided), 1
            )
        return np.minimum((1 + two_sided) * quantiles.student_tail(n, quantile), 1)

    def differences(self, other: "Settings") -> str:
        """The options that differ, as text for an error message."""
        mine, theirs = dataclasses.asdict(self), dataclasses.asdict(other)
        return ", ".join(
            f"{k} is {v!r} and {theirs[k]!r}" for k, v in mine.items() if v != theirs[k]
        )


def _bound_size(name: str, value: object) -> float:
    size = checks.positive(name, value)
    if not 1e-300 <= size <= 1e300:
        raise ValueError(f"{name} must be from 1e-300 to 1e300, got {value!r}")
    return size


def _checked_moment(moment: object) -> tuple[float, float]:
    if not isinstance(moment, tuple | list) or len(moment) != 2:
        raise TypeError(f"moment must be a pair (p, bound on E|x - mean|^p), got {moment!r}")
    power = checks.real("moment's p", moment[0])
    if not 1 < power <= 2:
        raise ValueError(f"moment's p must be above 1 and at most 2, got {moment[0]!r}")
    return power, _bound_size("moment's bound", moment[1])
