"""Give each row the numbers of its segment, by a join with a small constant table."""

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Floats
from tailsafe.summaries.engines.table import Query, Table
from tailsafe.summaries.segments import rows_in


class Lookup:
    """Gathers the numbers that one query needs, so that each set of keys is joined once."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._keys: dict[tuple[str, ...], pa.Table] = {}
        self._columns: dict[tuple[str, ...], dict[str, Floats]] = {}

    def of(self, keys: pa.Table, numbers: Floats | float) -> nw.Expr:
        """For each row, the entry of its keys. One that is not finite is null."""
        names = tuple(keys.column_names)
        known = self._keys.setdefault(names, keys)
        entries = np.broadcast_to(numbers, len(keys))[rows_in(keys, known)]
        name = f"p{sum(map(len, self._columns.values()))}"
        self._columns.setdefault(names, {})[name] = entries
        return nw.col(name)

    def position(self, keys: pa.Table) -> nw.Expr:
        """Each row's place among the keys."""
        return self.of(keys, np.arange(len(keys), dtype=float)).cast(nw.Int32)

    def joined(self, query: Query) -> Query:
        """Rows whose keys are new since the first query are left out, as they were from it."""
        for number, (names, keys) in enumerate(self._keys.items()):
            query = self._joined_on(query, keys, self._columns[names], prefix=f"j{number}_")
        return query

    def _joined_on(
        self, query: Query, keys: pa.Table, numbers: dict[str, Floats], prefix: str
    ) -> Query:
        """Nulls match nothing in SQL, so a key that has them is joined as a flag and a stand-in."""
        theirs = {
            name: pa.array(values, mask=~np.isfinite(values)) for name, values in numbers.items()
        }
        ours = {}
        for alias, key in zip(self._table.aliases(keys.column_names), keys.columns, strict=True):
            column = nw.col(alias)
            if pa.types.is_null(key.type):  # There are no segments.
                key = pa.array([0], pa.int32())
            if key.null_count:
                ours[f"{prefix}{alias}_null"] = column.is_null()
                theirs[f"{prefix}{alias}_null"] = key.is_null()
            if key.null_count < len(key):
                if key.null_count:
                    column, key = _without_nulls(column, key, query.collect_schema()[alias])
                ours[prefix + alias] = column
                theirs[prefix + alias] = key
        query = query.with_columns(**ours)
        return query.join(self._constant(pa.table(theirs), query), on=list(ours), how="inner")

    def _constant(self, table: pa.Table, query: Query) -> Query:
        """In the types of the query's own columns."""
        types = query.collect_schema()
        spelt = {
            name: column.cast(pa.string()) if _goes_as_text(column.type, query) else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        constant: Query = nw.from_native(self._table.engine.constant(pa.table(spelt)))
        casts = [
            nw.col(name).cast(types.get(name, nw.Float64))
            for name in table.column_names
            if types.get(name) != nw.Datetime or pa.types.is_string(spelt[name].type)
        ]
        # Without the grouping, PostgreSQL would work these out again for each row that is joined.
        return constant.with_columns(casts).group_by(table.column_names).agg(nw.len()).drop("len")


def _without_nulls(
    column: nw.Expr, key: pa.ChunkedArray, dtype: nw.dtypes.DType
) -> tuple[nw.Expr, pa.ChunkedArray]:
    """Both sides of a join, with the same stand-in for their nulls."""
    if dtype not in (nw.Datetime, nw.Duration):
        stand_in = key.drop_null()[0]
        return column.fill_null(stand_in.as_py()), pc.fill_null(key, stand_in)
    zero = pa.scalar(0, key.type)  # Python's own times have no nanoseconds, and another unit.
    return column.fill_null(nw.lit(zero.as_py()).cast(dtype)), pc.fill_null(key, zero)


def _goes_as_text(kind: pa.DataType, query: Query) -> bool:
    """SQL may read a float as a decimal and round it twice, and its literals drop nanoseconds."""
    has_nanoseconds = kind == pa.timestamp("ns") and not query.implementation.is_polars()
    return bool(pa.types.is_floating(kind) or has_nanoseconds)
