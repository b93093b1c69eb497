"""Timings in DuckDB and lazy Polars, beside the engine's own `GROUP BY`."""

import tempfile
from pathlib import Path

import duckdb
import ibis
import polars as pl
from timing import race

import tailsafe as ts

ROWS = 10**8
_MAKE = f"""
CREATE MACRO uniform(i, salt) AS (hash(salt * {ROWS} + i) % 1e15::BIGINT + 1) / 1e15;
CREATE TABLE t AS SELECT
    (hash(i) % 2)::INT AS arm,
    ['control', 'treatment'][1 + arm] AS page,
    (hash(i) % 1000)::INT AS store,
    exp(4 * uniform(i, 1)) / uniform(i, 2) AS x,
    floor(3 * uniform(i, 3)) AS orders,
    uniform(i, 4) AS y
FROM range({ROWS}) AS numbers(i)
"""


def _cases(path):
    with duckdb.connect(path) as maker:
        maker.execute(_MAKE)
        maker.sql("SELECT page, x FROM t").write_parquet(f"{path}.parquet")
    backend = ibis.duckdb.connect(path, read_only=True, memory_limit="1GB")
    table = backend.con.table("t")

    def own(key, columns="x"):
        moments = ", ".join(f"avg({name}), var_samp({name})" for name in columns.split())
        return lambda: table.aggregate(f"{key}, count(*), {moments}").fetchall()

    keys = {"page": "2 text keys", "arm": "2 integer keys", "store": "1,000 integer keys"}
    for key, name in keys.items():
        yield f"`mean_by`, {name}", lambda k=key: ts.mean_by(table, "x", by=k), "DuckDB", own(key)
    arms = {"arm": "page", "control": "control"}
    yield (
        "`compare_by` through Ibis",
        lambda: ts.compare_by(backend.table("t"), "x", **arms),
        "DuckDB",
        own("page"),
    )
    yield (
        "`compare_by`, a ratio",
        lambda: ts.compare_by(table, "x", denominator="orders", **arms),
        "DuckDB",
        own("page", "x orders"),
    )
    yield (
        "`scorecard`, 3 metrics",
        lambda: ts.scorecard(table, ["x", "orders", "y"], **arms),
        "DuckDB",
        own("page", "x orders y"),
    )
    lazy = pl.scan_parquet(f"{path}.parquet")
    moments = lazy.group_by("page").agg(pl.col("x").mean(), pl.col("x").var().alias("variance"))
    yield (
        "`mean_by`, lazy Polars on Parquet",
        lambda: ts.mean_by(lazy, "x", by="page"),
        "Polars",
        lambda: moments.collect(engine="streaming"),
    )


def engines():
    with tempfile.TemporaryDirectory() as folder:
        race("Engines, 1e8 rows", _cases(str(Path(folder, "rows.duckdb"))))
