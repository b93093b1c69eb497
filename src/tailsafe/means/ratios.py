"""A ratio of two totals, as the mean of one value for each observation.

The residuals `y - r d` are what gets clipped, not `y` itself. So a large unit that is ordinary for
its size keeps its full weight.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats
from tailsafe.intervals import clipped, tuned
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import ratios as loops
from tailsafe.kernels.clipping import Spared, clipped_shifts
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.ratios import Linearisation, RowColumns, Totals
from tailsafe.summaries.observations import ONE_SEGMENT, Observations
from tailsafe.summaries.segments import Segments, rows_in, summarise_segments
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries


class Ratios(NamedTuple):
    """Each segment's values, whose mean is its ratio, and the `form` that gives them.

    `spared` is what their estimates must not clip, if the segments are to add up.
    """

    summaries: Summaries
    form: Linearisation
    spared: Spared


def row_columns(block: Observations) -> RowColumns:
    def column(values: Floats | None) -> Floats:
        return read_only(np.empty(0) if values is None else np.ascontiguousarray(values))

    return RowColumns(
        codes=read_only(block.codes),
        value=column(block.value),
        denominator=column(block.denominator),
        covariate=column(block.covariate),
    )


def block_totals(block: Observations) -> Floats:
    return loops.totals(row_columns(block), len(block.keys))


def linearised(block: Observations, keys: pa.Table, form: Linearisation) -> Floats:
    """One value for each observation. The form has an entry for each of `keys`."""
    rows = rows_in(keys, block.keys)
    own = form._replace(
        ratios=form.ratios[rows],
        factors=form.factors[rows],
        offsets=form.offsets[rows],
        shares=form.shares[rows],
    )
    values = np.empty(len(block))
    loops.linearise(row_columns(block), own, values)
    return values


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def plain_ratios(first: Segments) -> Floats:
    """Each segment's total over its denominator's, from the first pass."""
    totals = Totals(*first.totals.T)
    is_unfit = (totals.denominator == 0) & (first.summaries.n > 0)
    if is_unfit.any():
        [labels] = first.keys.slice(int(is_unfit.argmax()), 1).to_pylist()
        where = "" if first.keys is ONE_SEGMENT else f" for {text.listed(list(labels.values()))}"
        raise InputError(f"the denominator sums to 0{where}")
    return totals.value / totals.denominator


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def fit_ratios(
    source: Source[Observations], first: Segments, settings: Settings, *, add_up: bool
) -> Ratios:
    """One more pass, or four if garbage has spoilt a plain ratio.

    With `add_up`, a residual is clipped only if it is too large for the whole table as well.
    """
    fit = _Fit(source, first.keys, settings, add_up)
    n = first.summaries.n
    denominators = Totals(*first.totals.T).denominator
    anchors = plain_ratios(first)
    sizes = denominators / n
    shares = 1 / denominators
    has_overflowed = ~(np.isfinite(anchors) & np.isfinite(sizes)) & (n > 0)
    residuals, spared = fit.residuals(anchors, sizes, shares)
    is_spoilt = has_overflowed | fit.is_far_from_plain(residuals, spared)
    if is_spoilt.any():
        clipped_anchors, clipped_sizes = fit.clipped_ratios()
        is_spoilt &= np.isfinite(clipped_anchors)
        anchors = np.where(is_spoilt, clipped_anchors, anchors)
        sizes = np.where(is_spoilt, clipped_sizes, sizes)
        shares = np.where(is_spoilt, 0.0, shares)  # No row pulls a clipped ratio far.
        residuals, spared = fit.residuals(anchors, sizes, shares)
    # An ordinary row's leverage is 1 / n, which the standard deviation already allows for.
    factors = np.where(is_spoilt | (n < 2), 1.0, 1 - 1 / n) / np.abs(sizes)
    # Undoing the leverage moves the residuals' mean off 0, and must not move the estimate.
    offsets = anchors - np.where(is_spoilt, 0.0, factors * residuals.plain_means())
    summaries = residuals.mapped(factors, offsets)
    if summaries.has_infinity() or (summaries.n != n).any():
        raise InputError("the ratio is too large for a float; rescale the columns")
    if len(spared.floors):
        spared = Spared(offsets + factors * spared.floors, offsets + factors * spared.ceilings)
    return Ratios(
        summaries, Linearisation(anchors, factors * np.sign(sizes), offsets, shares), spared
    )


class _Fit(NamedTuple):
    source: Source[Observations]
    keys: pa.Table
    settings: Settings
    add_up: bool

    def residuals(self, anchors: Floats, sizes: Floats, shares: Floats) -> tuple[Summaries, Spared]:
        """The residuals about these ratios, signed so that a positive one raises the ratio."""
        form = Linearisation(anchors, np.sign(sizes), np.zeros(len(anchors)), shares)
        found = summarise_segments(
            self.source, self.settings.kept, lambda block: linearised(block, self.keys, form)
        )
        summaries = found.in_order_of(self.keys)
        if self.add_up:
            return summaries, clipped.spared_by_table(summaries, self.settings)
        return summaries, clipped.NOTHING_SPARED

    def is_far_from_plain(self, residuals: Summaries, spared: Spared) -> Bools:
        budget = clipped.clip_budget(self.settings)
        shifts = clipped_shifts(residuals.arrays, spared, budget, self.settings.outliers)
        return np.asarray(~(shifts <= tuned.RATIO_RESTART))

    def clipped_ratios(self) -> tuple[Floats, Floats]:
        """Each clipped mean of the values over that of the denominators, and the latter."""
        kept = self.settings.kept
        values = summarise_segments(self.source, kept, lambda block: block.value)
        denominators = summarise_segments(self.source, kept, _denominators_of_values)
        mean_values = clipped.windows(values.in_order_of(self.keys), self.settings).estimate
        sizes = clipped.windows(denominators.in_order_of(self.keys), self.settings).estimate
        return mean_values / sizes, sizes


def _denominators_of_values(block: Observations) -> Floats:
    assert block.denominator is not None
    return np.where(np.isnan(block.value), np.nan, block.denominator)
