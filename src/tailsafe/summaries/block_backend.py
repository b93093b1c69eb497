"""Answer requests from blocks of observations: in memory, from a stream, or on a cluster."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.kernels import covariates, histogram, ratios
from tailsafe.kernels.jit import read_only
from tailsafe.summaries.observations import Columns, Observations
from tailsafe.summaries.passes import Failure
from tailsafe.summaries.requests import (
    CrossProducts,
    Histogram,
    Quantity,
    Request,
    Summarise,
    Survey,
)
from tailsafe.summaries.segments import (
    Segments,
    Totals,
    added,
    joined,
    no_segments,
    rows_in,
    segments_of_cells,
)
from tailsafe.summaries.sources import Source

Block: TypeAlias = Callable[[Columns], Observations]  # Some rows, seen as any one metric.
Answers: TypeAlias = list[Segments | Failure]
BySegment = TypeVar("BySegment", ratios.Linearisation, histogram.Scales)


class BlockBackend(NamedTuple):
    blocks: Source[Block]

    def answer(self, requests: list[Request]) -> Answers:
        nothing: Answers = [_no_segments(request) for request in requests]

        def extended(earlier: Answers, block: Block) -> Answers:
            pairs = zip(earlier, requests, strict=True)
            return [_extended(answer, request, block) for answer, request in pairs]

        # Taking batches in turn is less work, and lays their rows out exactly.
        if self.blocks.is_stream:
            return functools.reduce(extended, self.blocks, nothing)
        return self.blocks.reduce(lambda block, _: extended(nothing, block), _merged)


def _no_segments(request: Request) -> Segments:
    return no_segments(request.kept if isinstance(request, Survey | Summarise) else 0)


def _merged(earlier: Answers, later: Answers) -> Answers:
    merged: Answers = []
    for first, second in zip(earlier, later, strict=True):
        if isinstance(first, Failure):
            merged.append(first)
        elif isinstance(second, Failure):
            merged.append(second)
        else:
            merged.append(first.merge(second))
    return merged


def _extended(earlier: Segments | Failure, request: Request, block: Block) -> Segments | Failure:
    if isinstance(earlier, Failure):
        return earlier
    try:
        observed = block(request.columns)
    except (InputError, TypeError) as error:
        return error
    own_keys = observed.cells.keys if isinstance(request, CrossProducts) else observed.keys
    rows, keys = joined(earlier.keys, own_keys)
    summaries = earlier.summaries
    if isinstance(request, Survey | Summarise):
        values = observed.raw if isinstance(request, Survey) else _of(request.quantity, observed)
        if len(keys) > 1 and np.array_equal(rows, np.arange(len(keys))):
            summaries = summaries.extended_in_order(values, observed.segments.sorting())
        else:
            codes = observed.codes if len(keys) == 1 else rows[observed.codes]
            summaries = summaries.extended_by_code(values, codes, len(keys))
        if observed.units is not None:
            skipped = np.zeros(len(keys), np.int64)
            skipped[rows] = observed.units.skipped
            summaries = summaries.plus_missing(skipped)
    totals = added(earlier.totals, _totals(request, observed), rows, len(keys))
    return Segments(keys, summaries, totals)


def _totals(request: Request, observed: Observations) -> Totals:
    match request:
        case Survey():
            return _surveyed(request.columns, observed)
        case CrossProducts():
            return _cross_products(request, observed)
        case Histogram():
            return _binned(request, observed)
    return {}


def _surveyed(columns: Columns, observed: Observations) -> Totals:
    totals = {}
    if observed.units is not None:
        totals["rows"] = observed.units.rows
        totals["assigned"] = observed.units.assigned
    if not columns.is_derived:
        return totals

    def sums_and_counts(terms: Floats) -> Floats:
        codes = read_only(observed.codes)
        return ratios.totals(_plain(terms), _plain(observed.value), codes, len(observed.keys)).T

    totals["value"], totals["denominator"] = sums_and_counts(observed.value)
    if observed.denominator is not None:
        totals["denominator"], _ = sums_and_counts(observed.denominator)
    if columns.covariates:
        sums, counts = np.stack(list(map(sums_and_counts, observed.covariates)), axis=-1)
        totals["covariates"] = sums
        totals["covariate counts"] = counts
    return totals


def _cross_products(request: CrossProducts, observed: Observations) -> Totals:
    means = request.means[segments_of_cells(request.quantity.keys, observed.cells.keys)]
    products = covariates.cross_products(
        _plain(_of(request.quantity, observed)),
        _covariates(observed, request.centres),
        means,
        request.floor,
        request.ceiling,
    )
    return {"products": products}


def _binned(request: Histogram, observed: Observations) -> Totals:
    scales = _for_block(request.scales, request.quantity.keys, observed)
    values = _plain(_of(request.quantity, observed))
    sums = histogram.fill_bins(values, read_only(observed.codes), scales)
    return {"count": sums[..., 0], "first": sums[..., 1], "second": sums[..., 2]}


def _of(quantity: Quantity, observed: Observations) -> Floats:
    """The quantity for each observation, or NaN for one that has no value."""
    values = observed.value
    if quantity == "value":
        return values
    if quantity == "denominator":
        assert observed.denominator is not None
        return np.where(np.isnan(values), np.nan, observed.denominator)
    if quantity.form is not None:
        assert observed.denominator is not None
        form = _for_block(quantity.form, quantity.keys, observed)
        denominators = _plain(observed.denominator)
        linearised = np.empty(len(values))
        ratios.linearise(_plain(values), denominators, read_only(observed.codes), form, linearised)
        values = linearised
    if quantity.adjustment is not None:
        cells, shifts, centres, slopes = quantity.adjustment
        own_shifts = shifts[rows_in(cells, observed.cells.keys)]
        adjusted = np.empty(len(values))
        own_covariates = _covariates(observed, centres)
        covariates.adjust(_plain(values), own_covariates, own_shifts, slopes, adjusted)
        values = adjusted
    return values


def _for_block(arrays: BySegment, keys: pa.Table, observed: Observations) -> BySegment:
    """Arrays that have an entry for each of `keys`, in the order of the block's own keys."""
    rows = rows_in(keys, observed.keys)
    return type(arrays)(*(array[rows] for array in arrays))


def _covariates(observed: Observations, centres: Floats) -> covariates.Covariates:
    numbers = np.empty((0, len(observed)))
    if len(observed.covariates) == 1:  # This needs no copy.
        numbers = observed.covariates[0][None, :]
    elif observed.covariates:
        numbers = np.stack(observed.covariates)
    return covariates.Covariates(_plain(numbers), centres, read_only(observed.cells.codes))


def _plain(values: Array) -> Floats:
    """In the one type and layout that the kernels are compiled for."""
    return read_only(np.ascontiguousarray(values, np.float64))
