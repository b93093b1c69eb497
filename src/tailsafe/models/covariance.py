"""A covariance matrix, by any of the methods."""

import math
from typing import NamedTuple

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.types import Floats
from tailsafe.medians.rules import majority_radii
from tailsafe.models.covariance_groups import group_moments, median_of_groups, pooled_moments
from tailsafe.models.covariance_weights import discount_rows, survey_rows
from tailsafe.models.grouping import DIFFERING_PER_GROUP, USUAL_GROUPS, Grouping, Method
from tailsafe.summaries.design import Discounted, Rows
from tailsafe.summaries.design_survey import count_differing
from tailsafe.summaries.gram import group_grams
from tailsafe.summaries.sources import Source

# Selection in the spectral norm makes sense even for groups with fewer rows than columns.
_GROUP_UNKNOWNS = 3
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
def fit_covariance(
    source: Source[Rows], grouping: Grouping, *, width: int, centred: bool, needs_groups: bool
) -> CovarianceFit:
    """`centred` says that the mean is 0. The default makes groups only if it `needs_groups`."""
    source = source.positioned()
    survey = survey_rows(source, width)
    shift = np.zeros(width) if centred else survey.features.centre
    n_groups = 1
    if needs_groups or not grouping.is_refit:
        n_groups = grouping.count(
            survey.n,
            unknowns=_GROUP_UNKNOWNS,
            n_differing=count_differing(source, survey, DIFFERING_PER_GROUP * USUAL_GROUPS),
            strict=not grouping.is_refit,
        )
    discounted = Discounted()
    if grouping.is_refit:
        discounted = discount_rows(source, survey, grouping.outliers)
    grams = group_grams(source, shift, n_groups=n_groups, seed=grouping.seed, lighter=discounted)
    groups = group_moments(grams, centred=centred)
    if grouping.is_refit:
        moments = pooled_moments(grams, centred=centred)
    else:
        moments = median_of_groups(groups, grouping.method)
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
