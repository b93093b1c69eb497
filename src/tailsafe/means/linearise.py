"""Summarise a frame's metric by segment. Ratios, units and covariates become one value each.

A ratio `Y / D` becomes `R + (y - R d) / mean(d)`, whose mean is the ratio and whose variance is
the delta method's. A covariate is then regressed out with one slope for all segments (CUPED).
"""

import operator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.blocks.frames import table_source
from tailsafe.blocks.segments import Columns, Observations, Segments, rows_in, summariser
from tailsafe.blocks.sources import Source
from tailsafe.blocks.units import unit_source
from tailsafe.core import clipping, text
from tailsafe.core.summary import Summaries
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


def _totals(block: Observations) -> list[Floats]:
    """Over the rows with a value: the denominator, the covariate, and the rows that have one."""
    missing = np.isnan(block.value)
    has_gaps = missing.any()
    parts = [np.ones(len(block)) if block.denominator is None else block.denominator]
    if block.covariate is not None:
        known = ~np.isnan(block.covariate)
        parts += [
            block.covariate if known.all() else np.where(known, block.covariate, 0.0),
            known.astype(float),
        ]
    return [block.total(np.where(missing, 0.0, part) if has_gaps else part) for part in parts]


class _Transform:
    def __init__(self, first: Segments, settings: Settings) -> None:
        self._keys, self._totals, self._n = first.keys, first.totals, first.summaries.n
        if (unfit := (first.totals[:, 0] == 0) & (self._n > 0)).any():
            labels = list(first.keys[int(unfit.argmax()) :][:1].to_pylist()[0].values())
            raise ValueError(f"the denominator sums to 0 for {text.listed(labels)}")
        # Any ratio gives the values the right mean. A clipped one keeps garbage out of them.
        budget = clipping.clip_budget(settings.delta)
        self._floors, centres, self._ceilings = clipping.windows(
            first.summaries.arrays, budget, settings.outliers
        )
        self._sizes = np.where(self._n > 0, first.totals[:, 0] / np.maximum(self._n, 1), 1.0)
        self._ratios = centres / self._sizes
        self._covariate_mean = self._slope = 0.0

    def fit_covariate(self, source: Source[Observations], name: str) -> tuple[str, ...]:
        _, total, known = self._totals.sum(axis=0)
        if known == 0:
            raise ValueError(f"column {name!r} has no values")
        self._covariate_mean = total / known
        products, squares = source.reduce(self._cross_products, operator.add)
        self._slope = products / squares if 0 < squares < np.inf else 0.0
        unknown = int(self._n.sum() - known)
        return (f"{name!r} is missing for {unknown:,}, whose values are not adjusted.",) * (
            unknown > 0
        )

    def values(self, block: Observations) -> Floats:
        values = block.value
        if block.denominator is not None:
            rows = rows_in(self._keys, block.keys)
            ratios, sizes = self._ratios[rows], self._sizes[rows]
            values = values / sizes[block.codes]
            values -= (ratios / sizes)[block.codes] * block.denominator
            values += ratios[block.codes]
        return (
            values
            if block.covariate is None
            else values - self._slope * self._centred(block.covariate)
        )

    def _centred(self, covariate: Floats) -> Floats:
        centred = covariate - self._covariate_mean
        centred[np.isnan(centred)] = 0.0
        return centred

    def _cross_products(self, block: Observations, _: int | None) -> Floats:
        assert block.covariate is not None
        rows = rows_in(self._keys, block.keys)
        # One window for all the arms, so that the slope treats them alike.
        clipped = block.value.clip(self._floors.min(), self._ceilings.max())
        expected = self._ratios[rows][block.codes]
        if block.denominator is None:
            residuals = clipped - expected
        else:
            residuals = (clipped - expected * block.denominator) / self._sizes[rows][block.codes]
        centred, missing = self._centred(block.covariate), np.isnan(residuals)
        centred[missing] = residuals[missing] = 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array([np.einsum("i,i", centred, other) for other in (residuals, centred)])
