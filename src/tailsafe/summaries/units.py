"""Turn several rows for each unit, such as a user, into one observation."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.data.labels import factorize
from tailsafe.summaries.observations import Columns, Observations
from tailsafe.summaries.sources import Local, Source

_BACKLOG = 2**20  # Rows that may always wait to be collapsed.


class _Tally(NamedTuple):
    """Rows of keys and a unit, with sums by name. A unit may stand in several rows."""

    keys: pa.Table
    sums: dict[str, Floats]


def _collapsed(tallies: list[_Tally]) -> _Tally:
    """One tally in which each unit stands once."""
    all_keys = pa.concat_tables([tally.keys for tally in tallies], promote_options="permissive")
    codes, keys = factorize(all_keys)
    sums = {}
    for name in tallies[0].sums:
        terms = np.concatenate([tally.sums[name] for tally in tallies])
        sums[name] = np.bincount(codes, terms, len(keys)).astype(float, copy=False)
    return _Tally(keys, sums)


def _merged(earlier: list[_Tally], later: list[_Tally]) -> list[_Tally]:
    """Collapsing only when the backlog has doubled keeps the time linear."""
    tallies = earlier + later
    n_rows = sum(len(tally.keys) for tally in tallies)
    if n_rows > 2 * len(tallies[0].keys) + _BACKLOG:
        return [_collapsed(tallies)]
    return tallies


def unit_source(
    tables: Source[pa.Table], columns: Columns, *, one_segment_each: bool
) -> Source[Observations]:
    """Each unit's total value and, for a ratio, its total denominator or its count of rows."""

    def observe(tally: _Tally) -> Observations:
        if one_segment_each:
            _refuse_shared_units(tally.keys, str(columns.unit))
        return _observations(tally, columns)

    if not isinstance(tables, Local):  # A cluster's blocks already hold whole units.
        return tables.map(lambda table: observe(_tally(table, columns)))
    tallies = tables.reduce(lambda table, _: [_tally(table, columns)], _merged)
    units = observe(tallies[0] if len(tallies) == 1 else _collapsed(tallies))
    return Local(lambda: [(units, 0)])


def _tally(table: pa.Table, columns: Columns) -> _Tally:
    unit = table[str(columns.unit)]
    if unit.null_count or (pa.types.is_floating(unit.type) and np.isnan(unit.to_numpy()).any()):
        raise InputError(f"column {columns.unit!r} has rows with no unit")
    rows = dataclasses.replace(columns, by=()).observe(table)
    is_present = ~np.isnan(rows.value)
    denominator = 1.0 if rows.denominator is None else rows.denominator
    sums = {
        "value": np.where(is_present, rows.value, 0.0),
        "denominator": np.where(is_present, denominator, 0.0),
        "present": is_present.astype(float),
        "missing": (~is_present).astype(float),
    }
    if rows.covariate is not None:
        sums["covariate"] = np.nan_to_num(rows.covariate)
        sums["covariate count"] = (~np.isnan(rows.covariate)).astype(float)
    keys = table.select([*map(str, columns.by), str(columns.unit)])
    return _collapsed([_Tally(keys, sums)])


def _observations(tally: _Tally, columns: Columns) -> Observations:
    sums = tally.sums
    codes, segments = columns.segments(tally.keys)
    # A unit with no values adds nothing to a ratio, and has a total of 0.
    units: Array | slice = sums["present"] > 0 if columns.is_ratio else slice(None)
    covariate = None
    if columns.covariate is not None:
        with np.errstate(invalid="ignore"):
            covariate = (sums["covariate"] / sums["covariate count"])[units]
    totals = sums["value"][units]
    if not np.isfinite(totals).all():
        raise InputError(f"a unit's total of column {columns.value!r} is too large for a float")
    return Observations(
        keys=segments,
        codes=codes[units],
        raw=totals,
        value=totals,
        denominator=sums["denominator"][units] if columns.is_ratio else None,
        covariate=covariate,
        skipped=np.bincount(codes, sums["missing"], len(segments)).astype(np.int64),
        n_rows=np.bincount(codes, sums["present"], len(segments)).astype(np.int64),
    )


def _refuse_shared_units(keys: pa.Table, unit: str) -> None:
    codes, units = factorize(keys.select([unit]))
    if len(units) == len(keys):
        return
    shared = keys.filter(codes == np.bincount(codes).argmax())
    arm_column = keys.column_names[0]
    first, second = shared[arm_column].to_pylist()[:2]
    raise InputError(f"unit {shared[unit][0].as_py()!r} is in two arms, {first!r} and {second!r}")
