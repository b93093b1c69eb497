"""Kernel ridge regression on groups, which is Hsu and Sabato's Hilbert-space case (Theorem 21)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from tailsafe.base.types import Floats, Ints
from tailsafe.data.blocks import spans
from tailsafe.models.grouping import Grouping
from tailsafe.models.shares import prediction_coordinates, selection_shares, trimmed_median_shares
from tailsafe.summaries.design import Matrix

KernelFunction: TypeAlias = Callable[[Matrix, Matrix], Floats]

_GROUP_UNKNOWNS = 40  # So a group gets 120 rows: much fewer and the average of fits oversmooths.
_LARGEST_GROUP = 4096  # Rows; its kernel takes 134 MB.
_JUDGES = 1000  # Rows at which the geometric median compares the group fits.
_BLOCK_CELLS = 2**18  # Kernel values held at a time.


@dataclass(frozen=True, kw_only=True)
class KernelProblem:
    """Rows with positive weights, a column for each target, and the penalty `alpha`."""

    kernel: KernelFunction
    X: Matrix
    targets: Floats
    weights: Floats
    alpha: float


def evaluate(kernel: KernelFunction, X: Matrix, support: Matrix, duals: Floats) -> Floats:
    """The values at `X` of the function with these dual coefficients on the `support` rows."""
    cuts = spans(X.shape[0], len(duals), cells=_BLOCK_CELLS)
    return np.concatenate([kernel(X[span], support) @ duals for span in cuts])


def deal_groups(n: int, grouping: Grouping) -> list[Ints]:
    must_outvote = grouping.outliers > 0 and not grouping.is_refit
    strict = grouping.method == "select" or must_outvote
    if grouping.n_groups is None:
        usual = grouping.count(n, unknowns=_GROUP_UNKNOWNS, n_differing=n, strict=strict)
        n_groups = max(usual, math.ceil(n / _LARGEST_GROUP))
    else:
        n_groups = grouping.count(n, unknowns=1, n_differing=n, strict=strict)
    return grouping.deal(np.arange(n), n_groups)


def median_of_kernel_fits(problem: KernelProblem, groups: list[Ints], grouping: Grouping) -> Floats:
    """The dual coefficients of the selected group fit, or else of the fits' geometric median."""
    duals = np.empty(problem.targets.shape)
    for rows in groups:
        duals[rows] = _fit_group(problem, rows)
    if grouping.method == "select":
        shares = selection_shares(_squared_distances(problem, groups, duals))
    else:
        step = len(duals) // _JUDGES + 1
        values = _group_values(problem, groups, duals, at=problem.X[::step])
        shares = trimmed_median_shares(prediction_coordinates(values.reshape(len(groups), -1)))
    for rows, share in zip(groups, shares, strict=True):
        duals[rows] *= share
    return duals


def _fit_group(problem: KernelProblem, rows: Ints) -> Floats:
    weights = problem.weights[rows]
    share_of_weight = weights.sum() / problem.weights.sum()
    solver = KernelRidge(problem.alpha * share_of_weight, kernel="precomputed")
    solver.fit(problem.kernel(problem.X[rows], problem.X[rows]), problem.targets[rows], weights)
    return np.asarray(solver.dual_coef_)


def _group_values(problem: KernelProblem, groups: list[Ints], duals: Floats, at: Matrix) -> Floats:
    """The group fits' predictions, by group, row and target."""
    return np.array([evaluate(problem.kernel, at, problem.X[rows], duals[rows]) for rows in groups])


def _squared_distances(problem: KernelProblem, groups: list[Ints], duals: Floats) -> Floats:
    """Between each pair of group fits, in the whole sample's penalised norm."""
    values = _group_values(problem, groups, duals, at=problem.X)
    # By the reproducing property, the values at a group's rows give the inner products.
    inner = np.array([np.tensordot(values[:, rows], duals[rows]) for rows in groups])
    penalties = problem.alpha * (inner.diagonal() + inner.diagonal()[:, None] - inner - inner.T)
    gaps = np.array([((values - own) ** 2).sum(axis=2) @ problem.weights for own in values])
    return np.asarray(np.abs(gaps + penalties))
