"""From a frame and a formula to the rows of a regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats, Ints
from tailsafe.data import frames
from tailsafe.data.arrays import as_finite, as_vector, refuse_lazy
from tailsafe.models.formula import INTERCEPT, Formula, formula_errors, levels_of_columns
from tailsafe.models.table_regression import require_few_levels
from tailsafe.summaries.design import Rows

# The kinds of column that pandas infers.
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_TIMES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time")


@dataclass(frozen=True)
class Design:
    """How any frame's columns become features and offsets. `types` are the columns' in the fit."""

    spec: Any
    types: dict[str, Any]
    offset: str | None

    @property
    def terms(self) -> list[str]:
        return list(self.spec.column_names)

    @property
    def has_intercept(self) -> bool:
        return self.terms[0] == INTERCEPT

    def new_rows(self, frame: Any) -> tuple[Floats, Floats | float, Bools]:
        """The terms and offsets of the frame's complete rows, and which rows those are."""
        data = _as_pandas(frame, [*self.types, self.offset])
        is_complete = data.notna().all(axis=1).to_numpy()
        data = data[is_complete]
        levels = levels_of_columns(self.spec)
        for name, dtype in self.types.items():
            data[name] = _as_in_fit(data[name], dtype, levels.get(name))
        with formula_errors():
            matrix = np.asarray(self.spec.get_model_matrix(data, context={}), np.float64)
        _require_finite(matrix, self.terms)
        offsets = 0.0 if self.offset is None else _numbers(data[self.offset])
        return matrix, offsets, is_complete


@dataclass(frozen=True, kw_only=True)
class FormulaRows:
    """The rows in use, without the intercept's column, and their positions in the frame."""

    design: Design
    rows: Rows
    units: Ints | None
    positions: Ints
    missing: int


def formula_rows(
    frame: Any, formula: Formula, *, weights: str | None, offset: str | None, unit: str | None
) -> FormulaRows:
    checks.column_name(weights=weights, offset=offset, unit=unit)
    data = _as_pandas(frame, [*formula.columns, weights, offset, unit])
    has_weight = np.ones(len(data), bool)
    if weights is not None:
        has_weight = as_vector(data[weights], f"column {weights!r}") != 0
    is_present = data.notna()
    is_used = is_present.all(axis=1).to_numpy() & has_weight
    if not is_used.any():
        empty = list(data.columns[~is_present.any()])
        if empty and len(data):
            raise InputError(f"column {text.listed(empty)} has no values")
        raise InputError("no row has a value in each column, and a weight")
    if not is_used.all():
        data = data[is_used]
    units = None if unit is None else pandas.factorize(data[unit])[0]
    for name in formula.columns:
        data[name] = _typed(data[name], formula)

    with formula_errors():
        sides = formula.parsed.get_model_matrix(data, context={}, na_action="ignore")
    types = {name: data[name].dtype for name in formula.features}
    design = Design(sides.rhs.model_spec, types, offset)
    if sides.lhs.shape[1] != 1:
        names = text.listed(list(sides.lhs.columns))
        raise InputError(f"the target must be one column of numbers, got {names}")
    if not design.terms:
        raise InputError("the formula has no terms")
    matrix = np.asarray(sides.rhs, np.float64)
    target = np.asarray(sides.lhs, np.float64)
    _require_finite(matrix, design.terms)
    _require_finite(target, list(sides.lhs.columns))
    rows = Rows.of(
        matrix[:, 1:] if design.has_intercept else matrix,
        y=target[:, 0],
        weights=None if weights is None else _weights(data[weights]),
        offsets=None if offset is None else _numbers(data[offset]),
    )
    return FormulaRows(
        design=design,
        rows=rows,
        units=units,
        positions=np.flatnonzero(is_used),
        missing=int(np.count_nonzero(has_weight & ~is_used)),
    )


def _as_pandas(frame: Any, wanted: list[str | None]) -> Any:
    """A frame of our own, with the wanted columns."""
    names = list(dict.fromkeys(name for name in wanted if name is not None))
    refuse_lazy(frame, "frame")
    frames.require_columns(frame, names)
    if isinstance(frame, pandas.DataFrame):
        return frame[names].reset_index(drop=True)
    if not names:
        return pandas.DataFrame(index=range(len(frame)))
    return frames.to_arrow(frame, names).to_pandas()


def _typed(column: Any, formula: Formula) -> Any:
    """As a float, whose products cannot wrap around, a boolean, a time, or the levels it has."""
    name = column.name
    kind = pandas.api.types.infer_dtype(column)
    if kind == "boolean":
        return column.astype(bool)
    if kind in _NUMBERS:
        is_whole = name in formula.categories and (column == column // 1).all()
        return column.astype(np.int64 if is_whole else np.float64)
    if kind in _TIMES:
        if name in formula.bare:
            raise InputError(f"column {name!r} holds times; turn them into numbers or categories")
        return column
    categories = column.astype("category").cat.remove_unused_categories()
    levels = categories.cat.categories
    if name in formula.bare and name in formula.targets:
        raise InputError(
            f"the target must be one column of numbers; for a yes or no, write "
            f"I({name} == {levels.tolist()[-1]!r})"
        )
    if kind != "categorical":
        require_few_levels(name, levels)
    return categories


def _as_in_fit(column: Any, dtype: Any, levels: list[Any] | None) -> Any:
    """`levels` are those that `C` found, if it was given the column."""
    if isinstance(dtype, pandas.CategoricalDtype):
        _require_seen(column, column.isin(dtype.categories))
        return column.astype(object).astype(dtype)
    if dtype.kind not in "bif":
        return column
    numbers = _numbers(column)
    if levels is not None:
        _require_seen(column, np.isin(numbers, levels))
    converted = numbers.astype(dtype)
    if (converted != numbers).any():
        raise InputError(f"column {column.name!r} has values that it could not have in the fit")
    return converted


def _require_seen(column: Any, is_seen: Bools) -> None:
    unseen = column[~is_seen].unique().tolist()
    if unseen:
        raise InputError(
            f"column {column.name!r} has {text.listed(unseen)}, unseen in the fit; "
            "leave those rows out, or give them a category that it has seen"
        )


def _require_finite(matrix: Floats, names: list[str]) -> None:
    with np.errstate(all="ignore"):
        doubtful = np.flatnonzero(~np.isfinite(matrix.sum(axis=0)))
    for column in doubtful:
        if not np.isfinite(matrix[:, column]).all():
            raise InputError(f"{names[column]!r} is not finite in some rows")


def _numbers(column: Any) -> Floats:
    return as_finite(column, f"column {column.name!r}").astype(np.float64)


def _weights(column: Any) -> Floats:
    weights = _numbers(column)
    if weights.min() < 0:
        raise InputError(f"weights must be at least 0, and {column.name!r} has {weights.min():g}")
    return weights
