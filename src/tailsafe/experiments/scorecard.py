"""`scorecard`: many metrics of one experiment, from shared passes over a frame."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.data import frames
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.card import Scorecard
from tailsafe.experiments.metric import Metric
from tailsafe.experiments.scoring import Design, score, summarise_metrics
from tailsafe.intervals.settings import Settings


def scorecard(
    frame: Any,
    metrics: Mapping[str, str | Metric] | Sequence[str],
    *,
    arm: str,
    control: Any,
    unit: str | None = None,
    by: str | None = None,
    split: Mapping[Any, float] | None = None,
    confidence_level: float = 0.95,
    anytime: bool = False,
    horizon: int | None = None,
) -> Scorecard:
    """Run `compare_by` on many metrics, with one family-wise correction (Bonferroni's).

    A metric that cannot be computed is reported in its row, and the others still are.

    Args:
        frame: As for `compare_by`, as the options not listed here are.
        metrics: By name, a column or a `Metric`. A list of columns names each after itself.
        by: A column of segments, which the treatment must not affect. Each gets its own
            comparisons, and each metric and arm gets a test of whether its lift differs among them.

    Returns:
        A `Scorecard`, in which `card[metric][arm]` is a `Comparison`.

    Raises:
        ValueError: As `compare_by` does, if no metric can be computed.
        TypeError: Likewise.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> orders = rng.poisson(np.tile([2, 2.4], 3000))
        >>> spend = orders * rng.lognormal(3, 1, 6000)
        >>> frame = pd.DataFrame({"page": ["old", "new"] * 3000, "orders": orders, "spend": spend})
        >>> metrics = {"revenue": "spend", "basket": Metric("spend", denominator="orders")}
        >>> card = scorecard(frame, metrics, arm="page", control="old")
        >>> card["revenue"]["new"].verdict, card["basket"]["new"].verdict
        ('higher', 'not yet known')
    """
    checks.column_name(arm=arm, unit=unit, by=by)
    shared = Settings(confidence_level=confidence_level, anytime=anytime, horizon=horizon)
    design = Design(arm=arm, unit=unit, by=by, settings=ArmSettings.of(shared))
    named = _named(metrics)
    frames.require_columns(frame, design.names)
    failures: dict[str, Exception] = {}
    for name, metric in named.items():
        try:
            frames.require_readable(frame, metric.names)
        except (InputError, TypeError) as error:
            failures[name] = error
    readable = {name: metric for name, metric in named.items() if name not in failures}
    labels_among = functools.partial(frames.label_columns, frame)
    summarised = summarise_metrics(frame, readable, design, labels_among)
    return score(failures | summarised, design, control, split)


def _named(metrics: Any) -> dict[str, Metric]:
    if isinstance(metrics, list | tuple):
        if any(isinstance(metric, Metric) for metric in metrics):
            raise TypeError("a metric needs a name: give Metrics in a dictionary, not a list")
        checks.column_names("metrics", metrics)
        metrics = {column: column for column in metrics}
    if not isinstance(metrics, Mapping):
        found = type(metrics).__name__
        raise TypeError(f"metrics must map names to columns or Metrics, got {found}")
    if not metrics:
        raise InputError("metrics is empty")
    named = {}
    for name, metric in metrics.items():
        if not isinstance(metric, Metric):
            checks.column_name(**{f"metrics[{name!r}]": metric})
        if not isinstance(name, str) or not isinstance(metric, str | Metric):
            raise TypeError(
                f"a metric needs a name and a column or Metric, got {name!r}: {metric!r}"
            )
        named[name] = Metric(metric) if isinstance(metric, str) else metric
    return named
