"""`compare`: an A/B test of two samples."""

import dataclasses
from typing import Any

from tailsafe.blocks.arrays import require_values
from tailsafe.blocks.passes import summarise
from tailsafe.blocks.sources import vector_source
from tailsafe.core.types import Alternative
from tailsafe.means.comparison import Comparison
from tailsafe.means.contrast import Pair, contrast
from tailsafe.means.monitor import MeanMonitor
from tailsafe.means.settings import Settings

Moment = tuple[float, float]


def compare(
    control: Any,
    treatment: Any,
    *,
    confidence_level: float = 0.95,
    sigma: float | tuple[float, float] | None = None,
    moment: Moment | tuple[Moment, Moment] | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> Comparison:
    """Test whether two means differ, with no cap to choose.

    With `sigma` or `moment` the result is `finite-sample`, on the terms of `mean`. Without one it
    is `approximate`, for independent values, and is built to hold at unequal splits.

    Args:
        control: What `mean` takes, or a `MeanMonitor`. Two monitors bring their own options, which
            those given here override, and are always compared `anytime`.
        treatment: Of the same kind as `control`.
        sigma: A bound for both arms, or a pair for the control and the treatment.
        moment: Likewise, with the same `p` for both.
        outliers: How many values may be garbage, in both arms together.
        horizon: The size of the larger arm at which an anytime interval is tightest.
        alternative: `"greater"` asks only whether the treatment is higher.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> result = compare(rng.lognormal(0, 1.5, 20_000), 1.2 * rng.lognormal(0, 1.5, 5000))
        >>> result.verdict, round(result.lift.low, 2), round(result.lift.high, 2)
        ('higher', 0.14, 0.43)
    """
    settings = arm_settings(
        sigma, moment, Settings(confidence_level, None, None, outliers, True, horizon, alternative)
    )
    arms = {"control": control, "treatment": treatment}
    monitors = [isinstance(arm, MeanMonitor) for arm in arms.values()]
    if all(monitors):
        settings = _monitors_settings(control, treatment, settings)
        summaries = [control.summaries, treatment.summaries]
    elif any(monitors):
        raise TypeError("control and treatment must both be monitors, or neither")
    else:
        first, second = (dataclasses.replace(own, anytime=anytime) for own in settings)
        settings, kept = (first, second), first.kept
        summaries = [
            summarise(vector_source(x, name), name, kept).summaries for name, x in arms.items()
        ]
    for name, summary in zip(arms, summaries, strict=True):
        require_values(int(summary.n[0]), name, int(summary.missing[0]))
    return contrast(summaries, settings)


def arm_settings(sigma: Any, moment: Any, shared: Settings) -> Pair:
    """The control's and the treatment's settings, from bounds given for both or for each."""

    def both(name: str, value: Any, is_pair: bool) -> Any:
        if is_pair and len(value) != 2:
            raise ValueError(f"{name} must be one bound, or one for each arm, got {value!r}")
        return value if is_pair else (value, value)

    sigmas = both("sigma", sigma, isinstance(sigma, tuple | list))
    nested = isinstance(moment, tuple | list) and any(
        isinstance(part, tuple | list) for part in moment
    )
    pairs = zip(sigmas, both("moment", moment, nested), strict=True)
    control, treatment = (dataclasses.replace(shared, sigma=s, moment=m) for s, m in pairs)
    return _compatible(control, treatment)


def _compatible(control: Settings, treatment: Settings) -> Pair:
    powers = [own.bound and own.bound.power for own in (control, treatment)]
    if powers[0] != powers[1]:
        raise ValueError(
            f"both arms need the same kind of bound, but {control.differences(treatment)}"
        )
    unbound = (dataclasses.replace(own, sigma=None, moment=None) for own in (control, treatment))
    if differences := Settings.differences(*unbound):
        raise ValueError(f"the monitors' settings differ: {differences}")
    return control, treatment


def _monitors_settings(control: MeanMonitor, treatment: MeanMonitor, given: Pair) -> Pair:
    if control == treatment:
        raise ValueError("control and treatment are the same monitor")
    if given[0].outliers not in (0, control.settings.outliers):
        raise ValueError(f"outliers={given[0].outliers} must be given when the monitors are made")
    defaults, merged = dataclasses.asdict(Settings(anytime=True)), []
    for monitor, own in zip((control, treatment), given, strict=True):
        changes = {k: v for k, v in dataclasses.asdict(own).items() if v != defaults[k]}
        cleared: dict[str, Any] = {"sigma": None, "moment": None} if own.bound else {}
        merged.append(dataclasses.replace(monitor.settings, **cleared | changes))
    return _compatible(*merged)
