"""`regress`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tailsafe.base import checks, text
from tailsafe.base.blas import serial_blas
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats
from tailsafe.data import frames
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.tuned import FEWEST_DIFFERING
from tailsafe.models.coefficients import FEW_ROWS, Coefficients
from tailsafe.models.families import FamilyName, family_named
from tailsafe.models.fitting import refit_in_memory
from tailsafe.models.formula import INTERCEPT, Formula
from tailsafe.models.formula_rows import formula_rows
from tailsafe.models.grouping import off_median
from tailsafe.models.influence import Influence
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.regression import Regression
from tailsafe.models.residual_order import ResidualOrder
from tailsafe.models.results import LinearFit, collinearity_notes
from tailsafe.models.row_solver import ordinary_fit
from tailsafe.models.table_regression import require_more_rows
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import ROUGH_SAMPLE, Scales

_NOTABLE_SHARE = 0.1  # Of the target.
_ROUNDING = 1e-12  # Residuals this small, against the target, show nothing of the order.


def regress(
    frame: Any,
    formula: str,
    *,
    family: FamilyName = "normal",
    power: float = 1.5,
    weights: str | None = None,
    offset: str | None = None,
    unit: str | None = None,
    independent: bool | None = None,
    confidence_level: float = 0.95,
    outliers: int = 0,
) -> Regression:
    """Fit a formula, with an interval for each coefficient that allows for heavy tails.

    The fit is that of the estimators in `tailsafe.learn`, with no penalty. The intervals are
    `approximate`, and widen if neighbouring rows are alike. Rows with a missing value are skipped.

    Args:
        frame: A pandas, Polars or Arrow frame.
        formula: Such as `"spend ~ age * female + C(plan)"`, as formulaic reads it. A formula is
            Python code, so never take one from a source that you do not trust.
        family: `"normal"`; `"poisson"`, `"gamma"` or `"tweedie"`, with a log link; or `"logistic"`.
        power: Tweedie's: the variance is the mean to this power.
        weights: The column of the rows' weights, such as exposures.
        offset: The column that is added to each linear prediction, such as a log exposure.
        unit: The column of ids whose rows are not independent, such as one user's.
        independent: As for `mean`, judged from the residuals. With `unit` the order is ignored.
        confidence_level: For each interval alone.
        outliers: How many rows may be garbage, beyond the few that the fit withstands anyway.

    Returns:
        The coefficients, beside those of the ordinary fit.

    Raises:
        ValueError: If the formula cannot be used, a column is absent, a value is infinite or
            outside the family's range, or there are no more rows than terms.
        TypeError: If `frame` is not a frame in memory, or an option has the wrong type.

    Examples:
        >>> import numpy as np, pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> frame = pd.DataFrame({"age": rng.uniform(20, 70, 5000)})
        >>> frame["spend"] = 2 * frame.age * rng.lognormal(-0.5, 1, 5000)
        >>> regress(frame, "spend ~ age")["age"]
        1.880, 95% interval [1.647, 2.127] (approximate, one look, n = 5,000)
    """
    checks.error_rate(confidence_level)
    outliers = checks.whole("outliers", outliers, 0, checks.MOST_OUTLIERS)
    if independent is not None:
        independent = checks.flag("independent", independent)
    if unit is not None and independent is False:
        raise InputError("independent=False cannot be used with unit, whose order is ignored")
    chosen_family = family_named(family, power)
    data = formula_rows(frame, Formula.parse(formula), weights=weights, offset=offset, unit=unit)
    names = data.design.terms
    rows = data.rows
    require_more_rows(len(rows), n_terms=len(names))
    if rows.X.shape[1] == 0:  # The intercept is alone, and is then a column like any other.
        rows = replace(rows, X=np.ones((len(rows), 1)))
    model = LinearModel(has_intercept=rows.X.shape[1] < len(names), family=chosen_family)

    sample_step = len(rows) // ROUGH_SAMPLE + 1
    with serial_blas:
        fit = refit_in_memory(rows, model, None, outliers)
        coef = np.append(fit.intercept, fit.coef)
        centre = Scales.of(rows.X[::sample_step]).centre
        influence = Influence(fit.garbage.applied_to(rows, 0), model, coef, centre, data.units)
        ordinary = _ordinary(fit, rows, model, influence)
    rounding = _ROUNDING * np.median(np.abs(rows.y[::sample_step]))
    is_exact = model.family.is_linear and np.sqrt(influence.noise_variance) <= rounding
    order = ResidualOrder()
    if unit is None and not is_exact:
        order = ResidualOrder.of(influence.residuals, independent)
    is_readable = off_median(rows.y).sum() >= FEWEST_DIFFERING
    coefficients = Coefficients(
        model=model,
        coef=coef,
        ordinary=ordinary,
        unbounded=fit.runaway if is_readable else np.arange(len(coef)),
        influence=influence,
        order=order,
        confidence_level=confidence_level,
        n=len(rows),
        missing=data.missing,
    )
    terms = dict(zip(names, coefficients.estimates(np.eye(len(names))), strict=True))
    notes = [
        *fit.convergence_notes(names if model.has_intercept else [INTERCEPT, *names]),
        *collinearity_notes(influence.null_space, names),
        *_discount_notes(fit, rows),
        *_support_notes(terms),
        *order.notes(len(rows)),
    ]
    if not is_readable:
        message = f"Intervals are unbounded until {FEWEST_DIFFERING} targets differ from the rest."
        notes.append(Note("unbounded", message))
    return Regression(
        formula=formula,
        family=family,
        confidence_level=confidence_level,
        terms=terms,
        n=len(rows),
        missing=data.missing,
        units=None if unit is None else influence.n,
        discounted_rows=data.positions[fit.discounted.rows],
        discounted_weights=fit.discounted.weights,
        notes=tuple(notes),
        _design=data.design,
        _coefficients=coefficients,
        _no_rows=frames.like(frame, pa.table({"term": pa.array([], pa.string())}), keys=[]),
    )


def _ordinary(fit: LinearFit, rows: Rows, model: LinearModel, influence: Influence) -> Floats:
    """The intercept and slopes with no row discounted."""
    coef = np.append(fit.intercept, fit.coef)
    if len(fit.discounted.rows) == 0:
        return coef
    if model.family.is_linear and len(fit.garbage.rows) == 0:  # One Newton step is then exact.
        return influence.unclipped(np.eye(len(coef)))
    return ordinary_fit(rows, model, coef)


def _discount_notes(fit: LinearFit, rows: Rows) -> list[Note]:
    amounts: Floats = np.abs(rows.y) * rows.weights_or_ones()
    held = amounts[fit.discounted.rows].sum()
    if held <= _NOTABLE_SHARE * amounts.sum():
        return []
    message = (
        f"Discounted rows hold {held / amounts.sum():.0%} of the target. Look at them: if they are "
        "real and typical, the ordinary estimates may be nearer."
    )
    return [Note("discounted-share", message)]


def _support_notes(terms: dict[str, Estimate]) -> list[Note]:
    names = [name for name, found in terms.items() if FEW_ROWS in (n.code for n in found.notes)]
    if not names:
        return []
    return [Note(FEW_ROWS, f"A few rows or units carry {text.listed(names)}.")]
