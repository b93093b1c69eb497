"""From a frame and a formula to the rows of a regression."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas
from formulaic.errors import DataMismatchWarning, FormulaicError

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats, Ints
from tailsafe.data import frames
from tailsafe.data.arrays import as_finite, as_vector, refuse_dask
from tailsafe.models.table_regression import require_few_levels
from tailsafe.summaries.design import Rows

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Design:
    """How any frame's columns become features and offsets."""

    spec: Any
    offset: str | None

    @property
    def terms(self) -> list[str]:
        return list(self.spec.column_names)

    @property
    def has_intercept(self) -> bool:
        return self.terms[0] == INTERCEPT

    def new_rows(self, frame: Any) -> tuple[Floats, Floats | float, Bools]:
        """The terms and offsets of the frame's complete rows, and which rows those are."""
        names = _names(self.spec.required_variables, self.offset)
        data = _as_pandas(frame, names)
        is_complete = data.notna().all(axis=1).to_numpy()
        data = data[is_complete]
        with _formula_errors():
            matrix = np.asarray(self.spec.get_model_matrix(data, context={}), np.float64)
        _require_finite(matrix, self.terms)
        return matrix, 0.0 if self.offset is None else _numbers(data, self.offset), is_complete


@dataclass(frozen=True, kw_only=True)
class FormulaRows:
    """The rows in use, without the intercept's column, and their positions in the frame."""

    design: Design
    rows: Rows
    units: Ints | None
    positions: Ints
    missing: int


def sides_of(formula: str) -> tuple[list[str], list[str]]:
    """The columns that a formula's target reads, and those that its terms do."""
    parsed = _parsed(formula)
    with _formula_errors():
        targets = _names(sorted(parsed.lhs.required_variables))
        features = _names(sorted(parsed.rhs.required_variables))
    if not targets:
        raise InputError(f"formula {formula!r} has no column for its target")
    return targets, features


def formula_rows(
    frame: Any, formula: str, *, weights: str | None, offset: str | None, unit: str | None
) -> FormulaRows:
    targets, features = sides_of(formula)
    data = _as_pandas(frame, _names(targets + features, weights, offset, unit))
    has_weight = np.ones(len(data), bool)
    if weights is not None:
        has_weight = as_vector(data[weights], f"column {weights!r}") != 0
    is_used = data.notna().all(axis=1).to_numpy() & has_weight
    if not is_used.any():
        raise InputError("frame has no row with a value in each column, and a weight")
    if not is_used.all():
        data = data[is_used]
    data = _with_seen_levels(data, targets + features)

    with _formula_errors():
        sides = _parsed(formula).get_model_matrix(
            data, context={}, output="pandas", na_action="ignore"
        )
    design = Design(sides.rhs.model_spec, offset)
    target_names = list(sides.lhs.model_spec.column_names)
    if len(target_names) != 1:
        raise InputError(f"the target must be one column of numbers: {text.listed(target_names)}")
    if not design.terms:
        raise InputError(f"formula {formula!r} has no terms")
    matrix = np.asarray(sides.rhs, np.float64)
    target = np.asarray(sides.lhs, np.float64)
    _require_finite(matrix, design.terms)
    _require_finite(target, target_names)
    rows = Rows.of(
        matrix[:, 1:] if design.has_intercept else matrix,
        y=target[:, 0],
        weights=None if weights is None else _weights(data, weights),
        offsets=None if offset is None else _numbers(data, offset),
    )
    return FormulaRows(
        design=design,
        rows=rows,
        units=None if unit is None else pandas.factorize(data[unit])[0],
        positions=np.flatnonzero(is_used),
        missing=int(np.count_nonzero(has_weight & ~is_used)),
    )


def _parsed(formula: str) -> Any:
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ x', got {type(formula).__name__}")
    with _formula_errors():
        parsed = formulaic.Formula(formula)
    if not hasattr(parsed, "lhs") or isinstance(parsed.rhs, tuple):
        raise InputError(f"formula must have the form 'target ~ terms', got {formula!r}")
    return parsed


@contextlib.contextmanager
def _formula_errors() -> Iterator[None]:
    """formulaic only warns of a level that it has not seen, and takes it for the baseline."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            yield
        except (FormulaicError, DataMismatchWarning, SyntaxError) as error:
            first_line = str(error).partition("\n")[0]
            raise InputError(f"the formula cannot be used: {first_line}") from error


def _names(variables: Any, *others: str | None) -> list[str]:
    names = [*map(str, variables), *(name for name in others if name is not None)]
    return list(dict.fromkeys(names))


def _as_pandas(frame: Any, names: list[str]) -> Any:
    refuse_dask(frame, "frame")
    frames.require_columns(frame, names)
    if isinstance(frame, pandas.DataFrame):
        return frame[names].reset_index(drop=True)
    if not names:
        return pandas.DataFrame(index=range(len(frame)))
    return frames.to_arrow(frame, names).to_pandas()


def _with_seen_levels(data: Any, names: list[str]) -> Any:
    """A level with no rows would make a column of zeros or, as the baseline, collinear ones."""
    categories = {}
    for name in names:
        column = data[name]
        if column.dtype.kind != "O":
            continue
        if column.dtype == object and column.infer_objects().dtype.kind != "O":
            categories[name] = column.infer_objects()
            continue
        categories[name] = column.astype("category").cat.remove_unused_categories()
        if not isinstance(column.dtype, pandas.CategoricalDtype):
            require_few_levels(name, categories[name].cat.categories)
    return data.assign(**categories)


def _require_finite(matrix: Floats, names: list[str]) -> None:
    with np.errstate(all="ignore"):
        doubtful = np.flatnonzero(~np.isfinite(matrix.sum(axis=0)))
    for column in doubtful:
        if not np.isfinite(matrix[:, column]).all():
            raise InputError(f"{names[column]!r} is not finite in some rows")


def _numbers(data: Any, name: str) -> Floats:
    return as_finite(data[name], f"column {name!r}").astype(np.float64)


def _weights(data: Any, name: str) -> Floats:
    weights = _numbers(data, name)
    if weights.min() < 0:
        raise InputError(f"weights must be at least 0, and column {name!r} has {weights.min():g}")
    return weights
