"""Read a Parquet file, or a folder of them. Only the columns in use are read."""

import io
import os
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.files.cells import BATCH_ROWS, Cells
from tailsafe.files.errors import FileError
from tailsafe.files.header import names_in
from tailsafe.files.parquet_labels import spelt_out

_BUFFER_BYTES = 2**20
_ROWS_AT_ONCE = 4 * BATCH_ROWS
_TABLE_LOGS = ("_delta_log", "metadata", ".hoodie")  # Of Delta Lake, Iceberg and Hudi.


def read_parquet_folder(path: str, wanted: list[str]) -> Iterator[Cells]:
    """Its files in order of name, as one table. A subfolder `key=value` gives them that column."""
    import pyarrow.dataset

    if any(os.path.isdir(os.path.join(path, log)) for log in _TABLE_LOGS):
        raise FileError("it is a versioned table, whose files may hold deleted rows; export it")
    try:
        dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    except pa.ArrowInvalid as error:
        raise FileError(f"a folder must hold only Parquet files: {error}") from error
    fragments = sorted(dataset.get_fragments(), key=lambda fragment: fragment.path)
    if not fragments:
        raise FileError("the folder holds no Parquet files")
    first_row = 1
    for fragment in fragments:
        keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
        try:
            for cells in read_parquet(fragment.path, wanted, keys, first_row):
                first_row += len(cells.rows)
                yield cells
        except FileError as error:
            raise FileError(f"{os.path.relpath(fragment.path, path)}: {error}") from error


def read_parquet(
    source: io.BufferedIOBase | str,
    wanted: list[str],
    constants: dict[str, object] | None = None,
    first_row: int = 1,
) -> Iterator[Cells]:
    import pyarrow.parquet  # Here, so that reading a CSV does not load it.

    try:
        file = pyarrow.parquet.ParquetFile(source, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        stored = _leaves(file.schema_arrow.empty_table()).column_names
        added = {name: value for name, value in (constants or {}).items() if name not in stored}
        names = names_in([*stored, *added], wanted)
        to_read = [name for name in dict.fromkeys(names) if name in stored] or stored[:1]
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=to_read, use_threads=False):
            table = _leaves(pa.Table.from_batches([batch]))
            for name, value in added.items():
                table = table.append_column(name, pa.repeat(value, len(table)))
            yield _cells(table, names, first_row)
            first_row += len(table)
    except (OSError, pa.ArrowInvalid) as error:  # Arrow names no file.
        raise FileError(f"it cannot be read as Parquet: {str(error).strip()}") from error


def _leaves(table: pa.Table) -> pa.Table:
    """With the fields of structs as columns, such as `http.took`. pandas' intervals stay whole."""
    for position, field in reversed(list(enumerate(table.schema))):
        if pa.types.is_struct(field.type) and b"ARROW:extension:name" not in (field.metadata or {}):
            inner = _leaves(table.select([position]).flatten())
            table = table.remove_column(position)
            for inner_field, column in zip(inner.schema, inner.columns, strict=True):
                table = table.append_column(inner_field, column)
    return table


def _cells(table: pa.Table, names: list[str], first_row: int) -> Cells:
    stored = [table[name].combine_chunks() for name in names]
    columns = [
        _typed(column, table.field(name)) for column, name in zip(stored, names, strict=True)
    ]
    orders = {
        position: column.dictionary.cast(pa.string()).to_pylist()
        for position, column in enumerate(stored)
        if getattr(column.type, "ordered", False)
    }
    return Cells(columns, rows=np.arange(first_row, first_row + len(table)), orders=orders)


def _typed(column: pa.Array, field: pa.Field) -> pa.Array:
    """Numbers, durations and times keep their types, and anything else becomes text."""
    spellings = spelt_out(column, field)
    if spellings is not None:
        return spellings
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    if pa.types.is_nested(kind):
        raise FileError(f"column {field.name!r} holds {kind}; convert it to plain numbers or text")
    strings = column.cast(pa.string())
    strings.validate(full=True)  # Arrow takes the file's word that its text is UTF-8.
    return strings
