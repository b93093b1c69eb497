"""Summarise a frame's metric by segment. Ratios, units and covariates become one value each."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.data.arrays import is_dask
from tailsafe.intervals import clipped
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.readout import Derivation
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.clipping import Spared
from tailsafe.means import covariates, ratios
from tailsafe.summaries.backends import backend_for
from tailsafe.summaries.columns import require_any_value
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.passes import Backend, Job
from tailsafe.summaries.requests import Derived, Survey
from tailsafe.summaries.summary import Summaries


class SegmentSummaries(NamedTuple):
    """The summaries of a `quantity` by segment, with what `read_out` needs besides.

    `n_rows` counts the rows that have a value, and `denominators` is what their total is over.
    `n_assigned` counts the rows, or else the units, with a value or without.
    """

    quantity: Derived
    summaries: Summaries
    n_rows: Ints
    n_assigned: Ints
    denominators: Floats
    derivation: Derivation | None = None
    spared: Spared = clipped.NOTHING_SPARED
    notes: tuple[Note, ...] = ()

    @property
    def keys(self) -> pa.Table:
        return self.quantity.keys


def settings_for(columns: Columns, settings: Settings) -> Settings:
    """The settings, checked against the columns. Units are independent unless told otherwise."""
    if columns.is_derived and settings.has_moment_bound:
        raise InputError(
            f"sigma and moment cannot be used with {deriving_option(columns)}, "
            "whose result is approximate"
        )
    if settings.has_range and columns.denominator is not None:
        raise InputError(
            "minimum and maximum cannot be used with denominator: they do not limit a ratio"
        )
    if columns.unit is None:
        return settings
    would_prove = settings.has_moment_bound or settings.has_needed_ends
    if settings.anytime and columns.per == "unit" and would_prove:
        raise InputError(
            "anytime with per='unit' is approximate, as a unit's total changes while its rows "
            "arrive; leave out sigma, moment, minimum and maximum"
        )
    return dataclasses.replace(settings, independent=settings.independent is not False)


def deriving_option(columns: Columns) -> str:
    """The option that makes a metric derived, to name in an error."""
    if columns.denominator is not None:
        return "denominator"
    if columns.weights is not None:
        return "weights"
    return "covariate" if columns.is_adjusted else "unit"


def backend_of(frame: Any, columns: Columns, settings: Settings, arm: str | None = None) -> Backend:
    """`frame` may also be a source of tables. The settings are those from `settings_for`."""
    needs_order = settings.independent is False
    if columns.unit is None:
        return backend_for(frame, [columns], needs_order=needs_order)
    if needs_order and is_dask(frame):
        raise InputError("independent=False cannot be used with unit on Dask, which shuffles them")
    check_rows = None
    if settings.has_range and columns.per == "row":
        name = f"column {columns.value!r}"
        check_rows = functools.partial(require_in_range, settings=settings, name=name)
    return backend_for(frame, [columns], arm=arm, check_rows=check_rows, needs_order=needs_order)


def summarise_metric(
    columns: Columns,
    settings: Settings,
    *,
    add_up: bool = False,
    skip_void: bool = False,
    name: str | None = None,
) -> Job[SegmentSummaries]:
    """With `add_up`, the segments' estimates are to add up to that of the whole table.

    With `skip_void`, a segment whose denominator sums to 0 has no values, and is no error.
    """
    name = name or f"column {columns.value!r}"
    [survey] = yield [Survey(columns, settings.kept)]
    raw = survey.summaries
    if columns.unit is None:
        require_in_range(raw.all_extremes, settings, name)
    elif columns.per == "unit":
        require_in_range(raw.all_extremes, settings, f"a unit's total of {name}")
    found = SegmentSummaries(
        quantity=Derived(survey.keys),
        summaries=raw,
        n_rows=survey.totals.get("rows", raw.n).astype(np.int64),
        n_assigned=survey.totals.get("assigned", raw.n + raw.missing).astype(np.int64),
        denominators=survey.totals.get("denominator", raw.n).astype(float),
    )
    if not columns.is_derived:
        return found._replace(spared=clipped.spared_by_table(raw, settings)) if add_up else found

    if columns.is_ratio:
        if not skip_void:
            ratios.require_denominators(survey)
        summaries, form, spared = yield from ratios.fit_ratios(
            columns, survey, settings, add_up=add_up
        )
        quantity = Derived(survey.keys, form)
        found = found._replace(quantity=quantity, summaries=summaries, spared=spared)
    if columns.is_adjusted:
        require_any_value(raw, name)
        unadjusted = covariates.Values(found.quantity, found.summaries)
        quantity, summaries = yield from covariates.adjusted(columns, survey, unadjusted, settings)
        notes = covariates.missing_notes(columns, survey)
        found = found._replace(quantity=quantity, summaries=summaries, notes=notes)
    is_average = columns.denominator is None and columns.unit is None and not columns.is_adjusted
    return found._replace(derivation=Derivation(raw, ratios.plain_ratios(survey), is_average))
