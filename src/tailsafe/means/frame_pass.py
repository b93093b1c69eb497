"""Summarise a frame's metric by segment. Ratios, units and covariates become one value each."""

import operator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats
from tailsafe.data.arrays import for_kernel
from tailsafe.intervals import clipped
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import clipping, ratios
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.segments import Columns, Observations, Segments, rows_in
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries
from tailsafe.summaries.table_sources import table_source
from tailsafe.summaries.units import unit_source


class SegmentSummaries(NamedTuple):
    """Each segment's keys, the summary of its values and of the raw metric, and its denominator."""

    keys: pa.Table
    summaries: Summaries
    raw: Summaries
    denominators: Floats
    notes: tuple[Note, ...] = ()


def summarise_frame(
    frame: Any, columns: Columns, settings: Settings, *, are_arms: bool
) -> SegmentSummaries:
    options = ("denominator", "covariate", "unit")
    derived = [option for option in options if getattr(columns, option) is not None]
    if derived and settings.has_moment_bound:
        raise InputError(
            f"sigma and moment cannot be used with {derived[0]}, whose result is approximate"
        )
    if columns.unit is not None and settings.anytime:
        raise InputError(
            "anytime cannot be used with unit: a unit's value changes as its rows arrive"
        )
    tables = table_source(frame, columns.names, columns.unit)
    if columns.unit is None:
        source = tables.map(columns.observe)
    else:
        source = unit_source(tables, columns, one_segment_each=are_arms)
    if derived:
        return _summarise_derived(source.cached(), columns, settings)

    def summarise(block: Observations, _: int | None) -> Segments:
        return _segments(block, block.value, settings.kept)

    keys, raw, _ = source.reduce(summarise, Segments.merge)
    return SegmentSummaries(keys, raw, raw, raw.n.astype(float))


def _segments(block: Observations, values: Floats, kept: int) -> Segments:
    return Segments(block.keys, block.summarise(values, kept), np.empty((len(block.keys), 0)))


def _summarise_derived(
    source: Source[Observations], columns: Columns, settings: Settings
) -> SegmentSummaries:
    def summarise_raw(block: Observations, _: int | None) -> Segments:
        totals = np.column_stack(ratios.totals(_arrays(block), len(block.keys)))
        return _segments(block, block.value, settings.kept)._replace(totals=totals)

    first = source.reduce(summarise_raw, Segments.merge)
    transform = _Transform(first, settings)
    notes: tuple[Note, ...] = ()
    if columns.covariate is not None:
        notes = transform.fit_covariate(source, columns.covariate)

    def summarise_linearised(block: Observations, _: int | None) -> Segments:
        return _segments(block, transform.values(block), settings.kept)

    second = source.reduce(summarise_linearised, Segments.merge)
    # A cluster's shuffle may deliver the segments in another order each time.
    summaries = second.summaries.take(np.argsort(rows_in(first.keys, second.keys)))
    denominators = transform.totals.denominator
    return SegmentSummaries(first.keys, summaries, first.summaries, denominators, notes)


def _arrays(block: Observations) -> ratios.RowColumns:
    def column(values: Floats | None) -> Floats:
        return read_only(np.empty(0) if values is None else for_kernel(values))

    return ratios.RowColumns(
        codes=read_only(block.codes),
        value=column(block.value),
        denominator=column(block.denominator),
        covariate=column(block.covariate),
    )


class _Transform:
    """Turns each observation into one value, using what the first pass found."""

    def __init__(self, first: Segments, settings: Settings) -> None:
        self._keys = first.keys
        self._n = first.summaries.n
        self.totals = ratios.Totals(*first.totals.T)
        is_unfit = (self.totals.denominator == 0) & (self._n > 0)
        if is_unfit.any():
            [labels] = first.keys.slice(int(is_unfit.argmax()), 1).to_pylist()
            raise InputError(f"the denominator sums to 0 for {text.listed(list(labels.values()))}")
        # Any ratio gives the values the right mean. A clipped one keeps garbage out of them.
        windows = Limits.unbounded(len(self._n))
        budget = clipped.clip_budget(settings.delta)
        clipping.windows(first.summaries.arrays, budget, settings.outliers, windows)
        shrinks = np.ones(len(self._n))
        np.divide(self._n, self.totals.denominator, out=shrinks, where=self._n > 0)
        self._form = ratios.Linearisation(windows.estimate * shrinks, shrinks)
        # One window for all the arms, so that the covariate's slope treats them alike.
        self._floor = float(windows.low.min(initial=np.inf))
        self._ceiling = float(windows.high.max(initial=-np.inf))

    def fit_covariate(self, source: Source[Observations], name: str) -> tuple[Note, ...]:
        known = self.totals.covariate_count.sum()
        if known == 0:
            raise InputError(f"column {name!r} has no values")
        self._form = self._form._replace(covariate_mean=float(self.totals.covariate.sum() / known))
        products, squares = source.reduce(self._cross_products, operator.add)
        if 0 < squares < np.inf and np.isfinite(products):
            self._form = self._form._replace(slope=float(products / squares))
        unknown = int(self._n.sum() - known)
        if unknown == 0:
            return ()
        sentence = f"{name!r} is missing for {unknown:,}, whose values are not adjusted."
        return (Note("missing-covariate", sentence),)

    def values(self, block: Observations) -> Floats:
        values = np.empty(len(block))
        ratios.linearise(_arrays(block), self._form_for(block), -np.inf, np.inf, values)
        return values

    def _cross_products(self, block: Observations, _: int | None) -> Floats:
        rows = _arrays(block)
        form = self._form_for(block)
        values = np.empty(len(block))
        ratios.linearise(rows, form, self._floor, self._ceiling, values)
        return ratios.cross_products(rows, form, values)

    def _form_for(self, block: Observations) -> ratios.Linearisation:
        rows = rows_in(self._keys, block.keys)
        return self._form._replace(ratios=self._form.ratios[rows], shrinks=self._form.shrinks[rows])
