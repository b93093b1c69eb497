"""`mean_by`: a mean for each segment of a frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeVar, Unpack, overload

import numpy as np
import pyarrow as pa

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Moment
from tailsafe.data.frames import like, sorted_by_keys
from tailsafe.intervals.estimates import as_estimates
from tailsafe.intervals.notes import table_notes
from tailsafe.intervals.readout import read_out
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.means.frame_pass import backend_of, settings_for, summarise_metric
from tailsafe.summaries.columns import require_any_value
from tailsafe.summaries.observations import Columns, Per
from tailsafe.summaries.passes import run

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
    "denominator",
    "guarantee",
    "anytime",
    "note",
    "effective_n",
)


class _DaskFrame(Protocol):
    def __dask_graph__(self) -> object: ...


class _Query(Protocol):
    """A lazy frame of DuckDB, Polars or PySpark."""

    def explain(self) -> object: ...


class _IbisTable(Protocol):
    def to_pyarrow_batches(self) -> object: ...


class _Options(TypedDict, total=False):
    """The options of `mean_by`, none of which has a bearing on the type of its result."""

    by: str | Sequence[str]
    denominator: str | None
    weights: str | None
    unit: str | None
    per: Per
    confidence_level: float
    sigma: float | None
    moment: Moment | None
    minimum: float | None
    maximum: float | None
    independent: bool | None
    outliers: int
    anytime: bool
    horizon: int | None
    alternative: Alternative


@overload
def mean_by(frame: _DaskFrame, column: str, **options: Unpack[_Options]) -> "pandas.DataFrame": ...
@overload
def mean_by(frame: _Query | _IbisTable, column: str, **options: Unpack[_Options]) -> Any: ...
@overload
def mean_by(frame: Frame, column: str, **options: Unpack[_Options]) -> Frame: ...
def mean_by(
    frame: Any,
    column: str,
    *,
    by: str | Sequence[str] = (),
    denominator: str | None = None,
    weights: str | None = None,
    unit: str | None = None,
    per: Per = "row",
    confidence_level: float = 0.95,
    sigma: float | None = None,
    moment: Moment | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    independent: bool | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
) -> Any:
    """`mean` for each segment of a frame. The remaining options are those of `mean`.

    Each interval holds on its own, with no correction for the number of segments. An estimate clips
    only what is too large for the whole table as well, so the segments add up as `mean` does.

    Args:
        frame: A pandas, Polars, Arrow or Dask frame; or a lazy one of DuckDB, Ibis, Polars or
            PySpark, whose rows stay in its engine and count as independent.
        column: The values. Missing ones are skipped and counted.
        by: One or several key columns. A null key forms its own segment, as in SQL.
        denominator: Estimate `sum(column) / sum(denominator)`, such as a loss ratio.
        weights: A column of weights, as for `mean`.
        unit: A column such as a user id, whose repeated rows count as one observation, and whose
            order is ignored. `n` then counts units.
        per: With `unit`, `"row"` keeps the mean per row, and `"unit"` gives the mean of each unit's
            total. A unit with no values then counts as 0, and any bound applies to the totals.

    Returns:
        An eager frame of the caller's library, or else of pandas, sorted by the keys. Its columns
        are the keys, the fields of an `Estimate`, and `rows`, which counts the rows with a value.
        `sample_mean * rows` is the segment's total. With `denominator`, `weights` or
        `per="unit"`, a column `denominator` takes the place of `rows` in that product. A ratio, a
        weighted mean and a mean per row of units are always `approximate`.

    Raises:
        ValueError: As `mean` does, or if a column is absent or a row has no unit.
        TypeError: If `frame` is not a frame, or `column` holds anything but numbers.

    Examples:
        >>> import pandas as pd
        >>> spend = np.random.default_rng(0).lognormal(3, 1, 100)
        >>> frame = pd.DataFrame({"plan": ["free", "paid"] * 50, "spend": spend})
        >>> mean_by(frame, "spend", by="plan").iloc[:, :5].round(1)
           plan  estimate   low  high   n
        0  free      30.5  22.1  52.6  50
        1  paid      37.4  27.8  59.4  50
    """
    settings = Settings(
        confidence_level=confidence_level,
        sigma=sigma,
        moment=moment,
        minimum=minimum,
        maximum=maximum,
        independent=independent,
        outliers=outliers,
        anytime=anytime,
        horizon=horizon,
        alternative=alternative,
    )
    checks.column_name(column=column, denominator=denominator, weights=weights, unit=unit)
    checks.column_names("by", by)
    keys: Any = tuple(by) if isinstance(by, list | tuple) else (by,)
    columns = Columns(
        value=column, by=keys, denominator=denominator, weights=weights, unit=unit, per=per
    )
    return like(frame, segment_table(frame, columns, settings), keys)


def segment_table(frame: Any, columns: Columns, settings: Settings) -> pa.Table:
    """What `mean_by` returns, as an Arrow table. `frame` may also be a source of tables."""
    for key in columns.by:
        if key in RESULT_COLUMNS:
            raise InputError(f"by names {key!r}, which is a column of the result; rename it")
    settings = settings_for(columns, settings)
    backend = backend_of(frame, columns, settings)
    segments = run(summarise_metric(columns, settings, add_up=True), backend)
    summaries = segments.summaries
    require_any_value(summaries, f"column {columns.value!r}")
    readout = read_out(summaries, settings, derivation=segments.derivation, spared=segments.spared)
    results = {
        "estimate": readout.limits.estimate,
        "low": readout.limits.low,
        "high": readout.limits.high,
        "n": summaries.n,
        "missing": summaries.missing,
        "sample_mean": readout.plain,
        "rows": segments.n_rows,
        "guarantee": pa.repeat(readout.guarantee, len(summaries)),
        "anytime": np.full(len(summaries), settings.anytime),
        "note": pa.array(table_notes(readout), pa.string()),
        "effective_n": readout.effective_n,
    }
    if columns.denominator is not None or columns.weights is not None or columns.per == "unit":
        results["denominator"] = segments.denominators
    if not columns.by:
        return pa.table(results)
    keys = {name: segments.keys[name] for name in segments.keys.column_names}
    return sorted_by_keys(pa.table(keys | results), list(keys))


def column_mean(frame: Any, column: str, settings: Settings) -> Estimate:
    """What `mean` gives, for a column that cannot be taken out of its frame."""
    columns = Columns(value=column)
    backend = backend_of(frame, columns, settings)
    summary = run(summarise_metric(columns, settings), backend).summaries
    require_any_value(summary, f"column {column!r}")
    return as_estimates(read_out(summary, settings), summary, settings)[0]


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
