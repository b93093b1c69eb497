"""`mean`: the estimate and interval for data that are all at hand."""

from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Floats, Ints, Moment, Seed
from tailsafe.intervals.readout import as_estimate, read_limits
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.columns import require_any_value, summarise_axis

MeanMethod: TypeAlias = Literal["auto", "median-of-means"]


class _Options(TypedDict, total=False):
    """The options of `mean` that have no bearing on the type of its result."""

    confidence_level: float
    sigma: float | None
    moment: Moment | None
    outliers: int
    anytime: bool
    horizon: int | None
    alternative: Alternative
    method: MeanMethod
    n_groups: int | None
    rng: Seed


@overload
def mean(x: Any, *, axis: None = None, **options: Unpack[_Options]) -> Estimate[float, int]: ...
@overload
def mean(x: Any, *, axis: int, **options: Unpack[_Options]) -> Estimate[Floats, Ints]: ...
def mean(
    x: Any,
    *,
    confidence_level: float = 0.95,
    sigma: float | None = None,
    moment: Moment | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
    axis: int | None = None,
    method: MeanMethod = "auto",
    n_groups: int | None = None,
    rng: Seed = 0,
) -> Estimate[Any, Any]:
    """Estimate the ordinary mean of heavy-tailed data, with an interval.

    With `sigma` or `moment` the interval is `finite-sample`: it holds at any sample size, for any
    distribution within the bound, and for dependent values with a constant conditional mean
    (Catoni, 2012). Without one no such interval exists, so it is `approximate`, for independent
    values.

    Args:
        x: An array, list or frame column, an iterator of values or batches, or a Dask collection.
            Missing values are skipped and counted.
        confidence_level: From 0.5 to `1 - 1e-12`.
        sigma: An upper bound on the standard deviation.
        moment: `(p, bound)` on `E|x - mean|**p`, for `1 < p <= 2`. The variance may be infinite.
        outliers: How many values may be garbage.
        anytime: Make the interval hold however often you look as the data grow.
        horizon: The sample size at which an anytime interval is tightest. Fix it in advance.
        alternative: `"greater"` gives only a lower limit, and `"less"` only an upper one.
        axis: The axis to average over. Without it, `x` must be one-dimensional.
        method: `"median-of-means"` is wider, and biased low on right-skewed data.
        n_groups: For median of means. By default, the number that gives the tightest interval.
        rng: The seed for dealing values into groups.

    Returns:
        An `Estimate`: of plain numbers or, with `axis`, of arrays. With too little data its
        interval is unbounded, and a note says so.

    Raises:
        ValueError: If `x` has no values or an infinite one, if the data refute `sigma` or
            `moment`, or if an option is out of range.
        TypeError: If `x` holds anything but numbers, or an option has the wrong type.

    Examples:
        >>> import numpy as np
        >>> spend = np.random.default_rng(0).lognormal(0, 2, 2000)  # The true mean is 7.39.
        >>> mean(spend)
        6.110, 95% interval [5.149, 7.938] (approximate, one look, n = 2,000)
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
    checks.one_of("method", method, ("auto", "median-of-means"))
    if method == "median-of-means":
        from tailsafe.means.median_interval import median_estimate  # It loads SciPy.

        return median_estimate(x, axis, settings, n_groups, checks.seed(rng))
    if n_groups is not None:
        raise InputError(f"n_groups={n_groups!r} applies only with method='median-of-means'")
    summaries, shape = summarise_axis(x, "x", axis, settings.kept)
    require_any_value(summaries, "x")
    return as_estimate(read_limits(summaries, settings), summaries, settings, shape)
