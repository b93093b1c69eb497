"""`compare_by`: an A/B test on the rows of a frame."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from tailsafe.blocks.segments import Columns
from tailsafe.core import checks, text
from tailsafe.core.types import Alternative, Ints
from tailsafe.means.compare import Moment, arm_settings
from tailsafe.means.comparison import Experiment
from tailsafe.means.contrast import Pair, check_arms, compare_arms
from tailsafe.means.linearise import Metric, summarise_metric
from tailsafe.means.settings import Settings

# The p-value at which sizes contradict the plan: the usual one, and one that survives many looks.
_SPLIT_LEVELS = {False: 1e-3, True: 1e-5}


def compare_by(
    frame: Any,
    column: str,
    *,
    arm: str,
    control: Any,
    covariate: str | None = None,
    denominator: str | None = None,
    unit: str | None = None,
    split: Mapping[Any, float] | None = None,
    confidence_level: float = 0.95,
    sigma: float | tuple[float, float] | None = None,
    moment: Moment | tuple[Moment, Moment] | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> Experiment:
    """Compare every arm with the control, with Bonferroni's correction for their number.

    The guarantees and remaining options are those of `compare`. With a covariate, a denominator or
    units the result is always `approximate`, and `outliers` covers only `column`.

    Args:
        frame: A pandas, Polars, Arrow or Dask frame.
        column: The metric. Rows where it, or the denominator, is missing are skipped and counted.
        arm: The column of arm labels.
        control: The control's label.
        covariate: A column measured before assignment, used to reduce the variance (CUPED).
        denominator: Compare `sum(column) / sum(denominator)`, such as revenue per order.
        unit: The column of what was randomised, if each has several rows. The metric is still the
            mean per row, and `n` counts units.
        split: The planned share of each arm, on any scale. Sizes that contradict it give a warning.

    Examples:
        >>> import pandas as pd
        >>> spend = np.random.default_rng(0).lognormal(0, 1, 9000) * np.tile([1, 1, 1.2], 3000)
        >>> frame = pd.DataFrame({"page": ["old", "blue", "green"] * 3000, "spend": spend})
        >>> result = compare_by(frame, "spend", arm="page", control="old")
        >>> {label: comparison.verdict for label, comparison in result.items()}
        {'blue': 'not yet known', 'green': 'higher'}
    """
    shared = Settings(confidence_level, None, None, outliers, anytime, horizon, alternative)
    settings = arm_settings(sigma, moment, shared)
    columns = Columns(column, [arm], denominator, covariate, unit)
    metric = summarise_metric(frame, columns, settings[0], are_arms=True)
    return experiment_of(metric, columns, control, settings, split)


def experiment_of(
    metric: Metric,
    columns: Columns,
    control: Any,
    settings: Pair,
    split: Mapping[Any, float] | None,
) -> Experiment:
    labels = metric.keys.column(0).to_pylist()
    if None in labels:
        raise ValueError(f"column {columns.by[0]!r} has rows with no arm")
    order = np.array(sorted(range(len(labels)), key=labels.__getitem__), np.int64)
    labels, summaries, raw = (
        [labels[i] for i in order],
        metric.summaries.take(order),
        metric.raw.take(order),
    )
    check_arms(labels, summaries, control)
    notes = metric.notes
    if split is not None:
        sizes = summaries.n + (summaries.missing if columns.unit is None else 0)
        notes += _check_split(labels, sizes, split, settings[0].anytime)
    return compare_arms(labels, summaries, control, settings, raw, notes)


def _check_split(
    labels: list[Any], sizes: Ints, split: Mapping[Any, float], anytime: bool
) -> tuple[str, ...]:
    if not isinstance(split, Mapping) or set(split) != set(labels):
        raise ValueError(
            f"split must give a share for each of {text.listed(labels)}, got {split!r}"
        )
    planned = np.array([checks.positive(f"split[{label!r}]", split[label]) for label in labels])
    expected = planned / planned.sum() * sizes.sum()
    pvalue = special.chdtrc(len(labels) - 1, ((sizes - expected) ** 2 / expected).sum())
    if pvalue >= _SPLIT_LEVELS[anytime]:
        return ()
    worst = int(np.argmax(np.abs(sizes - expected) / np.sqrt(expected)))
    note = (
        f"The arms' sizes contradict the planned split (p = {pvalue:.1g}): {labels[worst]!r} has "
        f"{sizes[worst]:,} where about {expected[worst]:,.0f} were expected. Check the assignment "
        "and the logging before trusting the result."
    )
    warnings.warn(note, stacklevel=4)
    return (note,)
