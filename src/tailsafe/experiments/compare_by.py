"""`compare_by`: an A/B test on the rows of a frame."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tailsafe.base import checks
from tailsafe.base.types import Alternative, Array, Moment, Tail
from tailsafe.data.frames import label_columns
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import compare_with_control
from tailsafe.experiments.frame_arms import FrameArms, summarise_arms
from tailsafe.experiments.metric import Metric, columns_of
from tailsafe.experiments.results import Experiment
from tailsafe.experiments.split import check_split
from tailsafe.intervals.settings import Settings
from tailsafe.means.frame_pass import backend_of, settings_for
from tailsafe.summaries.observations import Columns, Per
from tailsafe.summaries.passes import run


def compare_by(
    frame: Any,
    column: str,
    *,
    arm: str,
    control: Any,
    covariate: str | Sequence[str] | None = None,
    denominator: str | None = None,
    unit: str | None = None,
    per: Per = "row",
    split: Mapping[Any, float] | None = None,
    margin: float | None = None,
    tail: Tail = "free",
    confidence_level: float = 0.95,
    sigma: float | tuple[float, float] | Array | None = None,
    moment: Moment | tuple[Moment, Moment] | Array | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    independent: bool | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> Experiment:
    """Compare every arm with the control, with Bonferroni's correction for their number.

    The guarantees and remaining options are those of `compare`. With a covariate, a denominator or
    units per row the result is always `approximate`, and `outliers` covers only `column`.
    `tail="proportional"` excludes all three.

    Args:
        frame: As for `mean_by`: in memory, on Dask, or lazy.
        column: The metric. Rows where it, or the denominator, is missing are skipped and counted.
        arm: The column of arm labels.
        control: The control's label.
        covariate: One or several columns from before assignment, to reduce the variance (CUPED).
            Text and categorical columns count as categories.
        denominator: Compare `sum(column) / sum(denominator)`, such as revenue per order.
        unit: The column of what was randomised, if each has several rows. `n` then counts units.
        per: `"row"` compares the mean per row. `"unit"` compares the mean of the units' totals, in
            which a unit whose values are all missing counts as 0.
        split: The planned share of each arm, on any scale. Sizes that contradict it give a warning.
        independent: False takes the rows' order for time, as a before and an after need. By default
            the arms are taken to be randomised, which makes the order harmless.

    Returns:
        An `Experiment`, which maps each other arm's label to its `Comparison`.

    Raises:
        ValueError: As `mean_by` does, or if the control is not among the arms, an arm has no
            values, a row has no arm, or a unit is in two arms.
        TypeError: If `frame` is not a frame, or `column` holds anything but numbers.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> spend = np.random.default_rng(0).lognormal(0, 1, 9000) * np.tile([1, 1, 1.2], 3000)
        >>> frame = pd.DataFrame({"page": ["old", "blue", "green"] * 3000, "spend": spend})
        >>> result = compare_by(frame, "spend", arm="page", control="old")
        >>> {label: comparison.verdict for label, comparison in result.items()}
        {'blue': 'not yet known', 'green': 'higher'}
    """
    checks.column_name(arm=arm, unit=unit)
    shared = Settings(
        confidence_level=confidence_level,
        minimum=minimum,
        maximum=maximum,
        independent=independent,
        outliers=outliers,
        anytime=anytime,
        horizon=horizon,
        alternative=alternative,
    )
    settings = ArmSettings.of(shared, sigma=sigma, moment=moment).testing(margin=margin, tail=tail)
    metric = Metric(column, denominator=denominator, covariate=covariate, per=per, tail=tail)
    columns = columns_of(metric, (arm,), unit, functools.partial(label_columns, frame))
    return compare_arms(read_arms(frame, columns, settings), control, settings, split)


def read_arms(frame: Any, columns: Columns, settings: ArmSettings) -> FrameArms:
    """`frame` may also be a source of tables."""
    [arm] = columns.by
    backend = backend_of(frame, columns, settings_for(columns, settings.shared), arm)
    return run(summarise_arms(columns, settings), backend)


def compare_arms(
    found: FrameArms, control: Any, settings: ArmSettings, split: Mapping[Any, float] | None
) -> Experiment:
    arms = found.arms(control)
    anytime = settings.shared.anytime
    on_split = check_split(found.labels, found.segments.n_assigned, split, anytime=anytime)
    return compare_with_control(arms, settings, found.notes + on_split)
