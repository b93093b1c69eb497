"""The observations of `summaries.observations` and `summaries.units`, as expressions."""

from typing import NamedTuple

import narwhals as nw

from tailsafe.kernels.ratios import MOST_LEVERAGE, ROUNDING
from tailsafe.summaries.engines.adapters import SEAL
from tailsafe.summaries.engines.lookup import Lookup
from tailsafe.summaries.engines.table import UNIT, Query, Table, ones, summed
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.requests import Quantity

NO_UNIT = "no_unit"


class Observed(NamedTuple):
    """One metric. A unit has counts of its rows that are `present`, and that are `skipped`."""

    raw: nw.Expr
    value: nw.Expr
    denominator: nw.Expr | None
    covariates: list[nw.Expr]
    present: nw.Expr | None = None
    skipped: nw.Expr | None = None


def observe(table: Table, metrics: list[Columns]) -> tuple[Query, list[Observed]]:
    """A row for each observation, with its seal and the range of each column of numbers."""
    inputs = table.numbers.values()
    rows = table.rows
    of_rows = [_of_rows(table, metric) for metric in metrics]
    if table.unit is None:
        ranges = {end + alias: nw.col(alias) for alias in inputs for end in ("least_", "most_")}
        return rows.with_columns(**ranges), of_rows

    terms = {SEAL: nw.col(SEAL), NO_UNIT: ones(nw.col(UNIT).is_null())}
    for number, observed in enumerate(of_rows):
        terms |= _unit_terms(observed, f"u{number}_")
    keys = table.aliases(list(dict.fromkeys(name for metric in metrics for name in metric.cells)))
    if not metrics[0].by:
        keys = list(dict.fromkeys([*table.aliases(()), *keys]))
    least = [nw.col(alias).min().alias(f"least_{alias}") for alias in inputs]
    most = [nw.col(alias).max().alias(f"most_{alias}") for alias in inputs]
    units = summed(rows, [UNIT, *keys], terms, *least, *most)
    return units, [_of_units(metric, f"u{number}_") for number, metric in enumerate(metrics)]


def _of_rows(table: Table, metric: Columns) -> Observed:
    raw = value = table.number(metric.value)
    denominator = None if metric.denominator is None else table.number(metric.denominator)
    if metric.weights is not None:
        weights = table.number(metric.weights)
        value = value * weights
        denominator = weights if denominator is None else denominator * weights
    if denominator is not None:
        raw = where_known(raw, denominator)
        value = where_known(value, denominator)
    return Observed(raw, value, denominator, list(map(table.number, metric.covariates)))


def _unit_terms(rows: Observed, prefix: str) -> dict[str, nw.Expr]:
    """What to sum over each unit's rows."""
    terms = terms_to_total(rows)
    terms["present"] = ones(~rows.value.is_null())
    terms["skipped"] = ones(rows.value.is_null())
    return {prefix + name: term for name, term in terms.items()}


def terms_to_total(observed: Observed) -> dict[str, nw.Expr]:
    """The value, any denominator, and each covariate with a count of where it is known."""
    terms = {"value": observed.value}
    if observed.denominator is not None:
        terms["denominator"] = where_known(observed.denominator, observed.value)
    for j, covariate in enumerate(observed.covariates):
        terms[f"covariate{j}"] = covariate
        terms[f"count{j}"] = ones(~covariate.is_null())
    return terms


def _of_units(metric: Columns, prefix: str) -> Observed:
    def total(name: str) -> nw.Expr:
        return nw.col(prefix + name).cast(nw.Float64)

    def unless_zero(name: str) -> nw.Expr:
        return nw.when(total(name) != 0).then(total(name))

    value = total("value")
    denominator = None
    if metric.is_ratio:  # A unit with no values adds nothing to a ratio.
        value = where_known(value, unless_zero("present"))
        has_own = metric.denominator is not None or metric.weights is not None
        denominator = total("denominator" if has_own else "present")
    covariates = [
        total(f"covariate{j}") / unless_zero(f"count{j}") for j in range(len(metric.covariates))
    ]
    return Observed(value, value, denominator, covariates, total("present"), total("skipped"))


def where_known(term: nw.Expr, other: nw.Expr) -> nw.Expr:
    """The term, or null where the other is."""
    return nw.when(~other.is_null()).then(term)


def centred(observed: Observed, centres: list[nw.Expr]) -> list[nw.Expr]:
    pairs = zip(observed.covariates, centres, strict=True)
    return [(covariate - centre).fill_null(0.0) for covariate, centre in pairs]


def expression_of(quantity: Quantity, observed: Observed, lookup: Lookup) -> nw.Expr:
    """What `kernels.ratios.linearise` and `kernels.covariates.adjust` compute."""
    value = observed.value
    if quantity == "value":
        return value
    if quantity == "denominator":
        assert observed.denominator is not None
        return where_known(observed.denominator, value)
    if quantity.form is not None:
        assert observed.denominator is not None
        ratio, factor, offset, share = (lookup.of(quantity.keys, each) for each in quantity.form)
        residual = value - ratio * observed.denominator
        residual = nw.when(residual.abs() < ROUNDING * value.abs()).then(0.0).otherwise(residual)
        leverage = (observed.denominator * share).clip(0.0, MOST_LEVERAGE)
        value = offset + factor * residual / (1 - leverage)
    if quantity.adjustment is not None:
        cells, shifts, centres, slopes = quantity.adjustment
        explained = lookup.of(cells, shifts)
        own_centres = [lookup.of(cells, centre) for centre in centres]
        for slope, covariate in zip(slopes, centred(observed, own_centres), strict=True):
            explained = explained + lookup.of(cells, slope) * covariate
        value = value - explained
    return value
