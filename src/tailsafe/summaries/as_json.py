"""Summaries in a state file, checked on the way in because the kernels trust what they get."""

import numpy as np

from tailsafe.base.checks import MOST_VALUES
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.order import Order, n_blocks
from tailsafe.kernels.summaries import from_parts, starts_of
from tailsafe.kernels.sums import Sums
from tailsafe.summaries.summary import Summaries


def summaries_to_json(summaries: Summaries) -> Document:
    """In the file, a row of `bulks` is a `Sums` and then the count of missing values."""
    arrays = summaries.arrays
    assert not arrays.order.first_rows.any(), "only a part of a column starts after row 0"
    return {
        "bulks": np.column_stack([*arrays.bulk, arrays.missing]).tolist(),
        "extremes": arrays.extremes.tolist(),
        "held": arrays.held.tolist(),
        "boolean": summaries.is_boolean,
        "order": {
            "rows": arrays.order.stop_rows.tolist(),
            "counts": arrays.order.counts.astype(np.int64).tolist(),
            "sums": arrays.order.sums.tolist(),
        },
    }


def summaries_from_json(content: Document, kept: int, rows: int) -> Summaries:
    table = np.array(content["bulks"], np.float64).reshape(rows, len(Sums._fields) + 1)
    held = np.array(content["held"], np.int64).reshape(rows)
    extremes = np.array(content["extremes"], np.float64).reshape(held.sum())
    *sums, missing = table.T
    bulk = Sums._make(sums)
    if not (_are_counts(missing) and _is_consistent(bulk, extremes, held, kept)):
        raise ValueError("its summary is inconsistent")
    order = _order_from_json(content["order"], rows)
    arrays = from_parts(bulk, missing.astype(np.int64), extremes, held, order)
    return Summaries(kept, arrays, is_boolean=content["boolean"] is True)


def _is_consistent(bulk: Sums, extremes: Floats, held: Ints, kept: int) -> bool:
    if not (np.isfinite(bulk).all() and np.isfinite(extremes).all() and _are_counts(bulk.n)):
        return False
    is_full = held == 2 * kept
    is_filling = (held >= 0) & (held < 2 * kept) & (bulk.n == 0)
    if not (np.all(is_full | is_filling) and np.all(bulk.scale > 0)):
        return False
    owners = np.repeat(np.arange(len(held)), held)
    is_new_row = owners[1:] != owners[:-1]
    return bool(np.all(is_new_row | (extremes[1:] >= extremes[:-1])))


def _order_from_json(content: Document, rows: int) -> Order:
    stop_rows = np.array(content["rows"], np.float64).reshape(rows)
    if not _are_counts(stop_rows):
        raise ValueError("its blocks of rows are inconsistent")
    starts = starts_of(np.array([n_blocks(int(stop)) for stop in stop_rows], np.int64))
    counts = np.array(content["counts"], np.float64).reshape(starts[-1])
    sums = np.array(content["sums"], np.float64).reshape(starts[-1])
    if not (_are_counts(counts) and np.isfinite(sums).all()):
        raise ValueError("its blocks of rows are inconsistent")
    return Order(counts, sums, starts, np.zeros(rows, np.int64), stop_rows.astype(np.int64))


def _are_counts(values: Array | float) -> bool:
    return bool(np.all((values >= 0) & (values <= MOST_VALUES) & (np.floor(values) == values)))
