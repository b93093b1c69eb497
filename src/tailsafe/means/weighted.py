"""The weighted mean of arrays: the total of `weight * x` over the total of the weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.data.arrays import as_numbers, as_vector, axis_first, is_dask, require_no_infinity
from tailsafe.data.blocks import spans
from tailsafe.data.rows import require_same_order
from tailsafe.intervals.readout import Derivation
from tailsafe.intervals.settings import Settings
from tailsafe.means.frame_pass import settings_for, summarise_metric
from tailsafe.summaries.block_backend import Block, BlockBackend
from tailsafe.summaries.observations import Columns, counted_rows, unsegmented
from tailsafe.summaries.passes import run
from tailsafe.summaries.sources import Local, Source
from tailsafe.summaries.summary import Summaries

_ROLES = Columns(value="x", weights="weights")


def summarise_weighted(
    x: Any, weights: Any, axis: int | None, settings: Settings
) -> tuple[Summaries, Derivation, tuple[int, ...]]:
    """A summary of each lane along the axis, where it came from, and the other axes' shape."""
    settings = settings_for(_ROLES, settings)
    lanes, shape = _lanes(x, weights, axis)
    parts = []
    derivations = []
    for lane in lanes:
        backend = BlockBackend(lane.map(_as_block).cached())
        found = run(summarise_metric(_ROLES, settings, name="x"), backend)
        assert found.derivation is not None
        parts.append(found.summaries)
        derivations.append(found.derivation)
    raw = Summaries.stack([derivation.raw for derivation in derivations])
    plain = np.concatenate([derivation.plain for derivation in derivations])
    return Summaries.stack(parts), Derivation(raw, plain, is_average=True), shape


def _lanes(x: Any, weights: Any, axis: int | None) -> tuple[list[Source[Any]], tuple[int, ...]]:
    """For each lane, a source of pairs of values and weights."""
    if isinstance(x, Iterator):
        raise TypeError("weights need two passes over x, so it cannot be an iterator")
    if is_dask(x):
        from tailsafe.summaries.cluster import zipped

        if x.ndim != 1:
            raise TypeError("a Dask collection takes weights only if it is one-dimensional")
        return [zipped(x, weights)], ()
    require_same_order((x, weights), "x and weights")
    if axis is None:
        values = as_vector(x, "x", "; pass axis= or flatten it")
    else:
        values = axis_first(as_numbers(x, "x"), axis)
    row_weights = as_vector(weights, "weights")
    shape = values.shape[1:]
    if values.size == 0:
        raise InputError("x has no values: it is empty")
    _require_same_length(values, row_weights)
    return [_in_blocks(values[:, *index], row_weights) for index in np.ndindex(shape)], shape


def _in_blocks(values: Array, weights: Array) -> Source[Any]:
    cuts = spans(len(values))
    return Local(lambda: [((values[span], weights[span]), span.start) for span in cuts])


def _as_block(pair: tuple[Any, Any]) -> Block:
    values = _finite_or_missing(pair[0], "x")
    weights = _finite_or_missing(pair[1], "weights")
    _require_same_length(values, weights)
    is_counted = counted_rows(weights, "weights")
    if is_counted is not None:
        values = values[is_counted]
        weights = weights[is_counted]
    weighted = unsegmented(values).weighted(weights, "weights")
    return lambda _: weighted


def _finite_or_missing(block: Any, name: str) -> Floats:
    values = np.asarray(as_vector(block, name), np.float64)
    require_no_infinity(values, name, start=None)
    return values


def _require_same_length(values: Array, weights: Array) -> None:
    if len(values) != len(weights):
        raise InputError(f"there are {len(values):,} values but {len(weights):,} weights")
