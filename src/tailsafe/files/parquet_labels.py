"""Parquet columns whose stored values are not what they mean: ids, periods and intervals."""

import functools
import json
import uuid
from collections.abc import Callable
from typing import Any

import pyarrow as pa

_UUID = pa.binary(16)


def spelt_out(column: pa.Array, field: pa.Field) -> pa.Array | None:
    """The column as people write it, or None if it is of no such kind."""
    stored = getattr(column, "storage", column)
    kind, details = _pandas_type(field)
    spell: Callable[[Any], str]
    if kind == "pandas.period":
        spell = _period_speller(details["freq"])
    elif kind == "pandas.interval":
        spell = _interval_speller(details["closed"])
    elif stored.type == _UUID:
        spell = _spell_uuid
    else:
        return None
    spellings = [None if cell is None else spell(cell) for cell in stored.to_pylist()]
    return pa.array(spellings, pa.string())


def _pandas_type(field: pa.Field) -> tuple[str, dict[str, str]]:
    """Arrow knows pandas' types once pandas has taught it them, and until then has their names."""
    if isinstance(field.type, pa.ExtensionType):
        name = field.type.extension_name
        details = field.type.__arrow_ext_serialize__()
    else:
        metadata = field.metadata or {}
        name = metadata.get(b"ARROW:extension:name", b"").decode()
        details = metadata.get(b"ARROW:extension:metadata", b"")
    if not name.startswith("pandas."):
        return "", {}
    return name, json.loads(details)


def _period_speller(frequency: str) -> Callable[[int], str]:
    import pandas

    return functools.cache(lambda ordinal: str(pandas.Period(ordinal=ordinal, freq=frequency)))


def _interval_speller(closed: str) -> Callable[[dict[str, object]], str]:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return lambda ends: f"{opening}{ends['left']}, {ends['right']}{closing}"


def _spell_uuid(raw: bytes) -> str:
    return str(uuid.UUID(bytes=raw))
