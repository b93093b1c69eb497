"""`mean_by`: a mean for each segment of a frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.blocks.arrays import require_values
from tailsafe.blocks.frames import like
from tailsafe.blocks.segments import Columns
from tailsafe.core.types import Alternative
from tailsafe.means import readout
from tailsafe.means.linearise import summarise_metric
from tailsafe.means.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RESULT_COLUMNS = (
    "estimate",
    "low",
    "high",
    "n",
    "missing",
    "sample_mean",
    "rows",
    "guarantee",
    "anytime",
    "note",
)


def mean_by(
    frame: Any,
    column: str,
    *,
    by: str | Sequence[str] = (),
    unit: str | None = None,
    confidence_level: float = 0.95,
    sigma: float | None = None,
    moment: tuple[float, float] | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> Any:
    """`mean` for each segment, as a frame of the caller's own library, sorted by the keys.

    Each interval holds on its own, with no correction for the number of segments. The columns are
    the keys, the fields of an `Estimate`, and `rows`: `sample_mean * rows` is the segment's total.

    Args:
        frame: A pandas, Polars, Arrow or Dask frame. Dask gives pandas.
        column: The values. Missing ones are skipped and counted.
        by: One or several key columns. A null key forms its own segment, as in SQL.
        unit: A column such as a user id, whose repeated rows count as one observation. The
            estimate is still the mean per row, `n` counts units, and the result is `approximate`.

    Examples:
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"plan": ["free", "paid"] * 50, "spend": np.arange(100) ** 2})
        >>> mean_by(frame, "spend", by="plan").iloc[:, :5].round()
           plan  estimate     low    high   n
        0  free    3234.0  2394.0  4335.0  50
        1  paid    3333.0  2477.0  4450.0  50
    """
    settings = Settings(confidence_level, sigma, moment, outliers, anytime, horizon, alternative)
    keys = list(by) if isinstance(by, list | tuple) else [by]
    if clashes := set(keys) & set(RESULT_COLUMNS):
        raise ValueError(f"by names {clashes.pop()!r}, which is a column of the result; rename it")
    metric = summarise_metric(frame, Columns(column, keys, unit=unit), settings, are_arms=False)  # type: ignore[arg-type]
    summaries = metric.summaries
    require_values(summaries.extremes.size, f"column {column!r}", int(summaries.missing.sum()))
    limits = readout.intervals(summaries, settings, metric.raw)
    is_open = readout.is_unbounded(limits, alternative)
    columns = [
        *limits,
        summaries.n,
        summaries.missing,
        summaries.moments()[0],
        metric.denominators.astype(np.int64),
        pa.repeat(settings.guarantee, len(summaries)),
        np.full(len(summaries), anytime),
        pc.if_else(is_open, "too little data", ""),
    ]
    table = pa.table(columns, list(RESULT_COLUMNS))
    if keys:
        order = pc.sort_indices(
            metric.keys, [(name, "ascending") for name in metric.keys.column_names]
        )
        table = pa.table(
            metric.keys.columns + table.columns, metric.keys.column_names + table.column_names
        ).take(order)
    return like(frame, table)


def plot_segments(segments: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the intervals in a frame from `mean_by`. Needs the `plot` extra."""
    from tailsafe.plots.intervals import draw_intervals

    frame = nw.from_native(segments, eager_only=True)
    keys = [name for name in frame.columns if name not in RESULT_COLUMNS]
    labels = [", ".join(map(str, row)) for row in frame[keys].iter_rows()] if keys else ["mean"]
    columns = [frame[name].to_numpy() for name in ("estimate", "low", "high", "sample_mean")]
    return draw_intervals(ax, labels, *columns, title=f"Mean by {', '.join(keys)}" if keys else "")
