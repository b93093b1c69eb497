"""Covariance: Hsu and Sabato's spectral-norm selection, and the reweighting that it steers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.medians.rules import majority_radii
from tailsafe.medians.selection import select
from tailsafe.models import discount
from tailsafe.models.grouping import Discounted, Grouping, median_shares
from tailsafe.summaries import design
from tailsafe.summaries.design import Rows, Survey
from tailsafe.summaries.sources import Source

_MOST_PILOT_GROUPS = 151
_MOST_WHITENED = 40  # Past this many columns, whitening every row would triple the time.


class CovarianceFit(NamedTuple):
    """The estimate, with the group matrices and the rows that were given less than full weight."""

    location: Floats
    covariance: Floats
    n: int
    groups: Floats
    discounted: Discounted

    def spectral_radius(self) -> float:
        """The spectral distance from the estimate that holds a majority of the groups."""
        usable = np.isfinite(self.groups).all(axis=(1, 2))
        distances = np.abs(np.linalg.eigvalsh(self.groups[usable] - self.covariance)).max(axis=1)
        return float(majority_radii(distances[None], absent=int((~usable).sum()))[0])


@serial_blas
def fit_covariance(source: Source[Rows], centred: bool, grouping: Grouping) -> CovarianceFit:
    """`centred` says that the mean is known to be 0."""
    source = source.positioned()
    survey = design.survey(source)
    shift = np.zeros(survey.sample.shape[1]) if centred else survey.centre
    wanted = math.log(2 * len(shift)) + discount.SURPRISE + grouping.outliers
    n_differing = design.count_differing(source, shift, math.ceil(max(8 * wanted, 500)))
    is_refit = grouping.method == "refit"
    # Selection in the spectral norm makes sense even for groups with fewer rows than columns.
    k = grouping.count(survey.n, len(shift) if is_refit else 3, n_differing, strict=not is_refit)
    safe = discount.SAFE_GROUPS + 2 * grouping.outliers
    if is_refit and grouping.n_groups is None and k < safe <= _MOST_PILOT_GROUPS:
        k = safe if 3 * safe <= min(survey.n / len(shift), n_differing) else k
    grams = design.group_grams(source, shift, k, grouping.seed)
    means, groups = _moments(grams, centred)
    usable = np.isfinite(groups).all(axis=(1, 2))
    has_majority = 2 * usable.sum() > k
    if is_refit:
        budget = discount.discount_budget(wanted, n_differing // 2)  # Squares have longer tails.
        pilot = _pilot(means[usable], groups[usable]) if has_majority and k >= safe else None
        size_of = _row_sizes(survey, grams[usable], pilot)
        mean, covariance, rows = _refit(source, shift, centred, grams, size_of, survey.n, budget)
        if pilot is not None and k >= discount.USUAL_GROUPS:
            covariance = pilot.guard(covariance)
        return CovarianceFit(mean + shift, covariance, survey.n, groups, rows)
    if not has_majority:
        raise InputError(design.TOO_LARGE)
    shares = _shares(groups[usable], grouping)
    covariance = np.tensordot(shares, groups[usable], 1)
    return CovarianceFit(shares @ means[usable] + shift, covariance, survey.n, groups, Discounted())


def _moments(grams: Floats, centred: bool) -> tuple[Floats, Floats]:
    """Means and covariances from Gram matrices of `[1, X]`."""
    with np.errstate(over="ignore", invalid="ignore"):
        second = grams[:, 1:, 1:] / grams[:, :1, :1]
        means = np.zeros(second.shape[:2]) if centred else grams[:, 0, 1:] / grams[:, :1, 0]
        return means, second - means[:, :, None] * means[:, None, :]


def _shares(groups: Floats, grouping: Grouping) -> Floats:
    if grouping.method == "geometric-median":
        return median_shares(groups.reshape(len(groups), -1))
    return np.asarray(np.eye(len(groups))[select(groups, metric="spectral").index])


class _Pilot(NamedTuple):
    """The majority of groups around the selected one, on the columns that most groups see vary."""

    mean: Floats
    whitener: Floats | None
    shrink: Floats
    standardised: Floats
    chosen: Floats
    radius: float

    def squared_distances(self, rows: Floats) -> Floats:
        """Mahalanobis distances of rows `[1, X]`, or standardised ones if there is no whitener."""
        if self.whitener is None:
            return np.asarray(np.square(rows[:, 1:] - self.mean) @ self.shrink**2)
        whitened = rows @ np.vstack((-self.mean @ self.whitener, self.whitener))
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def guard(self, covariance: Floats) -> Floats:
        def radius(matrix: Floats) -> float:
            with np.errstate(over="ignore"):
                gaps = self.standardised - matrix * self.shrink * self.shrink[:, None]
                return float(majority_radii(np.linalg.norm(gaps, axis=(1, 2))[None])[0])

        # The selected group says nothing of the rare columns, so moving toward it would erase them.
        if self.radius < 1e-9 or not self.shrink[covariance.diagonal() > 0].all():
            return covariance
        return discount.guarded(covariance, self.chosen, self.radius, radius)


def _pilot(means: Floats, groups: Floats) -> _Pilot | None:
    variances = np.sort(np.diagonal(groups, axis1=1, axis2=2), axis=0)[len(groups) // 2]
    if not (variances > 0).any():
        return None
    shrink = (variances > 0) / np.sqrt(np.where(variances > 0, variances, 1))
    with np.errstate(over="ignore"):
        standardised = (groups * shrink * shrink[:, None]).clip(-1e150, 1e150)
    # The Frobenius norm steers as well as the spectral one, without an eigenproblem for each pair.
    choice = select(standardised, metric="frobenius")
    distances = np.linalg.norm(standardised - choice.value, axis=(1, 2))
    near = np.argsort(distances)[: len(groups) // 2 + 1]
    whitener = None
    if len(shrink) <= _MOST_WHITENED:
        strengths, axes = np.linalg.eigh(standardised[near].mean(axis=0))
        spanned: Array = strengths > 1e-10 * strengths[-1]
        whitener = axes[:, spanned] / np.sqrt(strengths[spanned]) * shrink[:, None]
    mean = means[near].mean(axis=0)
    return _Pilot(mean, whitener, shrink, standardised, groups[choice.index], choice.radius)


def _row_sizes(survey: Survey, grams: Floats, pilot: _Pilot | None) -> Callable[[Floats], Floats]:
    """Squared distances under the pilot or, with none, in each column's own units."""
    shrink = survey.shrink() if pilot is None else pilot.shrink
    # A rare column has no variance to go by, so only a value far beyond its usual ones counts.
    rare = np.flatnonzero(shrink == 0)
    squares = np.diagonal(grams, axis1=1, axis2=2)[:, 1 + rare]
    usual = [np.quantile(c[c > 0], 0.5, method="lower") if c.any() else np.inf for c in squares.T]

    def size_of(rows: Floats) -> Floats:
        sizes = (
            np.square(rows[:, 1:]) @ shrink**2 if pilot is None else pilot.squared_distances(rows)
        )
        if len(rare):
            sizes += np.square(rows[:, 1 + rare]) @ (0.01 / np.array(usual))
        return np.asarray(sizes)

    return size_of


def _refit(
    source: Source[Rows],
    shift: Floats,
    centred: bool,
    grams: Floats,
    size_of: Callable[[Floats], Floats],
    n: int,
    budget: float,
) -> tuple[Floats, Floats, Discounted]:
    largest = design.largest_rows(source, shift, size_of, math.ceil(budget))
    limit, _ = size_limit(np.sort(largest.sizes), largest.rest, n, budget, 0)
    roots = discount.root_weights(largest.sizes, limit)
    rows = largest.rows[roots < 1]
    others = design.gram_without(source, shift, grams, rows, largest.positions[roots < 1])
    rows = rows * roots[roots < 1, None]
    with np.errstate(over="ignore", invalid="ignore"):
        [mean], [covariance] = _moments((others + rows.T @ rows)[None], centred)
    return mean, covariance, Discounted.of(largest.positions, roots)
