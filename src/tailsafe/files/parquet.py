"""Read Parquet."""

import io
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


def read_parquet(stream: io.BufferedIOBase, wanted: list[str]) -> Iterator[Cells]:
    try:
        yield from _batches(stream, wanted)
    except OSError as error:  # Arrow reports most damage this way, and names no file.
        raise FileError(f"it cannot be read as Parquet: {str(error).strip()}") from error


def _batches(stream: io.BufferedIOBase, wanted: list[str]) -> Iterator[Cells]:
    import pyarrow.parquet  # Here, so that reading a CSV does not load it.

    file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=_BUFFER_BYTES)
    names = names_in(file.schema_arrow.names, wanted)
    first_row = 1
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=list(set(names)), use_threads=False):
        columns = [_numbers_or_text(batch[name], batch.schema.field(name)) for name in names]
        orders = {
            position: batch[name].dictionary.cast(pa.string()).to_pylist()
            for position, name in enumerate(names)
            if getattr(batch[name].type, "ordered", False)
        }
        yield Cells(columns, rows=np.arange(first_row, first_row + len(batch)), orders=orders)
        first_row += len(batch)


def _numbers_or_text(column: pa.Array, field: pa.Field) -> pa.Array:
    """Numbers stay as they are, and anything else becomes text."""
    spellings = spelt_out(column, field)
    if spellings is not None:
        return spellings
    kind = column.type
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if pa.types.is_duration(kind) or pa.types.is_nested(kind):
        raise FileError(f"column {field.name!r} holds {kind}; convert it to plain numbers or text")
    strings = column.cast(pa.string())
    strings.validate(full=True)  # Arrow takes the file's word that its text is UTF-8.
    return strings
