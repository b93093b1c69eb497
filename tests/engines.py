"""Put an Arrow table into each engine. PostgreSQL and Spark run only in `make test-engines`."""

import contextlib
import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile

import duckdb
import ibis
import polars as pl

_numbers = itertools.count()


@contextlib.contextmanager
def postgres_server():
    """A new server on loopback. Yields the URLs of its owner, and of a role that can only read."""
    folders = [os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")]
    initdb, pg_ctl = (
        shutil.which(name, path=os.pathsep.join(folders)) for name in ("initdb", "pg_ctl")
    )
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(initdb, "-D", "data", "-U", "owner", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c jit=off"
        run(pg_ctl, "start", "-D", "data", "-l", "log", "-o", options)
        try:
            owner = f"postgres://owner@127.0.0.1:{port}/postgres"
            with ibis.connect(owner).begin() as cursor:
                cursor.execute(
                    "CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;"
                    "ALTER ROLE reader SET default_transaction_read_only = on"
                )
            yield owner, owner.replace("owner@", "reader:s3cr%40t@")
        finally:
            run(pg_ctl, "stop", "-D", "data", "-m", "immediate")


def in_duckdb(table):
    connection = duckdb.connect()
    connection.from_arrow(table).create("t")
    return connection.table("t")


def in_ibis(table):
    connection = ibis.duckdb.connect()
    connection.con.from_arrow(table).create("t")
    return connection.table("t")


def in_polars(table):
    return pl.from_arrow(table).lazy()


def in_postgres(urls, table):
    """Row by row, as Ibis would turn NaN into null."""
    owner, reader = map(ibis.connect, urls)
    name = f"t{next(_numbers)}"
    owner.create_table(name, schema=ibis.Schema.from_pyarrow(table.schema))
    with owner.begin() as cursor, cursor.copy(f"COPY {name} FROM STDIN") as copy:
        for row in table.to_pylist():
            copy.write_row(row.values())
    return reader.table(name)


@contextlib.contextmanager
def spark_session():
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session
