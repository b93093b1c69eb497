"""Principal components, from the whole covariance matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models.covariance import fit_covariance
from tailsafe.models.covariance_weights import discount_in_memory
from tailsafe.models.grouping import Grouping
from tailsafe.models.least_squares import diagonal_scales
from tailsafe.models.row_span import RowSpan
from tailsafe.summaries.design import Discounted, Rows, in_memory
from tailsafe.summaries.sources import Source

# Of the smallest eigenvalue to the largest.
_ACCURATE_RATIO = 1e-8
_ROUNDING_RATIO = 1e-13


class Spectrum(NamedTuple):
    """Falling variances, with a function that gives the axes of the first few as columns."""

    mean: Floats
    variances: Floats
    axes: Callable[[int], Floats]
    total_variance: float
    n: int
    n_groups: int
    discounted: Discounted

    def unbiased(self) -> "Spectrum":
        """With variances divided by `n - 1`, and none rounded below 0."""
        factor = self.n / max(self.n - 1, 1)
        return self._replace(
            variances=self.variances.clip(0) * factor, total_variance=self.total_variance * factor
        )

    def variance_ratios(self) -> Floats:
        if self.total_variance == 0:
            return self.variances
        return self.variances / self.total_variance

    def components(self, count: int) -> Floats:
        """The first axes as rows, each with its largest entry positive."""
        rows = self.axes(count).T
        largest = rows[np.arange(count), np.abs(rows).argmax(axis=1)]
        return np.asarray(rows * np.sign(largest)[:, None])

    def noise_variance(self, count: int) -> float:
        """The mean variance along the axes after the first `count`."""
        rank = min(self.n, len(self.mean))
        unexplained = max(self.total_variance - self.variances[:count].sum(), 0)
        return float(unexplained / max(rank - count, 1))


def tall_spectrum(source: Source[Rows], grouping: Grouping, *, width: int) -> Spectrum:
    fit = fit_covariance(source, grouping, width=width, centred=False, needs_groups=False)
    variances, axes = _falling_eigenpairs(fit.covariance)
    return Spectrum(
        mean=fit.location,
        variances=variances,
        axes=lambda count: axes[:, :count],
        total_variance=float(fit.covariance.trace()),
        n=fit.n,
        n_groups=len(fit.groups),
        discounted=fit.discounted,
    )


def _falling_eigenpairs(covariance: Floats) -> tuple[Floats, Floats]:
    """Variances that are only rounding become 0, and small real ones keep their digits."""
    variances, axes = np.linalg.eigh(covariance)
    if variances[0] > _ACCURATE_RATIO * variances[-1]:
        return variances[::-1], axes[:, ::-1]
    # A root made from the correlations has half the range, whatever the columns' units.
    scales = diagonal_scales(covariance)
    strengths, directions = np.linalg.eigh(covariance / scales / scales[:, None])
    is_real = strengths > _ROUNDING_RATIO * strengths[-1]
    root = scales[:, None] * directions * np.sqrt(np.where(is_real, strengths, 0.0))
    axes, singular_values, _ = np.linalg.svd(root)
    singular_values[is_real.sum() :] = 0.0
    return singular_values**2, axes


def wide_spectrum(X: Floats, grouping: Grouping) -> Spectrum:
    """For fewer rows than columns, where the rows' own span is the smaller space."""
    span = RowSpan(X)
    if grouping.is_refit:
        within = _weighted_spectrum(span.coordinates, discount_in_memory(X, grouping.outliers))
    else:
        within = tall_spectrum(in_memory(Rows.of(span.coordinates)), grouping, width=len(X))
    return within._replace(
        mean=span.point(within.mean), axes=lambda count: span.directions(within.axes(count))
    )


def _weighted_spectrum(X: Floats, discounted: Discounted) -> Spectrum:
    weights = discounted.spread_over(len(X))
    kept = weights > 0  # A dropped row's square may be infinite.
    covariance = np.atleast_2d(np.cov(X[kept].T, ddof=0, aweights=weights[kept]))
    variances, axes = _falling_eigenpairs(covariance)
    return Spectrum(
        mean=np.average(X, axis=0, weights=weights),
        variances=variances,
        axes=lambda count: axes[:, :count],
        total_variance=float(covariance.trace()),
        n=len(X),
        n_groups=1,
        discounted=discounted,
    )
