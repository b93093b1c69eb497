"""Summarise a frame's metric by segment. Ratios, units and covariates become one value each."""

import operator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.blocks.arrays import for_kernel
from tailsafe.blocks.frames import table_source
from tailsafe.blocks.segments import Columns, Observations, Segments, rows_in, summariser
from tailsafe.blocks.sources import Source
from tailsafe.blocks.units import unit_source
from tailsafe.core import clipping, ratios, text
from tailsafe.core.summary import Summaries, read_only
from tailsafe.core.types import Floats
from tailsafe.means.settings import Settings


class Metric(NamedTuple):
    """Each segment's keys, the summary of its values and of the raw metric, and its denominator."""

    keys: pa.Table
    summaries: Summaries
    raw: Summaries
    denominators: Floats
    notes: tuple[str, ...] = ()


def summarise_metric(frame: Any, columns: Columns, settings: Settings, *, are_arms: bool) -> Metric:
    derived = [
        name for name in ("denominator", "covariate", "unit") if getattr(columns, name) is not None
    ]
    if derived and settings.bound:
        raise ValueError(
            f"sigma and moment cannot be used with {derived[0]}, whose result is approximate"
        )
    if columns.unit is not None and settings.anytime:
        raise ValueError(
            "anytime cannot be used with unit: a unit's value changes as its rows arrive"
        )
    tables = table_source(frame, columns.names, columns.unit)
    if columns.unit is None:
        source = tables.map(columns.observe)
    else:
        source = unit_source(tables, columns, one_segment_each=are_arms)
    if not derived:
        keys, raw, _ = source.reduce(summariser(settings.kept), Segments.merge)
        return Metric(keys, raw, raw, raw.n.astype(float))
    source = source.cached()
    first = source.reduce(summariser(settings.kept, totals=_totals), Segments.merge)
    transform = _Transform(first, settings)
    notes = () if columns.covariate is None else transform.fit_covariate(source, columns.covariate)
    second = source.reduce(summariser(settings.kept, transform.values), Segments.merge)
    # A cluster's shuffle may deliver the segments in another order each time.
    order = np.argsort(rows_in(first.keys, second.keys))
    return Metric(
        first.keys, second.summaries.take(order), first.summaries, first.totals[:, 0], notes
    )


def _totals(block: Observations) -> Floats:
    return ratios.totals(_arrays(block), len(block.keys))


def _arrays(block: Observations) -> ratios.Metric:
    columns = (
        np.empty(0) if c is None else c for c in (block.value, block.denominator, block.covariate)
    )
    return ratios.Metric(read_only(block.codes), *(read_only(for_kernel(c)) for c in columns))


class _Transform:
    def __init__(self, first: Segments, settings: Settings) -> None:
        self._keys, self._totals, self._n = first.keys, first.totals, first.summaries.n
        if (unfit := (first.totals[:, 0] == 0) & (self._n > 0)).any():
            labels = list(first.keys[int(unfit.argmax()) :][:1].to_pylist()[0].values())
            raise ValueError(f"the denominator sums to 0 for {text.listed(labels)}")
        # Any ratio gives the values the right mean. A clipped one keeps garbage out of them.
        budget = clipping.clip_budget(settings.delta)
        floors, centres, ceilings = clipping.windows(
            first.summaries.arrays, budget, settings.outliers
        )
        shrinks = np.divide(
            self._n, first.totals[:, 0], out=np.ones(len(self._n)), where=self._n > 0
        )
        self._form = ratios.Linearisation(centres * shrinks, shrinks)
        # One window for all the arms, so that the covariate's slope treats them alike.
        self._window = floors.min(initial=np.inf), ceilings.max(initial=-np.inf)

    def fit_covariate(self, source: Source[Observations], name: str) -> tuple[str, ...]:
        _, total, known = self._totals.sum(axis=0)
        if known == 0:
            raise ValueError(f"column {name!r} has no values")
        self._form = self._form._replace(covariate_mean=float(total / known))
        products, squares = source.reduce(self._cross_products, operator.add)
        if 0 < squares < np.inf and np.isfinite(products):
            self._form = self._form._replace(slope=float(products / squares))
        unknown = int(self._n.sum() - known)
        return (f"{name!r} is missing for {unknown:,}, whose values are not adjusted.",) * (
            unknown > 0
        )

    def values(self, block: Observations) -> Floats:
        return ratios.linearised(_arrays(block), self._form_for(block), -np.inf, np.inf)

    def _cross_products(self, block: Observations, _: int | None) -> Floats:
        metric, form = _arrays(block), self._form_for(block)
        return ratios.cross_products(metric, form, ratios.linearised(metric, form, *self._window))

    def _form_for(self, block: Observations) -> ratios.Linearisation:
        rows = rows_in(self._keys, block.keys)
        return self._form._replace(ratios=self._form.ratios[rows], shrinks=self._form.shrinks[rows])
