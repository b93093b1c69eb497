"""Number the distinct labels of one or several columns."""

import reprlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array
from tailsafe.data.arrays import refuse_lazy
from tailsafe.kernels.codes import number_in_order, number_pairs
from tailsafe.kernels.jit import read_only

MOST_LABELS = 10_000_000


def factorize(keys: pa.Table) -> tuple[Array, pa.Table]:
    """A code for each row, and the distinct rows that the codes stand for. Null is a label too."""
    first_name, *other_names = keys.column_names
    codes, labels = _encode(keys[first_name])
    distinct = pa.table([labels], [first_name])
    for name in other_names:
        column_codes, labels = _encode(keys[name])
        # Each pair of codes becomes one number, and those numbers are then coded in their turn.
        pairs = codes.astype(np.int64) * len(labels) + column_codes
        codes, distinct_pairs = _encode(pa.chunked_array([pairs]))
        earlier, latest = np.divmod(distinct_pairs.to_numpy(), max(len(labels), 1))
        distinct = distinct.take(earlier).append_column(name, labels.take(latest))
    return codes, distinct


def _encode(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """A code for each cell, and the distinct labels in order of first appearance."""
    if len(column) == 0:
        return np.empty(0, np.int32), column.combine_chunks()
    if isinstance(column.type, pa.BaseExtensionType) or pa.types.is_struct(column.type):
        return _encode_wrapped(column)
    if pa.types.is_dictionary(column.type):
        return _encode_dictionary(column)
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        values = column.to_numpy()
        if values.dtype != np.int32:  # The kernel is compiled for two widths.
            values = values.astype(np.int64, copy=False)
        least = int(values.min())
        span = int(values.max()) - least + 1
        if span <= len(values):
            codes = np.empty(len(values), np.int32)
            distinct = number_in_order(read_only(values), least, span, codes)
            return codes, pa.array(distinct).cast(column.type)
    return _encode_by_hashing(column)


def _encode_dictionary(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """A dictionary may hold unused or repeated entries, so its indices are not yet codes."""
    merged = column.combine_chunks()
    codes, used = _encode(pa.chunked_array([merged.indices]))
    without_repeats, labels = _encode(pa.chunked_array([merged.dictionary.take(used)]))
    if len(labels) < len(used):
        codes = without_repeats[codes]
        used = used.take(_first_of_each(without_repeats))
    ordered = column.type.ordered
    return codes, pa.DictionaryArray.from_arrays(used, merged.dictionary, ordered=ordered)


def _encode_wrapped(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Intervals, periods and ids cannot be hashed, but what they are stored as can."""
    wrapped = column.combine_chunks()
    storage = getattr(wrapped, "storage", wrapped)
    fields = storage.flatten() if pa.types.is_struct(storage.type) else [storage]
    codes, _ = factorize(pa.table(fields, [str(i) for i in range(len(fields))]))
    return codes, wrapped.take(_first_of_each(codes))


def _first_of_each(codes: Array) -> Array:
    """Where each code first appears. They are numbered in that order."""
    highest_so_far = np.maximum.accumulate(codes)
    return np.flatnonzero(np.diff(highest_so_far, prepend=-1))


def _encode_by_hashing(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    if pa.types.is_floating(column.type):
        # Arrow hashes bits, which would split 0.0 from -0.0. Adding 0 makes them one.
        column = pa.chunked_array([pa.array(column.to_numpy() + 0.0, from_pandas=True)])
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    labels = encoded.dictionary
    if labels.type == pa.string():
        labels = labels.cast(pa.large_string())
    return encoded.indices.to_numpy(), labels


def few_texts(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Text as a dictionary, if it is held as views, as Polars does, and few of those differ.

    A view is 16 bytes, and holds a short text whole. Equal views are equal texts.
    """
    if not pa.types.is_string_view(column.type) or column.null_count or len(column) == 0:
        return None
    chunks = []
    for chunk in filter(len, column.chunks):
        views = np.frombuffer(chunk.buffers()[1], np.uint64, 2 * len(chunk), 16 * chunk.offset)
        codes = np.empty(len(chunk), np.int32)
        firsts = number_pairs(read_only(views.reshape(-1, 2)), codes)
        if len(firsts) == 0:
            return None
        texts = pa.array([chunk[first].as_py() for first in firsts], pa.large_string())
        chunks.append(pa.DictionaryArray.from_arrays(codes, texts, safe=False))
    return pa.chunked_array(chunks)


def label_codes(labels: Any, name: str) -> tuple[Array, list[Any]]:
    """As `factorize`, for one array-like of labels."""
    refuse_lazy(labels, name)
    try:
        if hasattr(labels, "__arrow_c_stream__"):
            column = pa.chunked_array(labels)
        else:
            column = pa.chunked_array([pa.array(labels, from_pandas=True)])
        codes, distinct = _encode(column)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise TypeError(
            f"{name} must be all text or all numbers, got {reprlib.repr(labels)}"
        ) from error
    return codes, distinct.to_pylist()


def check_label_count(count: int) -> None:
    if count > MOST_LABELS:
        raise InputError(f"there are {count:,} distinct labels, and the limit is {MOST_LABELS:,}")
