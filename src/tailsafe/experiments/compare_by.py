"""`compare_by`: an A/B test on the rows of a frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Moment
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import Arms, compare_with_control
from tailsafe.experiments.results import Experiment
from tailsafe.experiments.split import check_split
from tailsafe.intervals.settings import Settings
from tailsafe.means.frame_pass import SegmentSummaries, settings_for, summarise_frame
from tailsafe.summaries.observations import Columns, Per


def compare_by(
    frame: Any,
    column: str,
    *,
    arm: str,
    control: Any,
    covariate: str | None = None,
    denominator: str | None = None,
    unit: str | None = None,
    per: Per = "row",
    split: Mapping[Any, float] | None = None,
    margin: float | None = None,
    confidence_level: float = 0.95,
    sigma: float | tuple[float, float] | None = None,
    moment: Moment | tuple[Moment, Moment] | None = None,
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

    Args:
        frame: A pandas, Polars, Arrow or Dask frame.
        column: The metric. Rows where it, or the denominator, is missing are skipped and counted.
        arm: The column of arm labels.
        control: The control's label.
        covariate: A column measured before assignment, used to reduce the variance (CUPED).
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
        >>> import pandas as pd
        >>> spend = np.random.default_rng(0).lognormal(0, 1, 9000) * np.tile([1, 1, 1.2], 3000)
        >>> frame = pd.DataFrame({"page": ["old", "blue", "green"] * 3000, "spend": spend})
        >>> result = compare_by(frame, "spend", arm="page", control="old")
        >>> {label: comparison.verdict for label, comparison in result.items()}
        {'blue': 'not yet known', 'green': 'higher'}
    """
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
    settings = ArmSettings.of(shared, sigma=sigma, moment=moment).with_margin(margin)
    columns = Columns(
        value=column, by=[arm], denominator=denominator, covariate=covariate, unit=unit, per=per
    )
    segments = summarise_frame(
        frame, columns, settings_for(columns, settings.shared), are_arms=True
    )
    return experiment_of(segments, columns, control, settings, split)


def experiment_of(
    segments: SegmentSummaries,
    columns: Columns,
    control: Any,
    settings: ArmSettings,
    split: Mapping[Any, float] | None,
) -> Experiment:
    """What `compare_by` returns, from a frame's summaries by arm."""
    [arm_column] = columns.by
    labels = segments.keys[str(arm_column)].to_pylist()
    if None in labels:
        raise InputError(f"column {arm_column!r} has rows with no arm")
    order = np.array(sorted(range(len(labels)), key=lambda row: labels[row]), np.int64)
    arms = Arms(
        labels=[labels[row] for row in order],
        summaries=segments.summaries.take(order),
        derivation=segments.derivation and segments.derivation.take(order),
        control=control,
    )
    notes = segments.notes
    if split is not None:
        sizes = arms.summaries.n
        if columns.unit is None:  # A row was assigned even if its value is missing.
            sizes = sizes + arms.summaries.missing
        notes += check_split(arms.labels, sizes, split, anytime=settings.shared.anytime)
    return compare_with_control(arms, settings, notes)
