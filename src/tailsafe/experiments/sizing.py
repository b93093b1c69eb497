"""Search for the size, or the lift, at which a test reaches the power that is asked for."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.experiments import proportional
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import MOST_ARMS
from tailsafe.experiments.history import History
from tailsafe.experiments.power import Test
from tailsafe.intervals.tuned import DEFAULT_HORIZON

_MOST_USERS = 10**15
_LARGEST_LIFT = 1000.0
_PRECISION = 1.01  # The search ends when it has the answer within this factor.
_LEAST_OF_GUESS = 1e-9  # Ends the search if false alarms alone reach the power.
_TYPICAL_ERRORS = 3.0  # How many standard errors a lift needs, to start the search from.
_SHAKY_SHARE = 0.2  # Of the variance. If one value holds more, the history's tail is not well seen.


@dataclass(frozen=True, repr=False)
class Plan(Result):
    """With `n` users, the test finds a true lift of `lift` with a chance of `power`.

    Attributes:
        n: The total over the arms.
        lift: 0.05 is 5%.
        power: For each treatment, or for the smallest if they differ in size.
        sizes: Each arm's part of `n`, by label, with the control first.
        confidence_level: That of the test.
        anytime: Whether the test may stop at any look. `power` is then that of a verdict by `n`.
        margin: What the lift is tested against in place of 0, or None.
        notes: Anything that a reader should know, as sentences.
    """

    n: int
    lift: float
    power: float
    sizes: dict[Any, int]
    confidence_level: float
    anytime: bool
    margin: float | None = None
    notes: tuple[Note, ...] = ()

    def __repr__(self) -> str:
        goal = f"a lift of {text.signed_percent(self.lift, digits=3)}"
        if self.margin is not None:
            side = "above" if self.lift > self.margin else "below"
            goal = f"that {goal} is {side} {text.signed_percent(self.margin)}"
        looks = "anytime" if self.anytime else "one look"
        sizes = ", ".join(f"{text.printable(label)} {n:,}" for label, n in self.sizes.items())
        lines = [
            f"n = {self.n:,} finds {goal} with {text.percent(self.power)} power "
            f"({text.percent(self.confidence_level)}, {looks})",
            f"Arms: {sizes}",
        ]
        return with_notes(lines, self.notes)


class Goal(NamedTuple):
    """What a plan is asked. One of `lift` and `n` is None. The control's share comes first."""

    lift: float | None
    n: int | None
    power: float
    shares: dict[Any, float]
    settings: ArmSettings

    @classmethod
    def of(cls, lift: Any, n: Any, power: Any, split: Any, settings: ArmSettings) -> "Goal":
        if (lift is None) == (n is None):
            raise InputError("give lift, to find n, or give n, to find the lift; not both")
        if not 0.1 <= checks.real("power", power) <= 0.99:
            raise InputError(f"power must be from 0.1 to 0.99, got {power!r}")
        if n is not None:
            n = checks.whole("n", n, 4, _MOST_USERS)
        else:
            lift = _checked_lift(lift, settings)
        return cls(lift, n, float(power), _shares(split), settings)


def _checked_lift(lift: Any, settings: ArmSettings) -> float:
    margin = settings.margin or 0.0
    if not -1 < checks.real("lift", lift) <= _LARGEST_LIFT:
        raise InputError(
            f"lift must be above -1 and at most {_LARGEST_LIFT:g}, such as 0.05 for 5%, "
            f"got {lift!r}"
        )
    if lift == margin:
        raise InputError(f"lift must be other than {margin:g}, which it is tested against")
    alternative = settings.shared.alternative
    if alternative == ("less" if lift > margin else "greater"):
        raise InputError(f"alternative={alternative!r} can never find a lift of {lift!r}")
    return float(lift)


def _shares(split: Any) -> dict[Any, float]:
    if split is None:
        split = [1, 1]
    if isinstance(split, np.ndarray | np.generic):
        split = split.tolist()
    if isinstance(split, float) and 0 < split < 1:
        split = [1 - split, split]
    if isinstance(split, list | tuple):
        treatments = [f"treatment {i}" for i in range(1, len(split))]
        labels = ["control", *(["treatment"] if len(split) == 2 else treatments)]
        split = dict(zip(labels, split, strict=False))
    if not isinstance(split, Mapping) or not 2 <= len(split) <= MOST_ARMS:
        raise InputError(f"split must give each arm's share, the control's first, got {split!r}")
    labels = sorted(split, key=lambda label: label != "control")
    shares = {label: checks.positive(f"split[{label!r}]", split[label]) for label in labels}
    return {label: share / sum(shares.values()) for label, share in shares.items()}


def solve(history: History, goal: Goal) -> Plan:
    settings = goal.settings
    shared = settings.shared
    control_share, *treatment_shares = goal.shares.values()
    test = Test(
        history,
        dataclasses.replace(shared, confidence_level=1 - shared.delta / len(treatment_shares)),
        margin=settings.margin or 0.0,
        is_proportional=settings.tail == "proportional" and not history.is_tied_at_cut,
    )
    with_values = history.n / history.n_assigned
    search = _Search(
        test, goal.power, control_share * with_values, min(treatment_shares) * with_values
    )
    if goal.lift is None:
        assert goal.n is not None
        n, lift = goal.n, search.lift_for(goal.n)
    else:
        n, lift = search.n_for(goal.lift), goal.lift
    sizes = {label: round(share * n) for label, share in goal.shares.items()}
    if goal.n is None:
        n = sum(sizes.values())
    return Plan(
        n=n,
        lift=lift,
        power=goal.power,
        sizes=sizes,
        confidence_level=shared.confidence_level,
        anytime=shared.anytime,
        margin=settings.margin,
        notes=_notes(history, settings, largest_arm=max(sizes.values())),
    )


class _Search(NamedTuple):
    """The shares are those of `n` that give the control, and a treatment, a value."""

    test: Test
    power: float
    control_share: float
    treatment_share: float

    def n_for(self, lift: float) -> int:
        if lift > self.test.history.largest_lift:
            raise InputError(f"a lift of {lift:g} would take the conversion rate past 100%")
        guess = (_TYPICAL_ERRORS * self._error_of_one / (lift - self.test.margin)) ** 2
        n = _least(lambda n: self._is_enough(lift, n), max(guess, 100), _MOST_USERS)
        if n is None:
            raise InputError(f"a lift of {lift:g} needs more than {_MOST_USERS:.0e} users")
        return math.ceil(n)

    def lift_for(self, n: int) -> float:
        margin = self.test.margin
        if self.test.settings.alternative == "less":
            sign = -1
            furthest = 1 + margin
        else:
            sign = 1
            furthest = min(self.test.history.largest_lift, _LARGEST_LIFT) - margin
        if furthest <= 0:
            raise InputError(
                f"the lift cannot be above margin={margin:g}, "
                f"as the most that it can be is {margin + furthest:.3g}"
            )
        guess = _TYPICAL_ERRORS * self._error_of_one / math.sqrt(n)
        gap = _least(lambda gap: self._is_enough(margin + sign * gap, n), guess, furthest)
        if gap is None:
            raise InputError(f"n={n:,} is too few to find any lift with this power")
        return margin + sign * gap

    @property
    def _error_of_one(self) -> float:
        """The lift's standard error, times the root of `n`."""
        distribution = self.test.history.distribution
        variation = distribution.std / abs(distribution.mean)
        return variation * math.sqrt(1 / self.control_share + 1 / self.treatment_share)

    def _is_enough(self, lift: float, n: float) -> bool:
        sizes = (round(n * self.control_share), round(n * self.treatment_share))
        return min(sizes) >= 2 and self.test.power(lift, *sizes) >= self.power


def _least(is_enough: Callable[[float], bool], guess: float, most: float) -> float | None:
    """By bisection of the logarithm. None if even the most is not enough."""
    enough = min(guess, most)
    too_little = enough / 2
    while not is_enough(enough):
        if enough >= most:
            return None
        too_little = enough
        enough = min(2 * enough, most)
    if enough <= guess:
        while too_little > _LEAST_OF_GUESS * guess and is_enough(too_little):
            enough = too_little
            too_little /= 2
    while enough > _PRECISION * too_little:
        middle = math.sqrt(enough * too_little)
        if is_enough(middle):
            enough = middle
        else:
            too_little = middle
    return enough


def _notes(history: History, settings: ArmSettings, largest_arm: int) -> tuple[Note, ...]:
    notes = []
    distribution = history.distribution
    if history.n < history.n_assigned:
        share = f"{1 - history.n / history.n_assigned:.1%}"
        notes.append(Note("missing", f"n allows for the {share} that have no value, as before."))
    furthest = abs(distribution.values - distribution.mean).max()
    variance_share = (furthest / distribution.std) ** 2 / history.n
    if settings.tail == "proportional":
        is_tied = history.is_tied_at_cut
        notes.append(
            proportional.given_up(proportional.TIED) if is_tied else proportional.ASSUMPTION
        )
    elif variance_share > _SHAKY_SHARE:
        sentence = (
            f"One value holds {variance_share:.0%} of the history's variance, so another stretch "
            "of history could give a very different plan."
        )
        notes.append(Note("shaky-history", sentence))
    shared = settings.shared
    if shared.anytime and shared.horizon is None and largest_arm > 10 * DEFAULT_HORIZON:
        sentence = (
            f"A horizon near {float(f'{largest_arm / 2:.1g}'):,.0f}, both here and in the test, "
            "would need fewer users."
        )
        notes.append(Note("horizon", sentence))
    return tuple(notes)
