"""Regress covariates out of the arms' values, with one fit for all of them (CUPED).

Least squares suits a big spender who was also big before, and a fit to clipped values suits a
wild value that nothing foretold. Both are made, and the one with narrower intervals is used.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats
from tailsafe.data.labels import factorize
from tailsafe.intervals import clipped, tuned
from tailsafe.intervals.settings import Settings
from tailsafe.means.covariate_fit import CovariateFit, fit_covariates
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.passes import Job
from tailsafe.summaries.requests import Adjustment, CrossProducts, Derived, Summarise
from tailsafe.summaries.segments import Segments, segments_of_cells
from tailsafe.summaries.summary import Summaries

_LEAST_SQUARES = 0  # The targets of `CrossProducts`.
_CLIPPED = 1


class Values(NamedTuple):
    """A quantity, and its summaries."""

    quantity: Derived
    summaries: Summaries


def adjusted(
    columns: Columns, survey: Segments, unadjusted: Values, settings: Settings
) -> Job[Values]:
    """The last key is the arm. Any others mark out strata, each of which keeps its own mean."""
    keys = survey.keys
    centres = _centres(columns, survey)
    # One window for all the arms, so that the fit treats them alike.
    windows = clipped.windows(unadjusted.summaries, settings)
    has_values = unadjusted.summaries.n > 0
    floor = windows.low.min(initial=np.inf, where=has_values)
    ceiling = windows.high.max(initial=-np.inf, where=has_values)
    [cells] = yield [
        CrossProducts(columns, unadjusted.quantity, centres, windows.estimate, floor, ceiling)
    ]
    categories = cells.keys.select(list(map(str, columns.categories)))
    fit = fit_covariates(cells.totals["products"], segments_of_cells(keys, cells.keys), categories)
    allowance = _allowance_for_fitting(fit, survey)

    quantities = [
        unadjusted.quantity._replace(adjustment=_adjustment(columns, cells, centres, fit, target))
        for target in (_CLIPPED, _LEAST_SQUARES)
    ]
    [first] = yield [Summarise(columns, settings.kept, quantities[0])]
    best = Values(quantities[0], first.in_order_of(keys).summaries)
    if not fit.gap <= tuned.NEGLIGIBLE_GAP * _sum_of_squares(best.summaries):
        [second] = yield [Summarise(columns, settings.kept, quantities[1])]
        other = Values(quantities[1], second.in_order_of(keys).summaries)
        if _width(other.summaries, settings) < _width(best.summaries, settings):
            best = other
    means = np.nan_to_num(clipped.windows(best.summaries, settings).estimate)
    spread_out = best.summaries.mapped(np.full(len(keys), allowance), (1 - allowance) * means)
    return Values(best.quantity, spread_out)


def missing_notes(columns: Columns, survey: Segments) -> tuple[Note, ...]:
    notes = []
    for j, name in enumerate(columns.covariates):
        unknown = int(survey.summaries.n.sum() - survey.totals["covariate counts"][:, j].sum())
        if unknown:
            count = text.counted(unknown, "row" if columns.unit is None else "unit")
            sentence = f"{name!r} is missing for {count}, for which it adjusts nothing."
            notes.append(Note("missing-covariate", sentence))
    return tuple(notes)


@np.errstate(over="ignore", invalid="ignore")
def _centres(columns: Columns, survey: Segments) -> Floats:
    centres = np.empty(len(columns.covariates))
    for j, name in enumerate(columns.covariates):
        known = survey.totals["covariate counts"][:, j].sum()
        if known == 0:
            raise InputError(f"column {name!r} has no values")
        centres[j] = survey.totals["covariates"][:, j].sum() / known
    return np.nan_to_num(centres, posinf=0.0, neginf=0.0)


def _allowance_for_fitting(fit: CovariateFit, survey: Segments) -> float:
    """Each term both shrinks the residuals and adds to the error. This factor restores them."""
    free = max(int(survey.summaries.n.sum()) - len(survey.keys), 1)
    if fit.n_terms > max(free / 4, 1):
        raise InputError(
            f"the covariates have {fit.n_terms:,} terms, which is too many for "
            f"{survey.summaries.n.sum():,} observations; use fewer covariates or categories"
        )
    return free / max(free - fit.n_terms, 1)


@np.errstate(over="ignore", invalid="ignore")
def _adjustment(
    columns: Columns, cells: Segments, centres: Floats, fit: CovariateFit, target: int
) -> Adjustment:
    """One target's fit, shifted so that it averages 0 in each stratum."""
    effects = fit.cell_effects[:, target]
    slopes = fit.slopes[:, target].copy()
    products = cells.totals["products"]
    counts = products[:, 0, 0]
    explained = counts * effects + np.nan_to_num(products[:, 0, 1:-2]) @ slopes
    strata = np.zeros(len(counts), np.int32)
    if len(columns.by) > 1:
        strata, _ = factorize(cells.keys.select(list(map(str, columns.by[:-1]))))
    means = np.bincount(strata, explained) / np.maximum(np.bincount(strata, counts), 1)
    return Adjustment(cells.keys, effects - means[strata], centres, slopes)


@np.errstate(over="ignore")
def _sum_of_squares(summaries: Summaries) -> float:
    """Of the bulks alone, which no wild value inflates."""
    bulk = summaries.arrays.bulk
    return float(np.sum(bulk.second * bulk.scale * bulk.scale))


@np.errstate(over="ignore", invalid="ignore")
def _width(summaries: Summaries, settings: Settings) -> float:
    """The total width of those of the segments' own intervals that are bounded."""
    in_any_order = dataclasses.replace(settings, independent=True)
    readings = clipped.clipped_readings(summaries, in_any_order, clipped.NOTHING_SPARED)
    widths = readings["high"] - readings["low"]
    is_bounded = np.isfinite(widths)
    return float(widths[is_bounded].sum()) if is_bounded.any() else np.inf
