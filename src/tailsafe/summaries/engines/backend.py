"""Answer a pass's requests with a few queries, however many metrics ask."""

import functools
from collections.abc import Callable
from typing import Any

import narwhals as nw

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.data.arrays import require_no_infinity
from tailsafe.summaries.engines import totalling
from tailsafe.summaries.engines.seals import Seals
from tailsafe.summaries.engines.summarising import Summarising
from tailsafe.summaries.engines.table import UNIT, Query, Table
from tailsafe.summaries.observations import Columns, counted_rows
from tailsafe.summaries.passes import Failure
from tailsafe.summaries.requests import CrossProducts, Histogram, Request, Summarise, Survey
from tailsafe.summaries.segments import Segments
from tailsafe.summaries.units import shared_unit_error


class EngineBackend:
    """The arguments are those of `backend_for`."""

    def __init__(
        self,
        frame: Query,
        metrics: list[Columns],
        arm: str | None,
        check_rows: Callable[[Floats], None] | None,
    ) -> None:
        self._table = Table(frame, metrics)
        self._arm = arm
        self._check_rows = check_rows
        self._seals = Seals()
        self._shared_unit = functools.cache(self._unit_with_several)

    def answer(self, requests: list[Request]) -> list[Segments | Failure]:
        answers: dict[int, Segments | Failure] = {}
        batches: dict[tuple[type, tuple[str, ...]], dict[int, Request]] = {}
        for number, request in enumerate(requests):
            if fault := self._fault_in_columns(request.columns):
                answers[number] = fault
                continue
            kind = Summarise if isinstance(request, Survey) else type(request)
            batches.setdefault((kind, request.columns.by), {})[number] = request
        for (kind, _), batch in batches.items():
            answers |= zip(batch, self._answers(kind, list(batch.values())), strict=True)
        return [answers[number] for number in range(len(requests))]

    def _answers(self, kind: type, requests: list[Any]) -> list[Any]:
        if kind is CrossProducts:
            return totalling.cross_products(self._table, requests, self._seals)
        if kind is Histogram:
            return totalling.histograms(self._table, requests, self._seals)
        return Summarising(self._table, requests, self._seals).answers(self._fault_in_ranges)

    def _fault_in_columns(self, columns: Columns) -> Failure | None:
        """What keeps one metric out of the shared queries. What is wrong with them all is raised.

        A category that varies within a unit would split that unit for the other metrics too.
        """
        for name in columns.numbers:
            if name in self._table.failures:
                return self._table.failures[name]
        if columns.unit is None:
            return None
        if self._arm is not None and (shared := self._shared_unit(self._arm)):
            raise shared_unit_error(*shared, category=None)
        for category in columns.categories:
            if shared := self._shared_unit(category):
                return shared_unit_error(*shared, category=category)
        return None

    def _fault_in_ranges(self, columns: Columns, ranges: dict[str, Floats]) -> Failure | None:
        """Likewise, from the least and the greatest rows of the metric's columns."""
        for name in columns.numbers:
            try:
                require_no_infinity(ranges[name], f"column {name!r}", start=None)
            except InputError as error:
                return error
        if columns.weights is not None:
            counted_rows(ranges[columns.weights], f"column {columns.weights!r}")
        if self._check_rows is not None:
            self._check_rows(ranges[columns.value])
        return None

    def _unit_with_several(self, key: str) -> tuple[object, list[object]] | None:
        """A unit that has more than one label in this column, if there is one, and its labels."""
        [alias] = self._table.aliases([key])
        rows = self._table.rows.filter(~nw.col(UNIT).is_null())
        pairs = rows.group_by(UNIT, alias).agg(nw.len())
        shared = pairs.filter(nw.len().over(UNIT) > 1).sort(UNIT).head(2)
        found = self._table.collect(shared)
        return (found[UNIT][0].as_py(), found[alias].to_pylist()) if len(found) else None
