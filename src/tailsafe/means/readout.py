"""Read intervals off summaries, and wrap them as results."""

from typing import Any

import numpy as np

from tailsafe.core import catoni, clipping
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Alternative, Array, Floats, Guarantee
from tailsafe.means.results import Estimate
from tailsafe.means.settings import Settings

_NO_MIXTURE = (np.empty(0), np.empty(0))


def intervals(
    summaries: Summaries, settings: Settings, raw: Summaries | None = None, excused: int = 0
) -> Floats:
    """The default method's estimates, lower limits and upper limits, as three rows.

    Values derived from a metric can vary when it does not, so its `raw` summaries must vary too.
    """
    bound = settings.bound
    if bound is None:
        budget = clipping.clip_budget(2 * settings.side_delta)
        quantiles = settings.quantile(summaries.n)
        limits = clipping.clipped_intervals(summaries.arrays, quantiles, budget, settings.outliers)
        if raw is not None and raw is not summaries:
            limits[1:, ~has_spread(settings, raw)] = [[-np.inf], [np.inf]]
    else:
        check_bound(summaries, settings, excused)
        level = catoni.threshold(settings.side_delta, settings.outliers)
        mixture = _NO_MIXTURE
        if settings.anytime:
            mixture = catoni.anytime_mixture(level, bound, settings.horizon)
        limits = catoni.catoni_intervals(summaries.arrays, bound, level, *mixture)
    return open_side(limits, settings.alternative)


def has_spread(settings: Settings, *arms: Summaries) -> Array:
    """For each row, whether enough values differ from their own arm's most common one."""
    counts = sum(clipping.differing_counts(arm.arrays, settings.outliers) for arm in arms)
    return np.asarray(counts >= clipping.FEWEST_DIFFERING)


def open_side(limits: Floats, alternative: Alternative) -> Floats:
    """Remove, in place, the limit that a one-sided interval does not claim."""
    if alternative == "greater":
        limits[2] = np.inf
    elif alternative == "less":
        limits[1] = -np.inf
    return limits


def check_bound(summaries: Summaries, settings: Settings, excused: int = 0) -> None:
    """Raise if the data refute `sigma` or `moment`: a narrow interval would be a wrong answer.

    Up to `excused` values, or else `outliers`, may be garbage.
    """
    if (bound := settings.bound) is None:
        return
    refuted, spread = catoni.first_refutation(
        summaries.arrays, bound, max(settings.outliers, excused)
    )
    if refuted >= 0:
        name, given = ("sigma", settings.sigma) if settings.sigma else ("moment", settings.moment)
        raise ValueError(
            f"the data contradict {name}={given}: even without their most extreme values, their "
            f"standard deviation is {spread:.4g}. Give a larger {name}, or leave it out"
        )


def is_unbounded(limits: Floats, alternative: Alternative) -> Any:
    """For each interval, whether a limit that was asked for is infinite."""
    no_low, no_high = np.isinf(limits[1]), np.isinf(limits[2])
    return {"two-sided": no_low | no_high, "greater": no_low, "less": no_high}[alternative]


def too_little_data(guarantee: Guarantee, outliers: int) -> str:
    if guarantee == "finite-sample":
        return "The interval is unbounded: there are too few values for a guarantee at this level."
    aside = f", with {outliers} on each side set aside as outliers" if outliers else ""
    return (
        f"The interval is unbounded: there are too few values, or fewer than "
        f"{clipping.FEWEST_DIFFERING} differ from the most common one{aside}."
    )


def as_estimate(
    limits: Floats,
    summaries: Summaries,
    settings: Settings,
    shape: tuple[int, ...] = (),
    notes: tuple[str, ...] = (),
) -> Estimate[Any]:
    if is_unbounded(limits, settings.alternative).any():
        notes = (too_little_data(settings.guarantee, settings.outliers), *notes)
    columns: tuple[Any, ...] = (*limits, summaries.n, summaries.missing, summaries.moments()[0])
    estimate, low, high, n, missing, plain = (
        c.reshape(shape) if shape else c.item() for c in columns
    )
    level, guarantee = settings.confidence_level, settings.guarantee
    return Estimate(
        estimate, low, high, level, guarantee, settings.anytime, n, missing, plain, notes
    )


def as_estimates(limits: Floats, summaries: Summaries, settings: Settings) -> list[Estimate[float]]:
    """A separate result for each summary."""
    promise = (settings.confidence_level, settings.guarantee, settings.anytime)
    note = (too_little_data(settings.guarantee, settings.outliers),)
    unbounded = is_unbounded(limits, settings.alternative)
    columns = (*limits, summaries.n, summaries.missing, summaries.moments()[0], unbounded)
    return [
        Estimate(estimate, low, high, *promise, n, missing, plain, note if is_open else ())
        for estimate, low, high, n, missing, plain, is_open in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]
