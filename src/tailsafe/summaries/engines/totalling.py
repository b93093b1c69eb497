"""Answer `CrossProducts` and `Histogram`, each in one scan for any number of metrics."""

import sys

import narwhals as nw
import numpy as np
import pyarrow as pa

from tailsafe.kernels.histogram import BELOW, EVEN_BINS, N_BINS, ZEROS
from tailsafe.summaries.engines.adapters import SEAL
from tailsafe.summaries.engines.lookup import Lookup
from tailsafe.summaries.engines.observed import centred, expression_of, observe, where_known
from tailsafe.summaries.engines.seals import Seals
from tailsafe.summaries.engines.table import (
    MOST_SEGMENTS,
    Query,
    Table,
    floats,
    ones,
    summed,
    totals_by,
)
from tailsafe.summaries.requests import CrossProducts, Histogram
from tailsafe.summaries.segments import Segments, grouped, rows_in
from tailsafe.summaries.summary import Summaries

_LARGEST = sys.float_info.max


def cross_products(table: Table, requests: list[CrossProducts], seals: Seals) -> list[Segments]:
    rows, observations = observe(table, [request.columns for request in requests])
    lookup = Lookup(table)
    factors: dict[str, nw.Expr] = {}
    terms = {SEAL: nw.col(SEAL)}
    for number, (request, observed) in enumerate(zip(requests, observations, strict=True)):
        keys = request.quantity.keys
        value = expression_of(request.quantity, observed, lookup)
        mean = lookup.of(keys, request.means)
        floor = lookup.of(keys, max(request.floor, -_LARGEST))
        ceiling = lookup.of(keys, min(request.ceiling, _LARGEST))
        covariates = centred(observed, [lookup.of(keys, centre) for centre in request.centres])
        own = [ones(~value.is_null()), *covariates, value - mean, value.clip(floor, ceiling) - mean]
        names = [f"f{number}_{j}" for j in range(len(own))]
        factors |= {name: where_known(term, value) for name, term in zip(names, own, strict=True)}
        for j, k in np.ndindex(len(own) - 2, len(own)):
            terms[f"t{number}_{j}_{k}"] = nw.col(names[j]) * nw.col(names[k])
    cells = list(dict.fromkeys(name for request in requests for name in request.columns.cells))
    query = summed(lookup.joined(rows).with_columns(**factors), table.aliases(cells), terms)
    result = table.collect(query)
    seals.check(table.keys_in(result, requests[0].columns.by), result)
    return [_products(table, result, number, request) for number, request in enumerate(requests)]


def _products(table: Table, result: pa.Table, number: int, request: CrossProducts) -> Segments:
    codes, cells = grouped(table.keys_in(result, request.columns.cells))
    width = 1 + len(request.centres)
    products = np.empty((len(cells), width, width + 2))
    for j, k in np.ndindex(width, width + 2):
        products[:, j, k] = totals_by(codes, len(cells), result, f"t{number}_{j}_{k}")
    return Segments(cells, Summaries.none(0), {"products": products})


def histograms(table: Table, requests: list[Histogram], seals: Seals) -> list[Segments]:
    """Each row is repeated for each metric, as their bins cannot be grouped by together."""
    rows, observations = observe(table, [request.columns for request in requests])
    lookup = Lookup(table)
    values = {}
    binned = {}
    for number, (request, observed) in enumerate(zip(requests, observations, strict=True)):
        values[f"q{number}"] = expression_of(request.quantity, observed, lookup)
        binned[f"bin{number}"], binned[f"d{number}"] = _binned(
            nw.col(f"q{number}"), request, lookup
        )
    numbers = pa.table({"metric": pa.array(range(len(requests)), pa.int32())})
    metrics: Query = nw.from_native(table.engine.constant(numbers))
    rows = lookup.joined(rows).with_columns(**values).with_columns(**binned)
    rows = rows.join(metrics, how="cross")
    rows = rows.with_columns(bin=_own("bin", len(requests)), d=_own("d", len(requests)))
    d = nw.col("d")
    terms = {SEAL: nw.col(SEAL), "count": ones(~d.is_null()), "first": d, "second": d * d}
    by = requests[0].columns.by
    query = summed(rows, [*table.aliases(by), "metric", "bin"], terms)
    result = table.collect(query, MOST_SEGMENTS * N_BINS * len(requests))

    answers = []
    for number, request in enumerate(requests):
        own = result.filter(floats(result, "metric") == number)
        seals.check(table.keys_in(own, by), own)
        own = own.filter(floats(own, "count") > 0)
        codes, keys = grouped(table.keys_in(own, by))
        places = (rows_in(request.quantity.keys, keys)[codes], floats(own, "bin").astype(np.int64))
        totals = {}
        for name in ("count", "first", "second"):
            totals[name] = np.zeros((len(request.quantity.keys), N_BINS))
            totals[name][places] = floats(own, name)
        answers.append(Segments(request.quantity.keys, Summaries.none(0), totals))
    return answers


def _binned(value: nw.Expr, request: Histogram, lookup: Lookup) -> tuple[nw.Expr, nw.Expr]:
    """The bin and the `d` of `kernels.histogram.fill_bins`."""
    keys = request.quantity.keys
    centre, unit, start, width, pivot = (lookup.of(keys, numbers) for numbers in request.scales)
    reach = (1 + ((value - centre) / unit).abs()).log()
    position = nw.when(value < centre).then(0 - reach).otherwise(reach)
    steps = ((position - start) / width + 1).clip(0.0, EVEN_BINS + 1.0).floor().cast(nw.Int32)
    place = nw.when(value == 0).then(nw.lit(ZEROS, nw.Int32)).otherwise(BELOW + steps)
    return place, (value - pivot) / unit


def _own(prefix: str, n_metrics: int) -> nw.Expr:
    """The column of the row's own metric."""
    metric = nw.col("metric")
    return nw.coalesce(
        [nw.when(metric == i).then(nw.col(f"{prefix}{i}")) for i in range(n_metrics)]
    )
