"""`mean`: the estimate and interval for data that are all at hand."""

from typing import Any, Literal

from tailsafe.blocks.arrays import require_values
from tailsafe.blocks.passes import summarise_axis
from tailsafe.core import checks
from tailsafe.core.types import Alternative, Seed
from tailsafe.means.readout import as_estimate, intervals
from tailsafe.means.results import Estimate
from tailsafe.means.settings import Settings

Method = Literal["auto", "median-of-means"]


def mean(
    x: Any,
    *,
    confidence_level: float = 0.95,
    sigma: float | None = None,
    moment: tuple[float, float] | None = None,
    outliers: int = 0,
    anytime: bool = False,
    horizon: int | None = None,
    alternative: Alternative = "two-sided",
    axis: int | None = None,
    method: Method = "auto",
    n_groups: int | None = None,
    rng: Seed = 0,
) -> Estimate[Any]:
    """Estimate the ordinary mean of heavy-tailed data, with an interval.

    With `sigma` or `moment` the interval is `finite-sample`: it holds at any sample size, for any
    law within the bound, and for dependent values with a constant conditional mean (Catoni, 2012).
    Without one no such interval exists, so it is `approximate`, for independent values.

    Args:
        x: An array, list or frame column, an iterator of values or batches, or a Dask collection.
            Missing values are skipped and counted.
        confidence_level: From 0.5 to `1 - 1e-12`.
        sigma: An upper bound on the standard deviation. Data that refute it raise an error.
        moment: `(p, bound)` on `E|x - mean|**p`, for `1 < p <= 2`. The variance may be infinite.
        outliers: How many values may be garbage.
        anytime: Make the interval hold however often you look as the data grow.
        horizon: The sample size at which an anytime interval is tightest. Fix it in advance.
        alternative: `"greater"` gives only a lower limit, and `"less"` only an upper one.
        axis: The axis to average over. Without it, `x` must be one-dimensional.
        method: `"median-of-means"` is wider, and biased low on right-skewed data.
        n_groups: For median of means. By default, the number that gives the tightest interval.
        rng: The seed for dealing values into groups.

    Examples:
        >>> import numpy as np
        >>> spend = np.random.default_rng(0).lognormal(0, 2, 2000)  # The true mean is 7.39.
        >>> mean(spend)
        6.110, 95% interval [5.149, 7.938] (approximate, one look, n = 2,000)
    """
    settings = Settings(confidence_level, sigma, moment, outliers, anytime, horizon, alternative)
    checks.one_of("method", method, ("auto", "median-of-means"))
    if method == "median-of-means":
        from tailsafe.means.grouped import median_of_means_estimate

        return median_of_means_estimate(x, axis, settings, n_groups, checks.seed(rng))
    if n_groups is not None:
        raise ValueError(f"n_groups={n_groups!r} applies only with method='median-of-means'")
    summaries, shape = summarise_axis(x, "x", axis, settings.kept)
    require_values(summaries.extremes.size, "x", int(summaries.missing.sum()))
    return as_estimate(intervals(summaries, settings), summaries, settings, shape)
