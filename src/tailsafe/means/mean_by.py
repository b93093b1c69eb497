"""`mean_by`: a mean for each segment of a frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeVar, Unpack, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Moment
from tailsafe.data.frames import like
from tailsafe.intervals.readout import read_limits
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.means.frame_pass import summarise_frame
from tailsafe.summaries.columns import require_any_value
from tailsafe.summaries.segments import Columns

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

Frame = TypeVar("Frame")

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


class _DaskFrame(Protocol):
    def __dask_graph__(self) -> object: ...


class _Options(TypedDict, total=False):
    """The options of `mean_by`, none of which has a bearing on the type of its result."""

    by: str | Sequence[str]
    unit: str | None
    confidence_level: float
    sigma: float | None
    moment: Moment | None
    outliers: int
    anytime: bool
    horizon: int | None
    alternative: Alternative


@overload
def mean_by(frame: _DaskFrame, column: str, **options: Unpack[_Options]) -> "pandas.DataFrame": ...
@overload
def mean_by(frame: Frame, column: str, **options: Unpack[_Options]) -> Frame: ...
def mean_by(
    frame: Any,
    column: str,
    *,
    by: str | Sequence[str] = (),
    unit: str | None = None,
    confidence_level: float = 0.95,
    sigma: float | None = None,
    moment: Moment | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> Any:
    """`mean` for each segment of a frame. The remaining options are those of `mean`.

    Each interval holds on its own, with no correction for the number of segments.

    Args:
        frame: A pandas, Polars, Arrow or Dask frame.
        column: The values. Missing ones are skipped and counted.
        by: One or several key columns. A null key forms its own segment, as in SQL.
        unit: A column such as a user id, whose repeated rows count as one observation. The
            estimate is still the mean per row, `n` counts units, and the result is `approximate`.

    Returns:
        A frame of the caller's own library, or of pandas for Dask, sorted by the keys. Its columns
        are the keys, the fields of an `Estimate`, and `rows`: `sample_mean * rows` is the segment's
        total.

    Raises:
        ValueError: As `mean` does, or if a column is absent or a row has no unit.
        TypeError: If `frame` is not a frame, or `column` holds anything but numbers.

    Examples:
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"plan": ["free", "paid"] * 50, "spend": np.arange(100) ** 2})
        >>> mean_by(frame, "spend", by="plan").iloc[:, :5].round()
           plan  estimate     low    high   n
        0  free    3234.0  2394.0  4335.0  50
        1  paid    3333.0  2477.0  4450.0  50
    """
    settings = Settings(
        confidence_level=confidence_level,
        sigma=sigma,
        moment=moment,
        outliers=outliers,
        anytime=anytime,
        horizon=horizon,
        alternative=alternative,
    )
    keys: Any = list(by) if isinstance(by, list | tuple) else [by]
    columns = Columns(value=column, by=keys, unit=unit)
    return like(frame, segment_table(frame, columns, settings))


def segment_table(frame: Any, columns: Columns, settings: Settings) -> pa.Table:
    """What `mean_by` returns, as an Arrow table. `frame` may also be a source of tables."""
    for key in columns.by:
        if key in RESULT_COLUMNS:
            raise InputError(f"by names {key!r}, which is a column of the result; rename it")
    segments = summarise_frame(frame, columns, settings, are_arms=False)
    summaries = segments.summaries
    require_any_value(summaries, f"column {columns.value!r}")
    limits = read_limits(summaries, settings, segments.raw)
    results = {
        "estimate": limits.estimate,
        "low": limits.low,
        "high": limits.high,
        "n": summaries.n,
        "missing": summaries.missing,
        "sample_mean": summaries.plain_means(),
        "rows": segments.denominators.astype(np.int64),
        "guarantee": pa.repeat(settings.guarantee, len(summaries)),
        "anytime": np.full(len(summaries), settings.anytime),
        "note": pc.if_else(limits.is_unbounded(settings.alternative), "too little data", ""),
    }
    if not columns.by:
        return pa.table(results)
    keys = {name: segments.keys[name] for name in segments.keys.column_names}
    return pa.table(keys | results).sort_by([(name, "ascending") for name in keys])


def plot_segments(segments: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the intervals in a frame from `mean_by`.

    Returns:
        The axes.

    Raises:
        ValueError: If there are more than 200 segments.
        ImportError: Without the `plot` extra.
    """
    import narwhals as nw

    from tailsafe.plots.intervals import draw_intervals

    frame = nw.from_native(segments, eager_only=True)
    keys = [name for name in frame.columns if name not in RESULT_COLUMNS]
    labels = ["mean"]
    title = ""
    if keys:
        labels = [", ".join(map(str, row)) for row in frame[keys].iter_rows()]
        title = f"Mean by {', '.join(keys)}"
    limits = Limits(*(frame[name].to_numpy() for name in Limits._fields))
    return draw_intervals(ax, labels, limits, frame["sample_mean"].to_numpy(), title=title)
