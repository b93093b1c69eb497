"""Summarise a frame's metric by segment. Ratios, units and covariates become one value each."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.data.arrays import is_dask
from tailsafe.data.frames import numbers
from tailsafe.intervals import clipped
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.readout import Derivation
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.clipping import Spared
from tailsafe.kernels.ratios import Linearisation, Totals
from tailsafe.means import covariates, ratios
from tailsafe.summaries.observations import Columns, Observations
from tailsafe.summaries.segments import summarise_segments
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries
from tailsafe.summaries.table_sources import table_source
from tailsafe.summaries.units import unit_source


class SegmentSummaries(NamedTuple):
    """Each segment's keys and summary, with what `read_out` needs besides.

    `n_rows` counts the rows that have a value, and `denominators` is what their total is over.
    """

    keys: pa.Table
    summaries: Summaries
    derivation: Derivation | None
    spared: Spared
    n_rows: Ints
    denominators: Floats
    notes: tuple[Note, ...] = ()


def settings_for(columns: Columns, settings: Settings) -> Settings:
    """The settings, checked against the columns. Units are independent unless told otherwise."""
    derived = [
        option
        for option in ("denominator", "weights", "covariate")
        if getattr(columns, option) is not None
    ]
    if columns.unit is not None and columns.per == "row":
        derived.append("unit")
    if derived and settings.has_moment_bound:
        raise InputError(
            f"sigma and moment cannot be used with {derived[0]}, whose result is approximate"
        )
    if settings.has_range and columns.denominator is not None:
        raise InputError(
            "minimum and maximum cannot be used with denominator: they do not limit a ratio"
        )
    if columns.unit is None:
        return settings
    if settings.anytime:
        raise InputError(
            "anytime cannot be used with unit: a unit's value changes as its rows arrive"
        )
    return dataclasses.replace(settings, independent=settings.independent is not False)


def summarise_frame(
    frame: Any, columns: Columns, settings: Settings, *, are_arms: bool
) -> SegmentSummaries:
    """`frame` may also be a source of tables. The settings are those from `settings_for`."""
    if columns.unit is not None and not settings.independent and is_dask(frame):
        raise InputError("independent=False cannot be used with unit on Dask, which shuffles them")
    name = f"column {columns.value!r}"
    tables = table_source(frame, columns.names, columns.unit).map(columns.counted)
    if settings.has_range and columns.per == "row":

        def checked(table: pa.Table) -> pa.Table:
            require_in_range(numbers(table, columns.value), settings, name)
            return table

        tables = tables.map(checked)
    if columns.unit is None:
        source = tables.map(columns.observe)
    else:
        source = unit_source(tables, columns, one_segment_each=are_arms)
    segments = summarise_observations(source, columns, settings, add_up=not are_arms)
    if columns.per == "unit" and segments.derivation is None:
        require_in_range(segments.summaries.all_extremes, settings, f"a unit's total of {name}")
    return segments


def summarise_observations(
    source: Source[Observations], columns: Columns, settings: Settings, *, add_up: bool
) -> SegmentSummaries:
    """With `add_up`, the segments' estimates are to add up to that of the whole table."""
    is_derived = columns.is_ratio or columns.covariate is not None
    if is_derived:
        source = source.cached()

    def totals(block: Observations) -> Floats:
        n_rows = np.zeros(len(block.keys)) if block.n_rows is None else block.n_rows
        if is_derived:
            return np.column_stack([ratios.block_totals(block), n_rows])
        return np.column_stack([n_rows])

    first = summarise_segments(source, settings.kept, lambda block: block.raw, totals)
    raw = first.summaries
    n_rows = raw.n if columns.unit is None else first.totals[:, -1].astype(np.int64)
    first = first._replace(totals=first.totals[:, :-1])
    if not is_derived:
        spared = clipped.spared_by_table(raw, settings) if add_up else clipped.NOTHING_SPARED
        return SegmentSummaries(first.keys, raw, None, spared, n_rows, raw.n.astype(float))

    if columns.is_ratio:
        summaries, form, spared = ratios.fit_ratios(source, first, settings, add_up=add_up)
    else:
        unused = np.zeros(len(raw))
        summaries = raw
        form = Linearisation(ratios=unused, factors=unused, offsets=unused, shares=unused)
        spared = clipped.NOTHING_SPARED
    notes: tuple[Note, ...] = ()
    if columns.covariate is not None:
        summaries, notes = covariates.adjusted(
            source, first, summaries, form, columns.covariate, settings
        )
    is_average = columns.denominator is None and columns.unit is None and columns.covariate is None
    derivation = Derivation(raw, ratios.plain_ratios(first), is_average)
    denominators = Totals(*first.totals.T).denominator
    return SegmentSummaries(first.keys, summaries, derivation, spared, n_rows, denominators, notes)
