"""The default regression for a solver that takes the rows themselves.

Groups of wide data fit too poorly to be a pilot, so it starts from the target's median.
"""

import math

import numpy as np
from scipy import sparse

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.discount import size_limit
from tailsafe.models import discount
from tailsafe.models.discount import RootWeights
from tailsafe.models.grouping import count_off_median
from tailsafe.models.results import Discounted, LinearFit
from tailsafe.models.row_model import RowModel
from tailsafe.summaries.design import Matrix, Rows, in_memory
from tailsafe.summaries.design_survey import take_survey

_SETTLED = 0.1  # If no root weight would change by more, the second solve is skipped.
_FEWEST_AGREEING = 2  # Rows that must agree on the effect of a rare column.


def refit_rows(rows: Rows, model: RowModel, outliers: int) -> LinearFit:
    """Discount the rows that would carry the fit, in at most two solves."""
    weights = rows.weights_or_ones()
    used_targets = rows.y[weights > 0]
    n = len(used_targets)
    wanted_budget = rows.X.shape[1] + 1 + discount.SURPRISE
    budget = discount.discount_budget(wanted_budget, count_off_median(used_targets))
    leverage = discount.excess_norms(_squared_norms(rows))
    scales = np.sqrt(weights) * leverage
    centred = rows.y - np.median(used_targets)
    spread = float(np.median(np.abs(centred) * np.sqrt(weights)))
    rounding = discount.ROUNDING * math.sqrt(n) * spread

    def weigh(residuals: Floats) -> RootWeights:
        sizes = np.abs(residuals) * scales
        limit, garbage = size_limit(np.sort(sizes), rounding, n, budget, outliers)
        _excuse_rare_columns(sizes, rows.X, residuals, scales, limit=min(limit, garbage))
        for_slopes = discount.root_weights(sizes, limit, garbage)
        for_slopes[for_slopes < discount.NEGLIGIBLE] = 0.0
        for_intercept = discount.root_weights(sizes, limit * math.sqrt(budget), garbage)
        return RootWeights(slopes=for_slopes, intercept=for_intercept)

    def solve(roots: Floats) -> tuple[Floats, float]:
        lowered = weights * roots**2
        return model.solve(rows, lowered, np.flatnonzero(lowered), share=1.0)

    roots = weigh(centred).slopes
    # With any weight at all, a far-out row could bend the first fit and then look innocent.
    roots[leverage > 1] = 0.0
    coef, intercept = solve(roots)
    residuals = rows.y - rows.X @ coef - intercept
    proposed = weigh(residuals)
    if np.abs(proposed.slopes - roots).max() > _SETTLED:
        roots = proposed.slopes
        coef, intercept = solve(roots)
        residuals = rows.y - rows.X @ coef - intercept
        proposed = weigh(residuals)
    if model.has_intercept and roots.min() < 1:
        intercept += float(np.average(residuals, weights=weights * proposed.intercept**2))
    discounted = Discounted.of(np.arange(len(rows)), roots)
    return LinearFit(coef=coef, intercept=intercept, n_groups=1, discounted=discounted)


def _excuse_rare_columns(
    sizes: Floats, X: Matrix, residuals: Floats, scales: Floats, *, limit: float
) -> None:
    """Shrink, in place, the sizes of rows that agree on the effect of a column that few have."""
    large = np.flatnonzero(sizes >= limit)
    in_large = _nonzero_per_column(X[large])
    if len(large) < _FEWEST_AGREEING or (in_large == len(large)).all():
        return
    is_mostly_in_large = 2 * in_large > _nonzero_per_column(X)
    rare = np.flatnonzero((in_large >= _FEWEST_AGREEING) & is_mostly_in_large)
    for column in sparse.csr_array(X[:, rare].T, dtype=float):
        members = column.nonzero()[-1]
        values = column.data[column.data != 0]
        effect = np.quantile(residuals[members] / values, 0.5, method="lower")
        unexplained = np.abs(residuals[members] - effect * values) * scales[members]
        if np.count_nonzero(unexplained < limit) >= _FEWEST_AGREEING:
            sizes[members] = np.minimum(sizes[members], unexplained)


def _nonzero_per_column(X: Matrix) -> Ints:
    return np.ravel((X != 0).sum(axis=0))


@np.errstate(over="ignore")
def _squared_norms(rows: Rows) -> Floats:
    """In each column's own units, so that a large column cannot hide a wild cell in a small one."""
    if sparse.issparse(rows.X):
        return _sparse_squared_norms(rows.X)
    survey = take_survey(in_memory(rows))
    centre = survey.centre[:-1]
    precisions = survey.inverse_spreads()[:-1] ** 2
    chunks = rows.chunks(fewest_rows=1)
    return np.concatenate([np.square(chunk.X - centre) @ precisions for _, chunk in chunks])


def _sparse_squared_norms(X: Matrix) -> Floats:
    """A column's unit is the geometric mean of its nonzero cells."""
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.eliminate_zeros()
    log_sums = np.bincount(X.indices, weights=np.log(np.abs(X.data)), minlength=X.shape[1])
    counts = np.bincount(X.indices, minlength=X.shape[1])
    units = np.exp(log_sums / np.maximum(counts, 1))
    X.data = (X.data / units[X.indices]) ** 2
    return np.asarray(X.sum(axis=1))
