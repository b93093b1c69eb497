"""Group fits from Gram matrices: Hsu and Sabato's Algorithm 4, and the fits' geometric median."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.medians.rules import choose
from tailsafe.models import least_squares
from tailsafe.models.grouping import DIFFERING_PER_GROUP, USUAL_GROUPS, Grouping
from tailsafe.models.linear_model import LinearModel, unshifted
from tailsafe.models.results import LinearFit
from tailsafe.models.shares import median_shares
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import ROUGH_SAMPLE, count_differing, take_survey
from tailsafe.summaries.gram import TOO_LARGE, group_grams
from tailsafe.summaries.sources import Source

_ROUNDING = 1e-9  # One group lies exactly at the radius.


@serial_blas
def median_of_tall_fits(source: Source[Rows], model: LinearModel, grouping: Grouping) -> LinearFit:
    """Fit each group, then select one fit or take their geometric median."""
    source = source.positioned()
    survey = take_survey(source, ROUGH_SAMPLE)
    shift = survey.centre
    if not model.has_intercept:
        shift[:] = 0.0
    n_groups = grouping.count(
        survey.n,
        unknowns=len(shift) - model.first_column,
        n_differing=count_differing(source, survey, DIFFERING_PER_GROUP * USUAL_GROUPS),
        strict=True,
    )
    groups = _solve_groups(group_grams(source, shift, n_groups=n_groups, seed=grouping.seed), model)
    coef = groups.selected_fit if grouping.method == "select" else groups.geometric_median()
    if not model.has_intercept:
        return LinearFit(coef=coef, intercept=0.0, n_groups=n_groups)
    return LinearFit(coef=coef[1:], intercept=float(unshifted(coef, shift)[0]), n_groups=n_groups)


class GroupFits(NamedTuple):
    """Each group's norm and fit, and the radius around that fit of a majority."""

    norms: Floats
    fits: Floats
    radii: Floats

    @property
    def selected(self) -> int:
        """The group that Algorithm 4 selects."""
        return int(self.radii.argmin())

    @property
    def selected_fit(self) -> Floats:
        return np.asarray(self.fits[self.selected])

    @property
    def selected_radius(self) -> float:
        return float(self.radii.min())

    def geometric_median(self) -> Floats:
        """In the mean norm of the groups near the selected one, which no wild row has stretched."""
        [distances] = _distances(self.selected_fit[None], self.fits, self.norms)
        is_near = distances <= self.selected_radius * (1 + _ROUNDING)
        norm = self.norms[is_near].mean(axis=0)
        scales = least_squares.diagonal_scales(norm)
        eigenvalues, axes = np.linalg.eigh(norm / scales / scales[:, None])
        norm_root = axes * np.sqrt(eigenvalues.clip(0))
        shares = median_shares(((self.fits - self.selected_fit) * scales) @ norm_root)
        used = shares > 0  # A fit that overflowed is NaN.
        return np.asarray(shares[used] @ self.fits[used])


def _solve_groups(grams: Floats, model: LinearModel) -> GroupFits:
    """Algorithm 4, from each group's Gram matrix of `[1, X, y]`."""
    group_weights = grams[:, 0, 0]
    divisors = np.where(group_weights > 0, group_weights, 1)
    moments = grams[:, model.first_column :, model.first_column :] / divisors[:, None, None]
    slopes = np.arange(model.first_slope, moments.shape[1] - 1)
    moments[:, slopes, slopes] += model.ridge / group_weights.sum()
    fits = least_squares.group_fits(moments)
    norms = moments[:, :-1, :-1]
    if model.whole_sample:
        norms = np.broadcast_to(np.average(norms, axis=0, weights=group_weights), norms.shape)
    selected, radii = choose([_distances(fits, fits, norms)])
    if not np.isfinite(radii[selected]):
        raise InputError(TOO_LARGE)
    return GroupFits(norms=norms, fits=fits, radii=radii)


def _distances(points: Floats, fits: Floats, norms: Floats) -> Floats:
    """Row `i`, column `j`: the distance from point `i` to fit `j`, in the norm of group `j`."""
    gaps = points[None] - fits[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        squares = ((gaps @ norms) * gaps).sum(axis=2)
        distances: Floats = np.sqrt(np.abs(squares)).T
    distances[np.isnan(distances)] = np.inf
    return distances
