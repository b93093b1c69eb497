"""Regression through a solver that takes the rows themselves, as wide or sparse data need."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels import dealing
from tailsafe.kernels.discount import size_limit
from tailsafe.medians.rules import choose
from tailsafe.models import discount
from tailsafe.models.grouping import (
    Discounted,
    Grouping,
    LinearFit,
    median_shares,
    prediction_coordinates,
)
from tailsafe.summaries.design import Rows, in_memory, survey

_ROUNDS = 2  # Each is a full solve, and the second is skipped if the weights have settled.


@dataclass(frozen=True)
class RowModel:
    """`solve(X, y, weights, share)` fits rows that carry that share of the data's weight.

    `norm` compares group fits: by each group's predictions (Algorithm 4), by the whole sample's, or
    by the coefficients alone (Theorem 24).
    """

    solve: Callable[[Any, Floats, Floats | None, float], tuple[Floats, float]]
    has_intercept: bool
    unknowns: float
    ridge: float = 0.0
    norm: Literal["group", "whole-sample", "coefficients"] = "group"


def fit_rows(rows: Rows, model: RowModel, grouping: Grouping) -> LinearFit:
    weights = rows.weights if len(rows.weights) else np.ones(len(rows))
    used = np.flatnonzero(weights)
    n_differing = discount.count_off_median(rows.y[used])
    if grouping.method == "refit":
        budget = discount.discount_budget(rows.X.shape[1] + 1 + discount.SURPRISE, n_differing)
        return _refit(rows, weights, model, budget, grouping.outliers)
    k = grouping.count(len(used), model.unknowns, n_differing, strict=True)
    coefs, intercepts, shares = _fit_groups(rows, weights, model, k, grouping)
    return LinearFit(shares @ coefs, float(shares @ intercepts), k)


def _fit_groups(
    rows: Rows, weights: Floats, model: RowModel, k: int, grouping: Grouping
) -> tuple[Floats, Floats, Floats]:
    """Each group's coefficients and intercept, and its share in the answer."""
    used = np.flatnonzero(weights)
    groups = [used[hand] for hand in dealing.members(0, len(used), k, grouping.seed)]
    fits = [
        _solve(rows, weights, model, group, weights[group].sum() / weights.sum())
        for group in groups
    ]
    coefs, intercepts = map(np.array, zip(*fits, strict=True))
    distances = cdist(coefs, coefs)
    if model.norm == "coefficients" and grouping.method == "geometric-median":
        return coefs, intercepts, median_shares(coefs)
    if model.norm != "coefficients":
        predictions = (rows.X @ coefs.T + intercepts).T
        if grouping.method == "geometric-median":
            return coefs, intercepts, median_shares(prediction_coordinates(predictions[:, used]))
        distances = model.ridge / weights.sum() * distances**2
        for j, group in enumerate(groups):
            judges = group if model.norm == "group" else used
            gaps = predictions[:, judges] - predictions[j, judges]
            distances[:, j] += np.average(gaps**2, axis=1, weights=weights[judges])
    return coefs, intercepts, np.eye(k)[choose([distances])[0]]


def _solve(
    rows: Rows, weights: Floats, model: RowModel, chosen: Ints, share: float
) -> tuple[Floats, float]:
    part = rows if len(chosen) == len(rows) else rows[chosen]
    return model.solve(part.X, part.y, None if (weights == 1).all() else weights[chosen], share)


def _refit(rows: Rows, weights: Floats, model: RowModel, budget: float, outliers: int) -> LinearFit:
    """Groups of wide data fit too poorly to be a pilot, so this starts from the target's median."""
    n, leverage = np.count_nonzero(weights), discount.excess_norms(_squared_norms(rows))
    scale = np.sqrt(weights) * leverage
    centre = np.median(rows.y[weights > 0])
    rounding = 1e-7 * math.sqrt(n) * float(np.median(np.abs(rows.y - centre) * np.sqrt(weights)))
    residuals = rows.y - centre
    roots = np.full(len(rows), np.nan)
    for remaining in range(_ROUNDS, -1, -1):
        sizes = np.abs(residuals) * scale
        limit, garbage = size_limit(np.sort(sizes), rounding, int(n), budget, outliers)
        _excuse_rare_columns(rows.X, residuals, scale, sizes, min(limit, garbage))
        proposed = discount.root_weights(sizes, limit, garbage)
        # With any weight at all, a far-out row could bend the first fit and then look innocent.
        proposed[(proposed < discount.NEGLIGIBLE) | ((leverage > 1) & (remaining == _ROUNDS))] = 0.0
        if remaining == 0 or np.abs(proposed - roots).max() <= 0.1:
            break
        roots = proposed
        refit_weights = weights * roots**2
        coef, intercept = _solve(rows, refit_weights, model, np.flatnonzero(refit_weights), 1.0)
        residuals = rows.y - rows.X @ coef - intercept
    if model.has_intercept and roots.min() < 1:
        mild = discount.root_weights(sizes, limit * math.sqrt(budget), garbage)
        intercept += float(np.average(residuals, weights=weights * mild**2))
    return LinearFit(coef, intercept, 1, Discounted.of(np.arange(len(rows)), roots))


def _excuse_rare_columns(
    X: Any, residuals: Floats, scale: Floats, sizes: Floats, limit: float
) -> None:
    """Shrink the sizes of rows that agree on the effect of a column that few other rows have."""
    large = np.flatnonzero(sizes >= limit)
    shared = np.ravel((X[large] != 0).sum(axis=0))
    if len(large) < 2 or (shared == len(large)).all():
        return
    rare = np.flatnonzero((shared >= 2) & (2 * shared > np.ravel((X != 0).sum(axis=0))))
    for column in sparse.csr_array(X[:, rare].T, dtype=float):
        members, values = column.nonzero()[-1], column.data[column.data != 0]
        effect = np.quantile(residuals[members] / values, 0.5, method="lower")
        left = np.abs(residuals[members] - effect * values) * scale[members]
        if np.count_nonzero(left < limit) >= 2:
            sizes[members] = np.minimum(sizes[members], left)


@np.errstate(over="ignore")
def _squared_norms(rows: Rows) -> Floats:
    """In each column's own units, so that a large column cannot hide a wild cell in a small one."""
    if sparse.issparse(rows.X):
        X = sparse.csr_array(rows.X, dtype=float, copy=True)
        X.eliminate_zeros()
        logs, counts = (
            np.bincount(X.indices, w, X.shape[1]) for w in (np.log(np.abs(X.data)), None)
        )
        X.data = (X.data / np.exp(logs / np.maximum(counts, 1))[X.indices]) ** 2
        return np.asarray(X.sum(axis=1))
    found = survey(in_memory(rows))
    centre, shrink = found.centre[:-1], found.shrink()[:-1]
    return np.concatenate([np.square(chunk.X - centre) @ shrink**2 for _, chunk in rows.chunks(1)])
