"""`compare`: an A/B test of two samples."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Array, Moment, Tail
from tailsafe.experiments.arm_settings import ArmSettings, without_bound
from tailsafe.experiments.difference import Arm
from tailsafe.experiments.pair import pair_of
from tailsafe.experiments.results import Comparison
from tailsafe.experiments.vector_arms import arm_of_summary, arm_of_values
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.summary import Summaries


@runtime_checkable
class Monitor(Protocol):
    """What `compare` needs of a monitor."""

    settings: Settings

    def as_arm(self) -> Summaries:
        """The summary of all its values so far."""


def compare(
    control: Any,
    treatment: Any,
    *,
    margin: float | None = None,
    tail: Tail = "free",
    confidence_level: float | None = None,
    sigma: float | tuple[float, float] | Array | None = None,
    moment: Moment | tuple[Moment, Moment] | Array | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    independent: bool | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative | None = None,
) -> Comparison:
    """Test whether two means differ, with no cap to choose.

    With `sigma`, `moment`, or both `minimum` and `maximum`, the result is `finite-sample`, on the
    terms of `mean`. Otherwise it is `approximate`, and is built to hold at unequal splits, and
    when neighbouring rows are alike, as in a before and an after.

    The arms must be separate units: for pairs, take `mean` of their differences. Without `anytime`,
    their sizes must not depend on the values.

    Args:
        control: What `mean` takes, or a `MeanMonitor`. Two monitors bring their own options, which
            those given here override, and are always compared `anytime`.
        treatment: Of the same kind as `control`.
        margin: A lift to test against as well, such as -0.03 for a guardrail at a fall of 3%.
            Where lower is better, 0.03 guards against a rise of 3%.
        tail: `"proportional"` assumes that the largest 5% of the nonzero values move in proportion
            to the rest, and then needs far fewer users. Values must be at least 0. If the data are
            unfit or contradict it, a note says so, and nothing is assumed. It excludes `anytime`
            and bounds.
        confidence_level: 0.95 unless the monitors have their own.
        sigma: A bound for both arms, or a pair for the control and the treatment.
        moment: Likewise, with the same `p` for both.
        independent: As for `mean`, judged from the difference, so that a common drift cancels.
        outliers: How many values may be garbage, in both arms together.
        horizon: The size of the larger arm at which an anytime interval is tightest.
        alternative: `"greater"` asks only whether the treatment is higher. By default it is
            `"two-sided"`, or the monitors' own.

    Returns:
        A `Comparison`, with the verdict, the difference, the lift and the p-value.

    Raises:
        ValueError: As `mean` does for either arm, or if two monitors' settings differ.
        TypeError: If an arm holds anything but numbers, or only one of them is a monitor.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> result = compare(rng.lognormal(0, 1.5, 20_000), 1.2 * rng.lognormal(0, 1.5, 5000))
        >>> result.verdict, round(result.lift.low, 2), round(result.lift.high, 2)
        ('higher', 0.15, 0.42)
    """
    are_monitors = _is_monitor(control)
    if are_monitors != _is_monitor(treatment):
        raise TypeError("control and treatment must both be monitors, or neither")
    shared = Settings(
        confidence_level=0.95 if confidence_level is None else confidence_level,
        minimum=minimum,
        maximum=maximum,
        independent=independent,
        outliers=outliers,
        anytime=are_monitors or anytime,
        horizon=horizon,
        alternative="two-sided" if alternative is None else alternative,
    )
    settings = ArmSettings.of(shared, sigma=sigma, moment=moment)
    if are_monitors:
        options = {"confidence_level": confidence_level, "alternative": alternative}
        stated = {name for name, value in options.items() if value is not None}
        settings = _monitors_settings(control, treatment, settings, stated)
    settings = settings.testing(margin=margin, tail=tail)
    control_arm = _arm(control, "control", settings.control, tail)
    treatment_arm = _arm(treatment, "treatment", settings.treatment, tail)
    return pair_of(control_arm, treatment_arm, settings).comparison()


def _is_monitor(data: object) -> bool:
    # Checking a protocol is slow, and most arms are arrays.
    return hasattr(type(data), "as_arm") and isinstance(data, Monitor)


def _arm(data: Any, name: str, settings: Settings, tail: Tail) -> Arm:
    if _is_monitor(data):
        return arm_of_summary(data.as_arm(), name, settings)
    to_trim = tail == "proportional"
    if to_trim and isinstance(data, Iterator):
        raise TypeError(f"tail='proportional' reads {name} again, so it cannot be an iterator")
    return arm_of_values(vector_source(data, name), name, settings, to_trim=to_trim)


def _monitors_settings(
    control: Monitor, treatment: Monitor, given: ArmSettings, stated: set[str]
) -> ArmSettings:
    if control == treatment:
        raise InputError("control and treatment are the same monitor")
    outliers = given.shared.outliers
    if outliers not in (0, control.settings.outliers):
        raise InputError(f"outliers={outliers} must be given when the monitors are made")
    return ArmSettings(
        control=_overridden(control.settings, given.control, stated),
        treatment=_overridden(treatment.settings, given.treatment, stated),
    )


def _overridden(own: Settings, given: Settings, stated: set[str]) -> Settings:
    """A monitor's own settings, changed wherever `given` is `stated` or is not the default."""
    if given.has_moment_bound:
        own = without_bound(own)
    defaults = dataclasses.asdict(Settings(anytime=True))
    changes = {
        name: value
        for name, value in dataclasses.asdict(given).items()
        if name in stated or value != defaults[name]
    }
    return dataclasses.replace(own, **changes)
