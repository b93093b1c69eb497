"""What Narwhals cannot do alike in every engine. None of it creates anything there."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import narwhals as nw
import pyarrow as pa

from tailsafe.base.errors import InputError

SEAL = "seal"
N_SEALS = 2**22  # A change to the table is missed once in this many times.
_PRIME = 2**31 - 1


class Engine(ABC):
    """Where a lazy frame's rows are."""

    COLLECTING: ClassVar[dict[str, Any]] = {}

    def __init__(self, native: Any) -> None:
        self.native = native

    @abstractmethod
    def renamed(self, aliases: dict[str, int]) -> Any:
        """The columns at these positions. Users' names are never parsed, so any name will do."""

    @abstractmethod
    def sealed(self, native: Any, columns: list[str]) -> Any:
        """With a column `SEAL`: a hash of these columns, from 0 to `N_SEALS - 1`."""

    @abstractmethod
    def constant(self, table: pa.Table) -> Any:
        """A small table, as part of a query."""

    def collect(self, frame: nw.LazyFrame[Any]) -> pa.Table:
        """The only way in which rows leave the engine."""
        return frame.collect(backend="pyarrow", **self.COLLECTING).to_native()


class _Polars(Engine):
    COLLECTING: ClassVar[dict[str, Any]] = {"engine": "streaming"}

    def renamed(self, aliases: dict[str, int]) -> Any:
        import polars as pl

        return self.native.select(**{alias: pl.nth(place) for alias, place in aliases.items()})

    def sealed(self, native: Any, columns: list[str]) -> Any:
        import polars as pl

        return native.with_columns((pl.struct(columns).hash() % N_SEALS).cast(pl.Int64).alias(SEAL))

    def constant(self, table: pa.Table) -> Any:
        import polars as pl

        return pl.DataFrame(table).lazy()


class _DuckDB(Engine):
    def renamed(self, aliases: dict[str, int]) -> Any:
        from duckdb import SQLExpression

        by_position = [
            SQLExpression(f"#{place + 1}").alias(name) for name, place in aliases.items()
        ]
        return self.native.select(*by_position)

    def sealed(self, native: Any, columns: list[str]) -> Any:
        from duckdb import ColumnExpression, ConstantExpression, FunctionExpression, StarExpression

        hashed = FunctionExpression("hash", *map(ColumnExpression, columns))
        last_bits = FunctionExpression("&", hashed, ConstantExpression(N_SEALS - 1).cast("UBIGINT"))
        return native.select(StarExpression(), last_bits.cast("INTEGER").alias(SEAL))

    def constant(self, table: pa.Table) -> Any:
        from duckdb import ConstantExpression, FunctionExpression

        # A relation can be joined only to one of its own connection, so this starts from it.
        one_row = self.native.limit(0).aggregate([FunctionExpression("count_star")])
        columns = [
            FunctionExpression("unnest", ConstantExpression(values)).alias(name)
            for name, values in table.to_pydict().items()
        ]
        return one_row.select(*columns)


class _Ibis(Engine):
    def renamed(self, aliases: dict[str, int]) -> Any:
        names = self.native.columns
        return self.native.select(**{alias: self.native[names[i]] for alias, i in aliases.items()})

    def sealed(self, native: Any, columns: list[str]) -> Any:
        """Each column's hash is mixed with those before it, as Ibis hashes only one at a time."""
        mixed = None
        for name in columns:
            column = native[name]
            if not column.type().is_floating():
                column = column.cast("string")
            own = self._hashed(column)
            mixed = own if mixed is None else self._hashed((3 * mixed + own).cast("float64"))
        assert mixed is not None
        return native.mutate(**{SEAL: (mixed & (N_SEALS - 1)).cast("int32")})

    def _hashed(self, column: Any) -> Any:
        import ibis

        def of_duckdb(value):  # type: ignore[no-untyped-def]  # Ibis's own goes through text there.
            ...

        if ibis.get_backend(self.native).name == "duckdb":
            signature = ((column.type(),), "uint64")
            hashed = ibis.udf.scalar.builtin(of_duckdb, name="hash", signature=signature)(column)
        else:
            hashed = column.hash()
        return (hashed % _PRIME).cast("int64").fill_null(1)

    def constant(self, table: pa.Table) -> Any:
        """Not `ibis.memtable`, which makes a temporary table."""
        import ibis
        from ibis.expr import datatypes

        numbers = ibis.range(len(table)).unnest().name("number").as_table()
        columns = {}
        for field in table.schema:
            array_type = datatypes.Array(datatypes.DataType.from_pyarrow(field.type))
            array = ibis.literal(table[field.name].to_pylist(), type=array_type)
            columns[field.name] = array[numbers.number]
        return numbers.select(**columns)


class _Spark(Engine):
    def renamed(self, aliases: dict[str, int]) -> Any:
        numbered = self.native.toDF(*(f"_{place}" for place in range(len(self.native.columns))))
        return numbered.select(*(numbered[place].alias(name) for name, place in aliases.items()))

    def sealed(self, native: Any, columns: list[str]) -> Any:
        from pyspark.sql import functions

        hashed = functions.xxhash64(*columns)
        return native.withColumn(SEAL, hashed.bitwiseAND(N_SEALS - 1).cast("int"))

    def constant(self, table: pa.Table) -> Any:
        return self.native.sparkSession.createDataFrame(table).hint("broadcast")


def engine_for(frame: nw.LazyFrame[Any]) -> Engine:
    library = frame.implementation
    if library.is_polars():
        return _Polars(frame.to_native())
    if library.is_duckdb():
        return _DuckDB(frame.to_native())
    if library.is_ibis():
        return _Ibis(frame.to_native())
    if library.is_pyspark() or library.is_pyspark_connect():
        return _Spark(frame.to_native())
    raise InputError(f"a lazy frame must be of Polars, DuckDB, Ibis or PySpark, got {library}")
