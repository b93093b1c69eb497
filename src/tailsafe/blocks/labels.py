"""Number the distinct labels of one or several columns."""

import reprlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.blocks.arrays import refuse_dask
from tailsafe.core.codes import number_in_order
from tailsafe.core.summary import read_only
from tailsafe.core.types import Array

MOST_LABELS = 10_000_000


def factorize(keys: pa.Table) -> tuple[Array, pa.Table]:
    """A code for each row, and the distinct rows that the codes stand for. Null is a label too."""
    codes, labels = _encode(keys.column(0))
    distinct = pa.table([labels], keys.column_names[:1])
    for name in keys.column_names[1:]:
        more, labels = _encode(keys[name])
        codes, pairs = _encode(pa.chunked_array([codes.astype(np.int64) * len(labels) + more]))
        earlier, latest = np.divmod(pairs.to_numpy(), max(len(labels), 1))
        distinct = distinct.take(earlier).append_column(name, labels.take(latest))
    return codes, distinct


def _encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    if len(column) == 0:
        return np.empty(0, np.int32), pa.array([], getattr(column.type, "value_type", column.type))
    if pa.types.is_dictionary(column.type):
        # A dictionary may hold unused or repeated entries, so its indices are not yet codes.
        merged = column.unify_dictionaries().combine_chunks()
        codes, used = _encode(pa.chunked_array([merged.indices]))
        recoded, labels = _encode(pa.chunked_array([merged.dictionary.take(used)]))
        return codes if len(labels) == len(used) else recoded[codes], labels
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        values = column.to_numpy().astype(np.int64, copy=False)
        least, most = int(values.min()), int(values.max())
        if most - least <= len(values):
            codes = np.empty(len(values), np.int32)
            distinct = number_in_order(read_only(values), least, most - least + 1, codes)
            return codes, pa.array(distinct).cast(column.type)
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    if pa.types.is_floating(column.type):  # Arrow hashes bits, which would split 0.0 from -0.0.
        column = pa.chunked_array([pa.array(column.to_numpy() + 0.0, from_pandas=True)])
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    labels = encoded.dictionary
    return encoded.indices.to_numpy(), labels.cast(
        pa.large_string()
    ) if labels.type == pa.string() else labels


def label_codes(labels: Any, name: str) -> tuple[Array, list[Any]]:
    """As `factorize`, for one array-like of labels."""
    refuse_dask(labels, name)
    try:
        streams = hasattr(labels, "__arrow_c_stream__")
        column = pa.chunked_array(labels if streams else [pa.array(labels, from_pandas=True)])
        codes, distinct = _encode(column)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise TypeError(
            f"{name} must be all text or all numbers, got {reprlib.repr(labels)}"
        ) from error
    return codes, distinct.to_pylist()


def check_label_count(count: int) -> None:
    if count > MOST_LABELS:
        raise ValueError(f"there are {count:,} distinct labels, and the limit is {MOST_LABELS:,}")
