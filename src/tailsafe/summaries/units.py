"""Turn several rows for each unit, such as a user, into one observation."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.data.labels import factorize
from tailsafe.summaries.block_backend import Block
from tailsafe.summaries.observations import Coded, Columns, Observations, RowBlock, UnitCounts
from tailsafe.summaries.passes import Failure
from tailsafe.summaries.sources import Local, Source

_BACKLOG = 2**20  # Rows that may always wait to be collapsed.


class _Tally(NamedTuple):
    """Rows of keys and a unit, with each metric's sums by name. A unit may be in several rows."""

    keys: pa.Table
    sums: dict[Columns, dict[str, Floats]]
    failures: dict[Columns, Failure]


def unit_blocks(tables: Source[pa.Table], metrics: list[Columns], arm: str | None) -> Source[Block]:
    """Blocks of whole units. The metrics have the same unit, which must stay in one `arm`."""
    if not isinstance(tables, Local):  # A cluster's blocks already hold whole units.
        return tables.map(lambda table: _UnitBlock(_tally(table, metrics), arm))
    tallies = tables.reduce(lambda table, _: [_tally(table, metrics)], _merged)
    units = _UnitBlock(tallies[0] if len(tallies) == 1 else _collapsed(tallies), arm)
    return Local(lambda: [(units, 0)])


def _tally(table: pa.Table, metrics: list[Columns]) -> _Tally:
    unit_name = str(metrics[0].unit)
    unit = table[unit_name]
    if unit.null_count or (pa.types.is_floating(unit.type) and np.isnan(unit.to_numpy()).any()):
        raise no_unit_error(unit_name)
    key_names = dict.fromkeys(str(name) for metric in metrics for name in metric.cells)
    codes, keys = factorize(table.select([*key_names, unit_name]))
    block = RowBlock(table)
    tally = _Tally(keys, {}, {})
    for metric in dict.fromkeys(map(_without_keys, metrics)):
        try:
            terms = _terms(block(metric))
        except (InputError, TypeError) as error:
            tally.failures[metric] = error
        else:
            tally.sums[metric] = _summed(terms, codes, len(keys))
    return tally


def _without_keys(metric: Columns) -> Columns:
    return dataclasses.replace(metric, by=(), categories=(), unit=None, per="row")


def _terms(rows: Observations) -> dict[str, Array]:
    is_missing = np.isnan(rows.value)
    terms = {
        "value": np.where(is_missing, 0.0, rows.value),
        "present": ~is_missing,
        "missing": is_missing,
    }
    if rows.denominator is not None:
        terms["denominator"] = np.where(is_missing, 0.0, rows.denominator)
    for j, covariate in enumerate(rows.covariates):
        terms[f"covariate {j}"] = np.nan_to_num(covariate)
        terms[f"covariate count {j}"] = ~np.isnan(covariate)
    return terms


def _summed(terms: dict[str, Array], codes: Array, count: int) -> dict[str, Floats]:
    codes = codes.astype(np.intp)  # Once, and not in each call below.
    return {
        name: np.bincount(codes, column, count).astype(float, copy=False)
        for name, column in terms.items()
    }


def _collapsed(tallies: list[_Tally]) -> _Tally:
    """One tally in which each row of keys stands once."""
    all_keys = pa.concat_tables([tally.keys for tally in tallies], promote_options="permissive")
    codes, keys = factorize(all_keys)
    failures = {metric: error for tally in tallies for metric, error in tally.failures.items()}
    sums = {}
    for metric, first_sums in tallies[0].sums.items():
        if metric not in failures:
            parts = [tally.sums[metric] for tally in tallies]
            terms = {name: np.concatenate([part[name] for part in parts]) for name in first_sums}
            sums[metric] = _summed(terms, codes, len(keys))
    return _Tally(keys, sums, failures)


def _merged(earlier: list[_Tally], later: list[_Tally]) -> list[_Tally]:
    """Collapsing only when the backlog has doubled keeps the time linear."""
    tallies = earlier + later
    n_rows = sum(len(tally.keys) for tally in tallies)
    if n_rows > 2 * len(tallies[0].keys) + _BACKLOG:
        return [_collapsed(tallies)]
    return tallies


class _UnitBlock:
    """Each unit's total value and, for a ratio, its total denominator or its count of rows."""

    def __init__(self, tally: _Tally, arm: str | None) -> None:
        self._tally = tally
        self._rows = RowBlock(tally.keys)
        self._unit = tally.keys.column_names[-1]
        self._observed: dict[Columns, Observations] = {}
        self._units: dict[tuple[str, ...], RowBlock] = {}
        if arm is not None:
            self._require_one_for_each_unit(arm, is_arm=True)

    def __call__(self, columns: Columns) -> Observations:
        if columns not in self._observed:
            self._observed[columns] = self._observations(columns)
        return self._observed[columns]

    def _units_by(self, cells: tuple[str, ...]) -> tuple[Array | None, RowBlock]:
        """The unit of each row of the tally, unless they are the same, and the units' keys."""
        if len(cells) + 1 == self._tally.keys.num_columns:
            return None, self._rows
        units = self._rows.coded((*cells, self._unit))
        return units.codes, self._units.setdefault(cells, RowBlock(units.keys))

    def _observations(self, columns: Columns) -> Observations:
        metric = _without_keys(columns)
        if metric in self._tally.failures:
            raise self._tally.failures[metric]
        for category in columns.categories:
            self._require_one_for_each_unit(category, is_arm=False)
        sums = self._tally.sums[metric]
        unit_codes, units = self._units_by(columns.cells)
        if unit_codes is not None:
            sums = _summed(sums, unit_codes, len(units.table))
        return _as_observations(sums, units.coded(columns.by), units.coded(columns.cells), columns)

    def _require_one_for_each_unit(self, name: str, *, is_arm: bool) -> None:
        _, pairs = self._units_by((name,))
        units = pairs.coded((self._unit,))
        if len(units.keys) == len(pairs.table):
            return
        shared = pairs.table.filter(units.codes == np.bincount(units.codes).argmax())
        labels = shared[str(name)].to_pylist()
        raise shared_unit_error(shared[self._unit][0].as_py(), labels, None if is_arm else name)


def _as_observations(
    sums: dict[str, Floats], segments: Coded, cells: Coded, columns: Columns
) -> Observations:
    # A unit with no values adds nothing to a ratio, and has a total of 0.
    chosen: Array | slice = sums["present"] > 0 if columns.is_ratio else slice(None)
    with np.errstate(invalid="ignore"):
        covariates = tuple(
            (sums[f"covariate {j}"] / sums[f"covariate count {j}"])[chosen]
            for j in range(len(columns.covariates))
        )
    totals = sums["value"][chosen]
    if not np.isfinite(totals).all():
        raise InputError(
            f"a unit's total of column {columns.value!r} is too large for a float; rescale it"
        )
    denominator = None
    if columns.is_ratio:
        denominator = sums.get("denominator", sums["present"])[chosen]
    count = len(segments.keys)
    return Observations(
        segments=Coded(segments.codes[chosen], segments.keys),
        cells=Coded(cells.codes[chosen], cells.keys),
        raw=totals,
        value=totals,
        denominator=denominator,
        covariates=covariates,
        units=UnitCounts(
            rows=np.bincount(segments.codes, sums["present"], count).astype(float),
            skipped=np.bincount(segments.codes, sums["missing"], count).astype(float),
            assigned=np.bincount(segments.codes, minlength=count).astype(float),
        ),
    )


def no_unit_error(unit: str) -> InputError:
    return InputError(
        f"column {unit!r} has rows with no unit; leave them out, or give each an id of its own"
    )


def shared_unit_error(unit: object, labels: list[object], category: str | None) -> InputError:
    """For a unit that is in several arms, or has several levels of a category."""
    first, second = labels[:2]
    if category is None:
        return InputError(
            f"unit {unit!r} is in two arms, {first!r} and {second!r}; a unit must be what was "
            "assigned to an arm"
        )
    return InputError(
        f"unit {unit!r} has both {first!r} and {second!r} as covariate {category!r}; give all its "
        "rows the level that it had before the test"
    )
