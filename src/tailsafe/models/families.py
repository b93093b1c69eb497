"""What a generalised linear model assumes of its target: a link, and a loss to minimise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats

FamilyName: TypeAlias = Literal["normal", "poisson", "gamma", "tweedie", "logistic"]
FAMILY_NAMES = ("normal", "poisson", "gamma", "tweedie", "logistic")

_LARGEST_EXPONENT = 300.0  # The product of two such powers of e is finite.
_LONGEST_STEP = 1e10  # A row's score over its curvature. More would swamp the other rows' digits.
_LEAST_CURVATURE = 0.01  # Times the expected one.
_LEAST_MEAN = 1e-10  # Stands in for a mean of 0, whose logarithm a fit cannot start from.


class Terms(NamedTuple):
    """For each row, at its linear prediction.

    Attributes:
        losses: Half the deviance, up to a constant.
        scores: Minus the loss's slope, which for least squares is the residual.
        curvatures: The positive second derivative that a Newton step uses.
        information: The expected second derivative, or Fisher weight.
        mean_slopes: The derivative of the mean.
    """

    losses: Floats
    scores: Floats
    curvatures: Floats
    information: Floats
    mean_slopes: Floats


class Family(ABC):
    """A family with its link."""

    is_linear = False
    has_bounded_scores = False

    @abstractmethod
    def terms(self, y: Floats, linear: Floats) -> Terms: ...

    @abstractmethod
    def mean(self, linear: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: float) -> float: ...

    def mean_slope(self, linear: Floats) -> Floats:
        return self.terms(np.ones(len(linear)), linear).mean_slopes

    def misfits(self, terms: Terms) -> Floats:
        """What rows are judged by: their scores, unless those stop growing as the fit worsens."""
        return terms.scores

    def intercept_step(self, newton_step: float) -> float:
        """The change in the intercept that moves the total as far as a linear guess would."""
        return newton_step

    def is_limit(self, mean: float) -> bool:
        """Whether no finite linear prediction gives this mean."""
        return False

    def require_in_range(self, y: Floats) -> None:
        """Refuse a target that the family cannot have."""
        return


class Normal(Family):
    """Least squares."""

    is_linear = True

    def terms(self, y: Floats, linear: Floats) -> Terms:
        residuals = y - linear
        ones = np.broadcast_to(1.0, len(y))
        return Terms(
            residuals**2 / 2, residuals, curvatures=ones, information=ones, mean_slopes=ones
        )

    def mean(self, linear: Floats) -> Floats:
        return linear

    def link(self, mean: float) -> float:
        return mean


@dataclass(frozen=True)
class Tweedie(Family):
    """A log link, and a variance of `mean**power`: 1 is Poisson's family, and 2 is gamma."""

    power: float

    def terms(self, y: Floats, linear: Floats) -> Terms:
        observed_power = 1 - self.power
        expected_power = 2 - self.power
        mean_factor = _power_of_mean(linear, observed_power)
        observed = y * mean_factor
        expected = _power_of_mean(linear, expected_power)
        losses = _integral(expected, linear, expected_power)
        losses -= y * _integral(mean_factor, linear, observed_power)
        scores = observed - expected
        curvatures = expected_power * expected - observed_power * observed
        if not 1 <= self.power <= 2:  # The loss is not convex.
            curvatures = np.maximum(curvatures, _LEAST_CURVATURE * expected)
        return Terms(
            losses,
            scores,
            _steadied(curvatures, scores),
            expected,
            mean_slopes=expected / mean_factor,
        )

    def mean(self, linear: Floats) -> Floats:
        return np.exp(linear)

    def link(self, mean: float) -> float:
        return float(np.log(mean if mean > 0 else _LEAST_MEAN))

    def misfits(self, terms: Terms) -> Floats:
        return _unsaturated(terms) if self.power == 2 else terms.scores

    def intercept_step(self, newton_step: float) -> float:
        return self.link(1 + newton_step)

    def is_limit(self, mean: float) -> bool:
        return mean <= 0

    def require_in_range(self, y: Floats) -> None:
        if self.power >= 2:
            _refuse(y, y <= 0, f"above 0 for power {self.power:g}; a power below 2 allows zeros")
        elif self.power >= 1:
            _refuse(y, y < 0, f"at least 0 for power {self.power:g}")


class Logistic(Family):
    """A chance, with the logit link."""

    has_bounded_scores = True

    def terms(self, y: Floats, linear: Floats) -> Terms:
        lesser_odds = np.exp(-np.minimum(np.abs(linear), _LARGEST_EXPONENT))
        lesser_chance = lesser_odds / (1 + lesser_odds)
        is_likely = ~np.signbit(linear)
        losses = np.log1p(lesser_odds) + (is_likely - y) * linear
        scores = y - is_likely + np.copysign(lesser_chance, linear)
        information = lesser_chance * (1 - lesser_chance)
        return Terms(losses, scores, _steadied(information, scores), information, information)

    def mean(self, linear: Floats) -> Floats:
        return np.asarray(special.expit(linear))

    def link(self, mean: float) -> float:
        return float(special.logit(np.clip(mean, _LEAST_MEAN, 1 - _LEAST_MEAN)))

    def misfits(self, terms: Terms) -> Floats:
        return _unsaturated(terms)

    def is_limit(self, mean: float) -> bool:
        return mean in (0, 1)

    def require_in_range(self, y: Floats) -> None:
        _refuse(y, (y < 0) | (y > 1), "from 0 to 1 for a logistic model")


NORMAL = Normal()


def family_named(name: FamilyName, power: float) -> Family:
    checks.one_of("family", name, FAMILY_NAMES)
    if name == "tweedie":
        return tweedie(power)
    others = {"normal": NORMAL, "poisson": Tweedie(1), "gamma": Tweedie(2), "logistic": Logistic()}
    return others[name]


def tweedie(power: float) -> Tweedie:
    if 0 < checks.real("power", power) < 1:
        raise InputError(f"no Tweedie distribution has a power between 0 and 1, got {power!r}")
    return Tweedie(float(power))


def _power_of_mean(linear: Floats, power: float) -> Floats:
    if power == 0:
        return np.broadcast_to(1.0, len(linear))
    exponents = power * linear
    exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT, out=exponents)
    return np.exp(exponents, out=exponents)


def _integral(power_of_mean: Floats, linear: Floats, power: float) -> Floats:
    """Of `exp(power * linear)`, over the linear prediction."""
    if power == 0:
        return linear.copy()
    return power_of_mean / power


def _unsaturated(terms: Terms) -> Floats:
    """The scores, but near the deviance residuals where a score has levelled off at 1 or -1."""
    log_surprises = np.log(np.maximum(np.abs(terms.scores) / terms.curvatures, 1.0))
    return np.asarray(terms.scores * np.sqrt(1 + 2 * log_surprises))


def _steadied(curvatures: Floats, scores: Floats) -> Floats:
    return np.maximum(curvatures, np.abs(scores) / _LONGEST_STEP)


def _refuse(y: Floats, is_outside: Bools, allowed: str) -> None:
    if is_outside.any():
        raise InputError(f"the target has the value {y[is_outside][0]:g}, but must be {allowed}")
