"""Answer `Survey` and `Summarise`, for any number of metrics that have the same keys."""

from collections.abc import Callable
from dataclasses import replace

import narwhals as nw
import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import require_values
from tailsafe.summaries.engines.adapters import SEAL
from tailsafe.summaries.engines.extremes import COUNT, Fences, fences_query
from tailsafe.summaries.engines.lookup import Lookup
from tailsafe.summaries.engines.observed import (
    NO_UNIT,
    Observed,
    expression_of,
    observe,
    terms_to_total,
    where_known,
)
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
from tailsafe.summaries.observations import ONE_SEGMENT, Columns
from tailsafe.summaries.passes import Failure
from tailsafe.summaries.requests import Summarise, Survey
from tailsafe.summaries.segments import Segments, Totals
from tailsafe.summaries.units import no_unit_error


class Summarising:
    """The two scans of `extremes`, with the totals that a survey needs besides."""

    def __init__(self, table: Table, requests: list[Survey | Summarise], seals: Seals) -> None:
        self._table = table
        self._requests = requests
        self._seals = seals
        self._by = requests[0].columns.by
        self._kept = requests[0].kept
        self._rows, self._observed = observe(table, [request.columns for request in requests])

    def answers(
        self, fault_in: Callable[[Columns, dict[str, Floats]], Failure | None]
    ) -> list[Segments | Failure]:
        """`fault_in` sees each survey's columns, with their ranges, before the second scan."""
        first = self._first_scan()
        keys = self._table.keys_in(first, self._by)
        self._seals.check(keys, first)
        require_values(len(first), f"column {self._requests[0].columns.value!r}")
        if self._table.unit is not None and floats(first, NO_UNIT).any():
            raise no_unit_error(self._table.unit)
        answers: dict[int, Segments | Failure] = {}
        for number, request in enumerate(self._requests):
            fault = None
            if isinstance(request, Survey):
                fault = fault_in(request.columns, self._ranges(first, number))
            if fault is None:
                fault = _overflow(first, number, request)
            if fault is not None:
                answers[number] = fault
        sound = [number for number in range(len(self._requests)) if number not in answers]
        if sound:
            answers |= self._second_scan(first, keys if self._by else ONE_SEGMENT, sound)
        return [answers[number] for number in range(len(self._requests))]

    def _quantities(self, numbers: list[int], lookup: Lookup) -> dict[str, nw.Expr]:
        quantities = {}
        for number in numbers:
            request = self._requests[number]
            observed = self._observed[number]
            if isinstance(request, Survey):
                quantities[f"q{number}"] = observed.raw
            else:
                quantities[f"q{number}"] = expression_of(request.quantity, observed, lookup)
        return quantities

    def _ranged(self) -> list[str]:
        """The columns whose range a survey needs, and does not get as that of a quantity."""
        aliases = [
            self._table.numbers[name]
            for request in self._requests
            if isinstance(request, Survey) and not _is_plain(request.columns)
            for name in request.columns.numbers
        ]
        return list(dict.fromkeys(aliases))

    def _ranges(self, first: pa.Table, number: int) -> dict[str, Floats]:
        """The least and the greatest rows of each of a survey's columns."""
        columns = self._requests[number].columns
        ends = {columns.value: (f"q{number}_low", f"q{number}_high")}
        if not _is_plain(columns):
            aliases = {name: self._table.numbers[name] for name in columns.numbers}
            ends = {name: (f"least_{alias}", f"most_{alias}") for name, alias in aliases.items()}
        return {
            name: np.append(floats(first, low), floats(first, high))
            for name, (low, high) in ends.items()
        }

    def _first_scan(self) -> pa.Table:
        lookup = Lookup(self._table)
        quantities = self._quantities(list(range(len(self._requests))), lookup)
        terms = {SEAL: nw.col(SEAL)}
        if self._table.unit is not None:
            terms[NO_UNIT] = nw.col(NO_UNIT)
        ranges = []
        for alias in self._ranged():
            ranges += [nw.col(f"least_{alias}").min(), nw.col(f"most_{alias}").max()]
        keys = self._table.aliases(self._by)
        query = fences_query(lookup.joined(self._rows), keys, quantities, self._kept, terms, ranges)
        return self._table.collect(query)

    def _second_scan(
        self, first: pa.Table, keys: pa.Table, numbers: list[int]
    ) -> dict[int, Segments]:
        fences = {number: Fences.of(f"q{number}", first) for number in numbers}
        query = self._second_query(keys, fences)
        result = self._table.collect(query, MOST_SEGMENTS * 8 * self._kept * len(fences))
        segments = floats(result, "segment").astype(np.int64)
        self._seals.check(keys.take(segments), result)

        def total(name: str) -> Floats:
            return totals_by(segments, len(keys), result, name)

        answers = {}
        for number, own_fences in fences.items():
            request = self._requests[number]
            summaries = own_fences.summaries(result, segments, self._kept)
            sums = {name: total(f"t{number}_{name}") for name in self._terms(number)}
            skipped = sums.pop("skipped", total(COUNT) - summaries.n)
            summaries = summaries.plus_missing(skipped.astype(np.int64))
            is_raw = isinstance(request, Survey) and self._table.unit is None
            is_boolean = is_raw and self._table.schema[request.columns.value] == nw.Boolean
            totals = _as_totals(sums, len(request.columns.covariates))
            answers[number] = Segments(keys, replace(summaries, is_boolean=is_boolean), totals)
        return answers

    def _second_query(self, keys: pa.Table, fences: dict[int, Fences]) -> Query:
        lookup = Lookup(self._table)
        groups = {"segment": lookup.position(keys)}
        quantities = self._quantities(list(fences), lookup)
        distances = {}
        terms = {SEAL: nw.col(SEAL)}
        for number, own in fences.items():
            beyond, within, own_terms = own.terms(keys, lookup)
            groups[f"{own.name}_beyond"] = beyond
            distances[f"{own.name}_distance"] = within
            terms |= own_terms
            terms |= {f"t{number}_{name}": term for name, term in self._terms(number).items()}
        rows = lookup.joined(self._rows).with_columns(**quantities)
        return summed(
            rows.with_columns(**groups, **distances), groups, terms, nw.len().alias(COUNT)
        )

    def _terms(self, number: int) -> dict[str, nw.Expr]:
        request = self._requests[number]
        observed = self._observed[number]
        terms = {} if observed.skipped is None else {"skipped": observed.skipped}
        if isinstance(request, Survey):
            terms |= _surveyed(request.columns, observed)
        return terms


def _is_plain(columns: Columns) -> bool:
    return columns.unit is None and not columns.is_derived


def _overflow(first: pa.Table, number: int, request: Survey | Summarise) -> InputError | None:
    if np.isinf([floats(first, f"q{number}_{end}") for end in ("low", "high")]).any():
        return InputError(
            f"a total or ratio of column {request.columns.value!r} is too large for a float; "
            "rescale the column"
        )
    return None


def _surveyed(columns: Columns, observed: Observed) -> dict[str, nw.Expr]:
    terms = {}
    if observed.present is not None:
        terms = {"rows": observed.present, "assigned": nw.lit(1, nw.Int32)}
    if not columns.is_derived:
        return terms
    covariates = [where_known(covariate, observed.value) for covariate in observed.covariates]
    terms |= terms_to_total(observed._replace(covariates=covariates))
    terms.setdefault("denominator", ones(~observed.value.is_null()))
    return terms


def _as_totals(sums: Totals, n_covariates: int) -> Totals:
    if "covariate0" in sums:
        for name, prefix in ("covariates", "covariate"), ("covariate counts", "count"):
            sums[name] = np.column_stack([sums.pop(f"{prefix}{j}") for j in range(n_covariates)])
    return sums
