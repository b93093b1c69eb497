"""The `approximate` interval, which needs no assumption about the values' size."""

import functools

import numpy as np

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Array, Bools
from tailsafe.data.blocks import spans
from tailsafe.intervals import tuned
from tailsafe.intervals.quantiles import quantiles
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import clipping, one_mean
from tailsafe.kernels.clipping import Spared
from tailsafe.kernels.dependence import OrderRules
from tailsafe.kernels.limits import Limits
from tailsafe.kernels.one_mean import MeanRules
from tailsafe.summaries.summary import Summaries

NOTHING_SPARED = Spared(np.empty(0), np.empty(0))
_READ_AT_ONCE = 2**13  # Summaries for one task of a thread.


def clipped_readings(summaries: Summaries, settings: Settings, spared: Spared) -> Array:
    """A `READING` for each summary."""
    readings = np.empty(len(summaries), one_mean.READING)
    multipliers = quantiles(summaries.n, settings)
    rules = mean_rules(settings)

    def read(span: slice) -> None:
        rows = (span.start, span.stop)
        one_mean.read_means(summaries.arrays, rows, multipliers, spared, rules, readings)

    list(map_in_order(read, spans(len(summaries), cells=_READ_AT_ONCE)))
    return readings


def order_rules(settings: Settings) -> OrderRules:
    return OrderRules(
        surprise=tuned.ORDER_SURPRISE,
        batches=tuned.ORDER_BATCHES,
        few_batches=tuned.ORDER_FEW_BATCHES,
        short_range=tuned.SHORT_RANGE,
        fine_zigzag=tuned.FINE_ZIGZAG,
        coarse_zigzag=tuned.COARSE_ZIGZAG,
        coarse_pooling=tuned.COARSE_POOLING,
        least_noise=tuned.LEAST_NOISE,
        fewest_sorted_blocks=tuned.FEWEST_SORTED_BLOCKS,
        may_be_sorted=settings.independent is None,
        fewest_for_trend=tuned.FEWEST_FOR_ANYTIME_TREND if settings.anytime else 0,
    )


@functools.lru_cache(maxsize=256)
def mean_rules(settings: Settings) -> MeanRules:
    return MeanRules(
        budget=clip_budget(settings),
        outliers=settings.outliers,
        fewest_values=tuned.fewest_values(settings.outliers),
        fewest_differing=tuned.FEWEST_DIFFERING,
        skew_weights=tuned.ANYTIME_SKEW if settings.anytime else tuned.ONE_LOOK_SKEW,
        binary_skew_weights=tuned.BINARY_SKEW,
        reads_order=not settings.independent,
        order=order_rules(settings),
    )


def clip_budget(settings: Settings) -> float:
    return tuned.clip_budget(2 * settings.side_delta)


def windows(summaries: Summaries, settings: Settings) -> Limits:
    """Each summary's clipped mean, and the floor and ceiling that its values are clipped to."""
    found = Limits.unbounded(len(summaries))
    clipping.windows(summaries.arrays, clip_budget(settings), settings.outliers, found)
    return found


def spared_by_table(summaries: Summaries, settings: Settings) -> Spared:
    """What the segments' estimates must not clip, if they are to add up to the table's.

    Each segment has its own budget for `outliers`, so with those the table has no say.
    """
    if len(summaries) < 2 or settings.outliers:
        return NOTHING_SPARED
    window = clipping.pooled_window(summaries.arrays, clip_budget(settings), summaries.kept)
    return Spared(np.full(len(summaries), window.floor), np.full(len(summaries), window.ceiling))


def has_spread(settings: Settings, *arms: Summaries) -> Bools:
    """For each row, whether the arms have enough values, and enough off their most common one."""
    differing = sum(clipping.differing_counts(arm.arrays, settings.outliers) for arm in arms)
    smallest = np.minimum.reduce([arm.n for arm in arms])
    is_large_enough = smallest >= tuned.fewest_values(settings.outliers)
    return np.asarray(is_large_enough & (differing >= tuned.FEWEST_DIFFERING))
