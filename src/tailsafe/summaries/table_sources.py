"""Choose the source for a frame that a user passed: memory or Dask."""

import functools
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from tailsafe.data import frames
from tailsafe.data.blocks import spans
from tailsafe.summaries.sources import Local, Source

_BLOCK_ROWS = 2**23  # Large, so that each of 1,000 groups has many more rows than extremes.


def table_source(frame: Any, names: Sequence[str], unit: str | None = None) -> Source[pa.Table]:
    """The named columns. On a cluster, all rows of one `unit` are brought into one block."""
    if isinstance(frame, Source):
        return frame
    frames.require_columns(frame, names)
    if frames.is_dask_frame(frame):
        from tailsafe.summaries.cluster import partitioned

        chosen = frame[list(names)]
        if unit is not None:
            chosen = chosen.shuffle(unit)
        return partitioned(chosen).map(functools.partial(frames.to_arrow, names=names))
    table = frames.to_arrow(frame, names)
    cuts = spans(len(table), cells=_BLOCK_ROWS)
    return Local(lambda: [(table[span], span.start) for span in cuts])
