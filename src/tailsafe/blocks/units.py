"""Turn several rows for each unit, such as a user, into one observation."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.blocks.labels import factorize
from tailsafe.blocks.segments import Columns, Observations
from tailsafe.blocks.sources import Local, Source
from tailsafe.core.types import Floats


class _Tally(NamedTuple):
    """Rows of keys and a unit, and the sums that `unit_source` keeps for each."""

    keys: list[pa.Table]
    sums: list[Floats]

    def collapsed(self) -> "_Tally":
        codes, keys = factorize(pa.concat_tables(self.keys, promote_options="permissive"))
        columns = np.concatenate(self.sums, axis=1)
        return _Tally(
            [keys], [np.array([np.bincount(codes, c, len(keys)) for c in columns], float)]
        )

    def merge(self, other: "_Tally") -> "_Tally":
        both = _Tally(self.keys + other.keys, self.sums + other.sums)
        # Collapsing only when the backlog has doubled keeps the time linear.
        return (
            both.collapsed() if sum(map(len, both.keys)) > 2 * len(both.keys[0]) + 2**20 else both
        )


def unit_source(
    tables: Source[pa.Table], columns: Columns, *, one_segment_each: bool
) -> Source[Observations]:
    """Each unit's total value, over its total denominator or its count of rows."""

    def tally(table: pa.Table, _: int | None = None) -> _Tally:
        unit = table[str(columns.unit)]
        if unit.null_count or (pa.types.is_floating(unit.type) and np.isnan(unit.to_numpy()).any()):
            raise ValueError(f"column {columns.unit!r} has rows with no unit")
        rows = columns._replace(by=()).observe(table)
        present = ~np.isnan(rows.value)
        parts = [
            np.where(present, part, 0.0)
            for part in (rows.value, 1.0 if rows.denominator is None else rows.denominator)
        ]
        parts += [present, ~present]
        if rows.covariate is not None:
            parts += [np.nan_to_num(rows.covariate), ~np.isnan(rows.covariate)]
        keys = table.select([*map(str, columns.by), str(columns.unit)])
        return _Tally([keys], [np.array(parts, float)]).collapsed()

    def observe(found: _Tally) -> Observations:
        [keys], [sums] = found if len(found.keys) == 1 else found.collapsed()
        if one_segment_each:
            _refuse_shared_units(keys, str(columns.unit))
        value, denominator, present, missing, *covariate = sums
        codes, segments = columns.segments(keys)
        seen = present > 0
        with np.errstate(invalid="ignore"):
            mean = (covariate[0] / covariate[1])[seen] if covariate else None
        skipped = np.bincount(codes, missing, len(segments)).astype(float)
        return Observations(segments, codes[seen], value[seen], denominator[seen], mean, skipped)

    if not isinstance(tables, Local):  # A cluster's blocks already hold whole units.
        return tables.map(lambda table: observe(tally(table)))
    units = observe(tables.reduce(tally, _Tally.merge))
    return Local(lambda: [(units, 0)])


def _refuse_shared_units(keys: pa.Table, unit: str) -> None:
    codes, units = factorize(keys.select([unit]))
    if len(units) < len(keys):
        shared = keys.filter(codes == np.bincount(codes).argmax())
        first, second = shared.column(0).to_pylist()[:2]
        raise ValueError(
            f"unit {shared[unit][0].as_py()!r} is in two arms, {first!r} and {second!r}"
        )
