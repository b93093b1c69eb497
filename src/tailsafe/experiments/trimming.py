"""Each arm's mean without the largest of its nonzero values, for `tail="proportional"`."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats, Ints
from tailsafe.intervals import tuned
from tailsafe.kernels.histogram import ABOVE, BELOW, ZEROS, Scales
from tailsafe.summaries import histograms
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.passes import Job
from tailsafe.summaries.requests import Derived, Histogram
from tailsafe.summaries.segments import Totals
from tailsafe.summaries.summary import Summaries

# Each round narrows the bin at the cut about 160 times. The last is near a float's resolution.
_FEWEST_ROUNDS = 2
_MOST_ROUNDS = 6
_UNIT = 2.0**-16  # Of the least large value. Bins are log-spaced above this.


class Trimmed(NamedTuple):
    """For each arm: the mean, the variance of its logarithm, and how many values are nonzero.

    `cuts` are the bins in which the largest values begin, and `is_tied` says that many share them.
    """

    means: Floats
    log_variances: Floats
    n_nonzero: Floats
    cuts: Ints
    is_tied: Bools

    def take(self, rows: Ints) -> "Trimmed":
        return Trimmed._make(field[rows] for field in self)

    @classmethod
    def stack(cls, parts: list["Trimmed"]) -> "Trimmed":
        return cls._make(np.concatenate(field) for field in zip(*parts, strict=True))


def trim(columns: Columns, quantity: Derived, summaries: Summaries) -> Job[Trimmed]:
    """Find each arm's cut, in ever finer histograms."""
    least = summaries.all_extremes.min(initial=0)
    if least < 0:
        raise InputError(f"tail='proportional' needs values of at least 0, got {least:g}")
    scales = _first_scales(summaries)
    for round_number in range(1, _MOST_ROUNDS + 1):
        [found] = yield [Histogram(columns, quantity, scales)]
        trimmed = trimmed_means(found.in_order_of(quantity.keys).totals, scales)
        is_unsettled = trimmed.is_tied & (trimmed.n_nonzero >= tuned.FEWEST_TO_TRIM)
        if round_number >= _FEWEST_ROUNDS and not is_unsettled.any():
            break
        scales = histograms.within(scales, trimmed.cuts.clip(BELOW + 1, ABOVE - 1))
    return trimmed


def _first_scales(summaries: Summaries) -> Scales:
    count = len(summaries)
    typical = np.ones(count)
    greatest = np.ones(count)
    for row in range(count):
        large = summaries.parts(row).extremes[-summaries.kept :]
        if large.any():
            typical[row] = large[large > 0].min()
            greatest[row] = large[-1]
    zeros = np.zeros(count)
    units = np.maximum(_UNIT * typical, np.finfo(float).tiny)
    return histograms.covering(zeros, greatest, centres=zeros, units=units, pivots=typical)


@np.errstate(all="ignore")
def trimmed_means(bins: Totals, scales: Scales) -> Trimmed:
    """From each arm's histogram, whose bins rise after that of the zeros.

    The variance is Tukey and McLaughlin's for a trimmed mean, plus that of the share of nonzeros.
    """
    n = bins["count"].sum(axis=1)
    counts = bins["count"].copy()
    counts[:, ZEROS] = 0
    n_nonzero = counts.sum(axis=1)
    n_dropped = tuned.PROPORTIONAL_TAIL * n_nonzero
    n_kept = n_nonzero - n_dropped
    ranks = np.cumsum(counts, axis=1)
    shares_kept = ((n_kept[:, None] - (ranks - counts)) / counts).clip(0, 1)
    is_kept = (counts > 0) & (shares_kept > 0)
    first = np.sum(shares_kept * bins["first"], axis=1, where=is_kept)
    second = np.sum(shares_kept * bins["second"], axis=1, where=is_kept)

    cuts = np.argmax(ranks > n_kept[:, None], axis=1)
    at_cuts = (np.arange(len(cuts)), cuts)
    cap = bins["first"][at_cuts] / counts[at_cuts]
    capped_mean = (first + n_dropped * cap) / n_nonzero
    capped_variance = np.maximum((second + n_dropped * cap**2) / n_nonzero - capped_mean**2, 0)
    kept_mean = scales.pivots / scales.units + first / n_kept  # In the scales' units, as those are.
    from_sizes = capped_variance * n_nonzero / (n_kept * kept_mean) ** 2
    from_share = (1 - n_nonzero / n) / n_nonzero
    return Trimmed(
        means=kept_mean * scales.units * (n_nonzero / n),
        log_variances=from_sizes + from_share,
        n_nonzero=n_nonzero,
        cuts=cuts,
        is_tied=counts[at_cuts] > np.maximum(tuned.TIED_SHARE * n_nonzero, 1),
    )
