"""`--db`: a table in a database, in place of files. No error shows the URL's password."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote_plus

from tailsafe.base import extras
from tailsafe.base.errors import InputError
from tailsafe.files.cells import ReadOptions
from tailsafe.files.errors import FileError
from tailsafe.files.header import names_in
from tailsafe.files.selection import Selection

_PASSWORD = re.compile(r"://[^:/]*:(.*)@")
_SECRET_OPTION = re.compile(r"(?:pass|pwd|token|secret|key)\w*=([^&]*)", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_LOCAL_FILE = re.compile(r"(?:duckdb|sqlite|file)://([^?]*)|([^?:]+$)")


@contextlib.contextmanager
def open_table(
    url: str,
    inputs: list[str],
    options: ReadOptions,
    *,
    names: Sequence[str],
    values: Sequence[str],
    labels: Sequence[str],
) -> Iterator[Any]:
    """The Ibis table, whose `names` are spelt as they were typed. Errors within become one line."""
    if len(inputs) != 1 or "" in names:
        raise InputError("with --db, give one table and its column")
    if options.last_row is not None or options.totals == "drop":
        raise InputError("--last-row and --totals drop are for files; with --db, use --where")
    connection = _connect(url)
    try:
        yield _prepared(_table(connection, inputs[0]), options, names, values, labels)
    except Exception as error:
        is_ours = type(error).__module__ == "builtins" and not isinstance(error, TypeError)
        if is_ours:
            raise
        kind = FileError if isinstance(error, FileError) else InputError
        raise kind(_one_line(error, url)) from None
    finally:
        connection.disconnect()


def _connect(url: str) -> Any:
    ibis = extras.require("ibis", "sql")
    local = _LOCAL_FILE.match(url)
    # Connecting to a file that is not there would make it.
    if local and not os.path.isfile(local[1] or local[2] or ""):
        raise InputError(_one_line(f"--db names no file: {url}", url))
    is_duckdb = url.startswith("duckdb:") or url.endswith(".duckdb")
    try:
        return ibis.connect(url, **({"read_only": True} if is_duckdb else {}))
    except ImportError as error:
        backend = url.partition(":")[0].replace("postgresql", "postgres")
        advice = f'the driver is missing; run pip install "ibis-framework[{backend}]"'
        raise InputError(_one_line(f"{advice} ({error})", url)) from None
    except Exception as error:  # Each driver has errors of its own.
        raise InputError(_one_line(f"cannot connect to the database: {error}", url)) from None


def _table(connection: Any, name: str) -> Any:
    """`name` may begin with a schema, or with a catalogue and a schema."""
    from ibis.common.exceptions import TableNotFound

    *place, last = name.split(".")
    with contextlib.suppress(TableNotFound):
        return connection.table(name)
    if place:
        with contextlib.suppress(TableNotFound):
            return connection.table(last, database=tuple(place) if len(place) > 1 else place[0])
    raise InputError(f"the database has no table {name!r}")


def _prepared(
    table: Any,
    options: ReadOptions,
    names: Sequence[str],
    values: Sequence[str],
    labels: Sequence[str],
) -> Any:
    """With the options for reading that make sense of typed columns."""
    known = list(table.columns)
    for column, wanted in Selection.of(options.where or ()).labels.items():
        [name] = names_in(known, [column])
        table = table.filter(_is_among(table[name], wanted))
    columns = {
        name: table[own] for name, own in zip(names, names_in(known, list(names)), strict=True)
    }
    if options.missing == "zero":
        for name in values:
            column = columns[name]
            if column.type().is_floating():
                column = column.isnan().ifelse(None, column)
            if column.type().is_numeric():
                columns[name] = column.fill_null(False if column.type().is_boolean() else 0)
    table = table.select(**columns)
    for name in labels if options.skip_unlabelled else ():
        table = table.filter(table[name].notnull())
    return table


def _is_among(column: Any, labels: list[str]) -> Any:
    """The labels are folded, and are read in the column's own type."""
    import ibis

    kind = column.type()
    spelt = column.cast("string").fill_null("").strip().lower()
    matches = spelt.isin(labels)
    for label in filter(None, labels):
        if kind.is_temporal():
            matches |= column == ibis.literal(label.upper()).cast(kind)
        elif kind.is_numeric() and not kind.is_integer() and _NUMBER.fullmatch(label):
            matches |= column.cast("float64") == float(label)
    return matches


def _one_line(message: object, url: str) -> str:
    """A driver that misreads an unescaped password may quote any piece of it."""
    line = str(message).strip().partition("\n")[0]
    secrets = [*_PASSWORD.findall(url), *_SECRET_OPTION.findall(url)]
    pieces = [piece for secret in secrets for piece in re.split(r"[@/:?#&=\[\]]", secret)]
    spellings = {each for secret in (*secrets, *pieces) for each in (secret, unquote_plus(secret))}
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        line = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", line, flags=re.IGNORECASE)
    return line
