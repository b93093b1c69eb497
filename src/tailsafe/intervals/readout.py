"""Read an interval off each summary, by whichever method the settings call for."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Array, Bools, Floats, Guarantee, Ints
from tailsafe.intervals.clipped import NOTHING_SPARED, clipped_readings, has_spread
from tailsafe.intervals.known_range import range_limits, rare_event_limits
from tailsafe.intervals.moment_bound import catoni_limits, check_bound
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.clipping import Spared
from tailsafe.kernels.dependence import ALIKE, NOTHING
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.summary import Summaries


class Derivation(NamedTuple):
    """Where values came from, if they were derived for a ratio, weights or a covariate.

    They can vary when the metric does not, so the `raw` metric must vary too. `plain` is what plain
    totals give. If `is_average`, it is an average of the raw values, and lies within their range.
    """

    raw: Summaries
    plain: Floats
    is_average: bool = False

    def take(self, rows: Ints) -> "Derivation":
        return Derivation(self.raw.take(rows), self.plain[rows], self.is_average)


@dataclass(frozen=True, kw_only=True)
class Readout:
    """Intervals, with what a result needs to say about them.

    `verdicts` judge the rows' order, as in `kernels.dependence`. Where one is not `NOTHING` and the
    interval `follows_order`, the `other_limits` are those that the opposite judgement would give.
    """

    limits: Limits
    guarantee: Guarantee
    is_unbounded: Bools
    plain: Floats
    effective_n: Floats
    verdicts: Array
    follows_order: bool
    other_limits: Limits


def read_out(
    summaries: Summaries,
    settings: Settings,
    *,
    derivation: Derivation | None = None,
    spared: Spared = NOTHING_SPARED,
    outer_outliers: int = 0,
) -> Readout:
    """The default method's interval for each summary."""
    readings = clipped_readings(summaries, settings, spared)
    if settings.has_moment_bound:
        check_bound(summaries, settings, outer_outliers)
        return _as_given(catoni_limits(summaries, settings), "finite-sample", readings, settings)
    if settings.has_needed_ends and derivation is None:
        limits = range_limits(summaries, readings["estimate"].copy(), settings)
        return _as_given(limits, "finite-sample", readings, settings)
    return _approximate(summaries, readings, settings, derivation)


def with_limits(
    limits: Limits, guarantee: Guarantee, summaries: Summaries, settings: Settings
) -> Readout:
    """Another method's intervals, beside what the summaries show."""
    readings = clipped_readings(summaries, settings, NOTHING_SPARED)
    return _as_given(limits, guarantee, readings, settings)


def _as_given(limits: Limits, guarantee: Guarantee, readings: Array, settings: Settings) -> Readout:
    claimed = _within_range(limits.claiming(settings.alternative), settings)
    return Readout(
        limits=claimed,
        guarantee=guarantee,
        is_unbounded=limits.is_unbounded(settings.alternative),
        plain=readings["plain_mean"].copy(),
        effective_n=readings["effective_n"].copy(),
        verdicts=readings["verdict"],
        follows_order=False,
        other_limits=claimed,
    )


def _approximate(
    summaries: Summaries, readings: Array, settings: Settings, derivation: Derivation | None
) -> Readout:
    estimates = readings["estimate"].copy()
    verdicts = readings["verdict"]
    limits = other_limits = Limits(estimates, readings["low"].copy(), readings["high"].copy())
    if np.count_nonzero(verdicts):
        wide = Limits(estimates, readings["wide_low"], readings["wide_high"])
        other_limits = wide.where(verdicts != ALIKE, limits)
        limits = wide.where(verdicts == ALIKE, limits)
    is_binary = readings["is_binary"]
    if derivation is not None:
        lacks_spread = ~has_spread(settings, derivation.raw)
        limits.unbind(lacks_spread)
        verdicts[lacks_spread] = NOTHING
        is_binary = np.zeros(len(summaries), bool)
        if derivation.is_average:
            is_binary = _raw_is_binary(derivation.raw, settings)
    elif np.count_nonzero(is_binary):
        is_binary = is_binary & ((readings["plain_mean"] > 0) | summaries.is_boolean)
        _bound_rare_events(summaries, limits, is_binary, settings)

    def claimed(found: Limits) -> Limits:
        found = _within_range(found.claiming(settings.alternative), settings)
        if np.count_nonzero(is_binary):
            return found.clipped(0.0, 1.0).where(is_binary, found)
        return found

    final = claimed(limits)
    return Readout(
        limits=final,
        guarantee="approximate",
        is_unbounded=limits.is_unbounded(settings.alternative),
        plain=readings["plain_mean"].copy() if derivation is None else derivation.plain,
        effective_n=readings["effective_n"].copy(),
        verdicts=verdicts,
        follows_order=True,
        other_limits=final if other_limits is limits else claimed(other_limits),
    )


def _raw_is_binary(raw: Summaries, settings: Settings) -> Bools:
    """Which rows hold both 0 and 1 often enough to have an interval, and nothing else."""
    readings = clipped_readings(raw, settings, NOTHING_SPARED)
    return np.asarray(readings["is_binary"] & np.isfinite(readings["low"]))


def _bound_rare_events(
    summaries: Summaries, limits: Limits, is_binary: Bools, settings: Settings
) -> None:
    """Give limits, in place, to the rates that would otherwise have none."""
    rows = np.flatnonzero(is_binary & np.isinf(limits.low))
    if len(rows):
        found = rare_event_limits(summaries.take(rows), limits.estimate[rows], settings)
        limits.low[rows] = found.low
        limits.high[rows] = found.high


def _within_range(limits: Limits, settings: Settings) -> Limits:
    if not settings.has_range:
        return limits
    floor = -math.inf if settings.minimum is None else settings.minimum
    ceiling = math.inf if settings.maximum is None else settings.maximum
    return limits.clipped(floor, ceiling)
