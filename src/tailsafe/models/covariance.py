"""A covariance matrix, by any of the methods."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.types import Floats
from tailsafe.medians.rules import majority_radii
from tailsafe.models import covariance_refit, discount
from tailsafe.models.covariance_groups import group_moments, median_of_groups
from tailsafe.models.grouping import Grouping, Method
from tailsafe.models.results import Discounted
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import count_differing, take_survey
from tailsafe.summaries.gram import group_grams
from tailsafe.summaries.sources import Source

# Selection in the spectral norm makes sense even for groups with fewer rows than columns.
_GROUP_UNKNOWNS = 3
_ENOUGH_DIFFERING = 500  # Rows enough for the largest pilot.
_THRESHOLD_RADII = 3


class CovarianceFit(NamedTuple):
    """The estimate, with the group matrices and the rows that were given less than full weight."""

    location: Floats
    covariance: Floats
    n: int
    groups: Floats
    discounted: Discounted

    def automatic_threshold(self, method: Method) -> float:
        """The size of an eigenvalue that may be noise alone."""
        groups_pooled = 1 if method == "select" else len(self.groups)
        return _THRESHOLD_RADII * self._spectral_radius() / math.sqrt(groups_pooled)

    def _spectral_radius(self) -> float:
        """The spectral distance from the estimate that holds a majority of the groups."""
        usable = np.isfinite(self.groups).all(axis=(1, 2))
        eigenvalues = np.linalg.eigvalsh(self.groups[usable] - self.covariance)
        distances = np.abs(eigenvalues).max(axis=1)
        return float(majority_radii(distances[None], absent=int((~usable).sum()))[0])


@serial_blas
def fit_covariance(source: Source[Rows], grouping: Grouping, *, centred: bool) -> CovarianceFit:
    """`centred` says that the mean is known to be 0."""
    source = source.positioned()
    survey = take_survey(source)
    width = survey.sample.shape[1]
    shift = np.zeros(width) if centred else survey.centre
    wanted_budget = covariance_refit.wanted_budget(width, grouping.outliers)
    per_discount = covariance_refit.TAIL_FACTOR * discount.DIFFERING_PER_DISCOUNT
    enough = max(per_discount * wanted_budget, _ENOUGH_DIFFERING)
    n_differing = count_differing(source, shift, math.ceil(enough))
    if grouping.is_refit:
        n_groups = covariance_refit.count_groups(grouping, survey.n, width, n_differing)
    else:
        n_groups = grouping.count(
            survey.n, unknowns=_GROUP_UNKNOWNS, n_differing=n_differing, strict=True
        )
    grams = group_grams(source, shift, n_groups=n_groups, seed=grouping.seed)
    groups = group_moments(grams, centred=centred)

    if grouping.is_refit:
        moments, discounted = covariance_refit.refit_covariance(
            source,
            shift,
            survey=survey,
            groups=groups,
            budget=covariance_refit.budget(width, grouping.outliers, n_differing),
            outliers=grouping.outliers,
            centred=centred,
        )
    else:
        moments = median_of_groups(groups, grouping.method)
        discounted = Discounted()
    return CovarianceFit(
        location=moments.mean + shift,
        covariance=moments.covariance,
        n=survey.n,
        groups=groups.covariances,
        discounted=discounted,
    )


def soft_threshold(covariance: Floats, threshold: float) -> Floats:
    """With `threshold` taken from every eigenvalue, down to 0 (Hsu and Sabato, Lemma 26)."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes * (variances - threshold).clip(0)) @ axes.T)
