"""A rough covariance from a majority of the groups, which steers and guards the refit."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.medians.rules import majority_radii
from tailsafe.medians.selection import select
from tailsafe.models import discount
from tailsafe.models.covariance_groups import GroupMoments

_MOST_WHITENED = 40  # Past this many columns, whitening every row would triple the time.
_LARGEST_ENTRY = 1e150  # Its square does not overflow.
_ZERO_RADIUS = 1e-9  # Groups that agree this closely differ by rounding.
_ZERO_EIGENVALUE = 1e-10  # Times the largest.


class Pilot(NamedTuple):
    """The majority of groups around the selected one, on the columns that most groups see vary.

    Attributes:
        mean: The majority's mean.
        whitener: Takes the majority's covariance to the identity. None for many columns.
        inverse_spreads: One over each column's standard deviation, or 0 for a rare column.
        standardised: Each group's covariance, in those units.
        selected: The selected group's covariance, in the data's units.
        radius: The standardised distance from it that holds the majority.
    """

    mean: Floats
    whitener: Floats | None
    inverse_spreads: Floats
    standardised: Floats
    selected: Floats
    radius: float

    def squared_distances(self, rows: Floats) -> Floats:
        """Mahalanobis distances of rows `[1, X]`, or standardised ones if there is no whitener."""
        if self.whitener is None:
            return np.asarray(np.square(rows[:, 1:] - self.mean) @ self.inverse_spreads**2)
        centre_and_whiten = np.vstack((-self.mean @ self.whitener, self.whitener))
        whitened = rows @ centre_and_whiten
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def guard(self, covariance: Floats) -> Floats:
        """The covariance, moved toward the selected one until most groups are near it."""
        # The selected group says nothing of the rare columns, so moving toward it would erase them.
        has_rare_columns = (self.inverse_spreads[covariance.diagonal() > 0] == 0).any()
        if has_rare_columns or self.radius < _ZERO_RADIUS:
            return covariance
        return discount.guarded(covariance, self.selected, self.radius, self._radius_around)

    @np.errstate(over="ignore")
    def _radius_around(self, covariance: Floats) -> float:
        gaps = self.standardised - _standardise(covariance, self.inverse_spreads)
        distances = np.linalg.norm(gaps, axis=(1, 2))
        return float(majority_radii(distances[None])[0])


def find_pilot(groups: GroupMoments) -> Pilot | None:
    """None if most groups overflowed, or see no column vary."""
    if not groups.are_mostly_usable:
        return None
    covariances = groups.covariances[groups.usable]
    middle = len(covariances) // 2
    variances = np.sort(np.diagonal(covariances, axis1=1, axis2=2), axis=0)[middle]
    varies = variances > 0
    if not varies.any():
        return None
    inverse_spreads = np.zeros(len(variances))
    inverse_spreads[varies] = 1 / np.sqrt(variances[varies])
    standardised = _standardise(covariances, inverse_spreads).clip(-_LARGEST_ENTRY, _LARGEST_ENTRY)
    # The Frobenius norm steers as well as the spectral one, without an eigenproblem for each pair.
    choice = select(standardised, metric="frobenius")
    distances = np.linalg.norm(standardised - choice.value, axis=(1, 2))
    majority = np.argsort(distances)[: middle + 1]
    whitener = None
    if len(variances) <= _MOST_WHITENED:
        whitener = _whitener(standardised[majority].mean(axis=0)) * inverse_spreads[:, None]
    return Pilot(
        mean=groups.means[groups.usable][majority].mean(axis=0),
        whitener=whitener,
        inverse_spreads=inverse_spreads,
        standardised=standardised,
        selected=covariances[choice.index],
        radius=choice.radius,
    )


@np.errstate(over="ignore")
def _standardise(covariances: Floats, inverse_spreads: Floats) -> Floats:
    return covariances * inverse_spreads * inverse_spreads[:, None]


def _whitener(covariance: Floats) -> Floats:
    eigenvalues, axes = np.linalg.eigh(covariance)
    spanned = eigenvalues > _ZERO_EIGENVALUE * eigenvalues[-1]
    return np.asarray(axes[:, spanned] / np.sqrt(eigenvalues[spanned]))
