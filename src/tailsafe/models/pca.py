"""Principal components, from the whole covariance matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models.covariance import fit_covariance
from tailsafe.models.grouping import Grouping
from tailsafe.models.results import Discounted
from tailsafe.models.row_span import RowSpan
from tailsafe.summaries.design import Rows, in_memory
from tailsafe.summaries.sources import Source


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


def tall_spectrum(source: Source[Rows], grouping: Grouping) -> Spectrum:
    fit = fit_covariance(source, grouping, centred=False)
    rising_variances, rising_axes = np.linalg.eigh(fit.covariance)
    axes = rising_axes[:, ::-1]
    return Spectrum(
        mean=fit.location,
        variances=rising_variances[::-1],
        axes=lambda count: axes[:, :count],
        total_variance=float(fit.covariance.trace()),
        n=fit.n,
        n_groups=len(fit.groups),
        discounted=fit.discounted,
    )


def wide_spectrum(X: Floats, grouping: Grouping) -> Spectrum:
    """For fewer rows than columns, where the rows' own span is the smaller space."""
    span = RowSpan(X)
    within = tall_spectrum(in_memory(Rows.of(span.coordinates)), grouping)
    return within._replace(
        mean=span.point(within.mean), axes=lambda count: span.directions(within.axes(count))
    )
