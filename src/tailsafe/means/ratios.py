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
from tailsafe.kernels.clipping import Spared, clipped_shifts
from tailsafe.kernels.ratios import Linearisation
from tailsafe.summaries.observations import ONE_SEGMENT, Columns
from tailsafe.summaries.passes import Job
from tailsafe.summaries.requests import Derived, Summarise
from tailsafe.summaries.segments import Segments
from tailsafe.summaries.summary import Summaries


class Ratios(NamedTuple):
    """Each segment's values, whose mean is its ratio, and the `form` that gives them.

    `spared` is what their estimates must not clip, if the segments are to add up.
    """

    summaries: Summaries
    form: Linearisation
    spared: Spared


class _Anchors(NamedTuple):
    """The ratios that residuals are taken about, the mean denominators, and `shares` of a form."""

    ratios: Floats
    sizes: Floats
    shares: Floats


def require_denominators(survey: Segments) -> None:
    is_void = (survey.totals["denominator"] == 0) & (survey.summaries.n > 0)
    if is_void.any():
        [labels] = survey.keys.slice(int(is_void.argmax()), 1).to_pylist()
        where = "" if survey.keys is ONE_SEGMENT else f" for {text.listed(list(labels.values()))}"
        raise InputError(f"the denominator sums to 0{where}")


def plain_ratios(survey: Segments) -> Floats:
    """Each segment's total over its denominator's, or NaN if that is 0."""
    denominators = survey.totals["denominator"]
    return _quotients(survey.totals["value"], np.where(denominators == 0, np.nan, denominators))


def fit_ratios(
    columns: Columns, survey: Segments, settings: Settings, *, add_up: bool
) -> Job[Ratios]:
    """One more pass, or three if garbage has spoilt a plain ratio.

    With `add_up`, a residual is clipped only if it is too large for the whole table as well.
    """
    fit = _Fit(columns, survey.keys, settings, add_up)
    denominators = survey.totals["denominator"]
    n = np.where(denominators == 0, 0, survey.summaries.n)
    anchors = _Anchors(
        ratios=plain_ratios(survey),
        sizes=_quotients(denominators, n.astype(float)),
        shares=_quotients(np.ones(len(n)), denominators),
    )
    has_overflowed = ~(np.isfinite(anchors.ratios) & np.isfinite(anchors.sizes)) & (n > 0)
    residuals, spared = yield from fit.residuals(anchors)
    is_spoilt = has_overflowed | fit.is_far_from_plain(residuals, spared)
    if is_spoilt.any():
        robust = yield from fit.clipped_anchors()
        is_spoilt &= np.isfinite(robust.ratios)
        anchors = _Anchors(*np.where(is_spoilt, robust, anchors))
        residuals, spared = yield from fit.residuals(anchors)
    ratios = _in_units_of_the_ratio(residuals, spared, anchors, is_spoilt)
    if ratios.summaries.has_infinity() or (ratios.summaries.n != n).any():
        raise InputError("the ratio is too large for a float; rescale the columns")
    return ratios


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _in_units_of_the_ratio(
    residuals: Summaries, spared: Spared, anchors: _Anchors, is_spoilt: Bools
) -> Ratios:
    n = residuals.n
    # An ordinary row's leverage is 1 / n, which the standard deviation already allows for.
    factors = np.where(is_spoilt | (n < 2), 1.0, 1 - 1 / n) / np.abs(anchors.sizes)
    # Undoing the leverage moves the residuals' mean off 0, and must not move the estimate.
    offsets = anchors.ratios - np.where(is_spoilt, 0.0, factors * residuals.plain_means())
    if len(spared.floors):
        spared = Spared(offsets + factors * spared.floors, offsets + factors * spared.ceilings)
    form = Linearisation(anchors.ratios, factors * np.sign(anchors.sizes), offsets, anchors.shares)
    return Ratios(residuals.mapped(factors, offsets), form, spared)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _quotients(numerators: Floats, denominators: Floats) -> Floats:
    return numerators / denominators


class _Fit(NamedTuple):
    columns: Columns
    keys: pa.Table
    settings: Settings
    add_up: bool

    def residuals(self, anchors: _Anchors) -> Job[tuple[Summaries, Spared]]:
        """The residuals about these ratios, signed so that a positive one raises the ratio."""
        no_offsets = np.zeros(len(self.keys))
        form = Linearisation(anchors.ratios, np.sign(anchors.sizes), no_offsets, anchors.shares)
        [found] = yield [Summarise(self.columns, self.settings.kept, Derived(self.keys, form))]
        summaries = found.in_order_of(self.keys).summaries
        if self.add_up:
            return summaries, clipped.spared_by_table(summaries, self.settings)
        return summaries, clipped.NOTHING_SPARED

    def is_far_from_plain(self, residuals: Summaries, spared: Spared) -> Bools:
        budget = clipped.clip_budget(self.settings)
        shifts = clipped_shifts(residuals.arrays, spared, budget, self.settings.outliers)
        return np.asarray(~(shifts <= tuned.RATIO_RESTART))

    def clipped_anchors(self) -> Job[_Anchors]:
        """Each clipped mean of the values over that of the denominators."""
        values, denominators = yield [
            Summarise(self.columns, self.settings.kept, "value"),
            Summarise(self.columns, self.settings.kept, "denominator"),
        ]
        sizes = self._clipped_means(denominators)
        ratios = _quotients(self._clipped_means(values), sizes)
        return _Anchors(ratios, sizes, shares=np.zeros(len(sizes)))  # No row pulls these far.

    def _clipped_means(self, found: Segments) -> Floats:
        return clipped.windows(found.in_order_of(self.keys).summaries, self.settings).estimate
