"""`mean`: the estimate and interval for data that are all at hand."""

from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Floats, Ints, Moment, Seed
from tailsafe.intervals.estimates import as_array_estimate, as_estimates
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.readout import read_out
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.columns import require_any_value, summarise_axis

MeanMethod: TypeAlias = Literal["auto", "median-of-means"]


class _Options(TypedDict, total=False):
    """The options of `mean` that have no bearing on the type of its result."""

    weights: Any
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
    weights: Any = None,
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
    axis: int | None = None,
    method: MeanMethod = "auto",
    n_groups: int | None = None,
    rng: Seed = 0,
) -> Estimate[Any, Any]:
    """Estimate the ordinary mean of heavy-tailed data, with an interval.

    With `sigma`, `moment`, or the end of the range that each limit needs, the interval is
    `finite-sample`: it holds at any sample size, for any distribution within the bound, and for
    dependent values with a constant conditional mean. Without one no such interval exists, so it is
    `approximate`, and it widens if neighbouring rows are alike.

    Args:
        x: An array, list or frame column, an iterator of values or batches, or a Dask collection.
            Missing values are skipped and counted.
        weights: One for each value, at least 0, as in a survey. A row with no weight is left out.
            The result is then `approximate`.
        confidence_level: From 0.5 to `1 - 1e-12`.
        sigma: An upper bound on the standard deviation.
        moment: `(p, bound)` on `E|x - mean|**p`, for `1 < p <= 2`. The variance may be infinite.
        minimum: A limit that no value can be below, such as 0. It proves the lower limit.
        maximum: A limit that no value can be above, such as a timeout. It proves the upper limit.
            Both must be known before the data: the sample's own largest value will not do.
        independent: True ignores the order of the rows, and False takes it for time. By default it
            is taken for time unless the data look like a sorted table.
        outliers: How many values may be garbage.
        anytime: Make the interval hold however often you look as the data grow.
        horizon: The sample size at which an anytime interval is tightest. Fix it in advance. One
            that is proved from a range suits every size, and ignores it.
        alternative: `"greater"` gives only a lower limit, and `"less"` only an upper one.
        axis: The axis to average over. Without it, `x` must be one-dimensional.
        method: `"median-of-means"` is wider, and biased low on right-skewed data.
        n_groups: For median of means. By default, the number that gives the tightest interval.
        rng: The seed for dealing values into groups.

    Returns:
        An `Estimate`: of plain numbers or, with `axis`, of arrays. With too little data its
        interval is unbounded, and a note says so.

    Raises:
        ValueError: If `x` has no values or an infinite one, if the data refute `sigma`,
            `moment` or the range, if a weight is negative, or if options are bad or cannot combine.
        TypeError: If `x` holds anything but numbers, or an option has the wrong type.

    Examples:
        >>> import numpy as np
        >>> spend = np.random.default_rng(0).lognormal(0, 2, 2000)  # The true mean is 7.39.
        >>> mean(spend)
        6.110, 95% interval [5.203, 8.371] (approximate, one look, n = 2,000)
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
    checks.one_of("method", method, ("auto", "median-of-means"))
    if method == "median-of-means":
        from tailsafe.means.median_interval import median_readout  # It loads SciPy.

        if weights is not None or settings.has_range:
            raise InputError("weights, minimum and maximum apply only with method='auto'")
        readout, summaries, shape = median_readout(x, axis, settings, n_groups, checks.seed(rng))
    elif n_groups is not None:
        raise InputError(f"n_groups={n_groups!r} applies only with method='median-of-means'")
    elif weights is not None:
        from tailsafe.means.weighted import summarise_weighted  # It loads PyArrow.

        summaries, derivation, shape = summarise_weighted(x, weights, axis, settings)
        require_any_value(summaries, "x with a weight above 0")
        readout = read_out(summaries, settings, derivation=derivation)
    else:
        summaries, shape = summarise_axis(x, "x", axis, settings.kept)
        require_any_value(summaries, "x")
        require_in_range(summaries.all_extremes, settings, "x")
        readout = read_out(summaries, settings)
    if shape:
        return as_array_estimate(readout, summaries, settings, shape)
    return as_estimates(readout, summaries, settings)[0]
