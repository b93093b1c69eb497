"""Choose the back end for a frame that a user passed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data import frames
from tailsafe.data.blocks import spans
from tailsafe.data.labels import factorize
from tailsafe.summaries.block_backend import Block, BlockBackend
from tailsafe.summaries.observations import Columns, RowBlock
from tailsafe.summaries.passes import Backend
from tailsafe.summaries.sources import Local, Source
from tailsafe.summaries.units import unit_blocks

_BLOCK_ROWS = 2**23  # Large, so that each of 1,000 groups has many more rows than extremes.
_LONG_BLOCK_ROWS = 2**25  # For very many groups, where a merge costs more than threads gain.
_SAMPLED_ROWS = 2**16


def backend_for(
    frame: Any,
    metrics: list[Columns],
    *,
    arm: str | None = None,
    check_rows: Callable[[Floats], None] | None = None,
    needs_order: bool = False,
) -> Backend:
    """`frame` may also be a source of tables. The metrics have the same unit and weights.

    A unit must stay in one `arm`. `check_rows` sees at least the first metric's least and greatest
    rows, which units would otherwise hide.
    """
    first = metrics[0]
    names = list(dict.fromkeys(name for metric in metrics for name in metric.names))
    lazy = None if isinstance(frame, Source) else frames.in_engine(frame)
    if lazy is not None:
        from tailsafe.summaries.engines.backend import EngineBackend

        if needs_order:
            raise InputError("independent=False needs the rows' order, and a lazy frame has none")
        frames.require_columns(frame, names)
        return EngineBackend(lazy, metrics, arm, check_rows)
    keys = [name for metric in metrics for name in metric.cells]
    tables = _table_source(frame, names, keys, first.unit).map(first.counted)
    if check_rows is not None:
        tables = tables.map(functools.partial(_checked, name=first.value, check=check_rows))
    if first.unit is not None:
        return BlockBackend(unit_blocks(tables, metrics, arm))
    blocks: Source[Block] = tables.map(RowBlock)
    return BlockBackend(blocks.cached())


def _checked(table: pa.Table, name: str, check: Callable[[Floats], None]) -> pa.Table:
    check(frames.numbers(table, name))
    return table


def _table_source(
    frame: Any, names: Sequence[str], keys: Sequence[str], unit: str | None
) -> Source[pa.Table]:
    """The named columns. On a cluster, all rows of one `unit` are brought into one block."""
    if isinstance(frame, Source):
        return frame
    if frames.is_dask_frame(frame):
        from tailsafe.summaries.cluster import partitioned

        frames.require_columns(frame, names)
        chosen = frame[list(names)]
        if unit is not None:
            chosen = chosen.shuffle(unit)
        return partitioned(chosen).map(functools.partial(frames.to_arrow, names=names))
    table = frames.to_arrow(frame, names, keys)
    cuts = spans(len(table), cells=_BLOCK_ROWS)
    if len(cuts) > 1 and keys and _has_many_segments(table, keys):
        cuts = spans(len(table), cells=_LONG_BLOCK_ROWS)
    return Local(lambda: [(table[span], span.start) for span in cuts])


def _has_many_segments(table: pa.Table, keys: Sequence[str]) -> bool:
    """Whether most rows of a sample have keys of their own."""
    head = table.select([str(key) for key in dict.fromkeys(keys)])[:_SAMPLED_ROWS]
    _, distinct = factorize(head)
    return 2 * len(distinct) > len(head)
