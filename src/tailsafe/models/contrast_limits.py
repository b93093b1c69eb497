"""Limits for contrasts of a regression's coefficients. They are a mean's, with two floors.

A rare category's few rows seldom show their own spread or skew, so each counts as at least what
the noise of all the rows implies. The constants are checked by `make study ONLY=intervals`.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from tailsafe.base.types import Floats
from tailsafe.kernels.clipping import reach
from tailsafe.kernels.dependence import ALIKE
from tailsafe.kernels.discount import level_of_sizes
from tailsafe.kernels.limits import Limits
from tailsafe.models.discount import TOTAL_BUDGET
from tailsafe.models.influence import Influence, Sums
from tailsafe.models.residual_order import ResidualOrder

_OWN_SKEW = 3.0  # The weight of the pulls' own skew.
_LEAST_ONE_SIDEDNESS = 0.25  # That counts for less where rows pull both ways, down to this share.
_NOISE_SKEW = 0.5  # The weight of the skew that the noise implies.
_FEWEST_DEGREES = 0.5  # Of freedom. With fewer, one row is all the evidence.


class ContrastLimits(NamedTuple):
    """The limits, how many rows or units each rests on, and what alike rows do to its variance."""

    limits: Limits
    support: Floats
    inflations: Floats


class _Contrast(NamedTuple):
    """`link_scale` is as in `Influence.link_scales`, or infinite without a log link."""

    sums: Sums
    quantile: float
    inflation: float
    link_scale: float


@np.errstate(divide="ignore", invalid="ignore")
def contrast_limits(
    influence: Influence,
    contrasts: Floats,
    estimates: Floats,
    *,
    delta: float,
    order: ResidualOrder,
    has_log_link: bool,
) -> ContrastLimits:
    """Two-sided limits for the contrasts, one in each row, that always hold their estimates."""
    sums = influence.sums(contrasts)
    support = np.nan_to_num(sums.lever_squares**2 / sums.lever_fourths)
    is_bounded = influence.are_determined(contrasts) & (support - 1 >= _FEWEST_DEGREES)
    degrees = support - 1
    inflations = np.ones(len(contrasts))
    if order.verdict == ALIKE:
        inflations = influence.inflations(contrasts, order.run)
        # Satterthwaite's rule, as only the added share of the variance rests on the batches.
        degrees = np.minimum(degrees, order.df / (1 - 1 / inflations) ** 2)
    quantiles = -special.stdtrit(degrees, delta / 2)
    link_scales = np.full(len(contrasts), np.inf)
    if has_log_link:
        link_scales = influence.link_scales(contrasts)

    centres = influence.unclipped(contrasts)
    limits = Limits.unbounded(len(contrasts))._replace(estimate=estimates)
    for i in np.flatnonzero(is_bounded & np.isfinite(influence.noise_variance)):
        own_sums = Sums(*(column[i] for column in sums))
        contrast = _Contrast(own_sums, quantiles[i], inflations[i], link_scales[i])
        limits.low[i] = min(estimates[i], centres[i] - _reach(influence, contrast, side=-1))
        limits.high[i] = max(estimates[i], centres[i] + _reach(influence, contrast, side=1))
    return ContrastLimits(limits, support, inflations)


def _reach(influence: Influence, contrast: _Contrast, *, side: int) -> float:
    """How far the upper (`side = 1`) or lower (`side = -1`) limit lies."""
    sums = contrast.sums
    mean = float(sums.pulls) / influence.n
    squares = float(sums.pull_squares - mean * sums.pulls)
    cubes = side * float(sums.pull_cubes - 3 * mean * sums.pull_squares + 2 * mean**2 * sums.pulls)

    # One wild pull away from this limit is clipped, which moves the limit outward.
    away = float(mean - sums.least_pull if side > 0 else sums.greatest_pull - mean)
    others = np.sqrt(max(squares - away**2, 0.0))
    clipped = min(away, level_of_sizes(np.array([away]), others, TOTAL_BUDGET))
    squares += clipped**2 - away**2
    cubes += away**3 - clipped**3

    variance = max(squares, influence.noise_variance * float(sums.lever_squares))
    if variance <= 0:
        return away - clipped
    one_sidedness = float(abs(sums.lever_cubes) / sums.absolute_lever_cubes)
    own_skew = _OWN_SKEW * max(one_sidedness, _LEAST_ONE_SIDEDNESS) * cubes / variance
    lever_skewness = side * sums.lever_cubes / sums.lever_squares**1.5
    noise_skew = _NOISE_SKEW * influence.noise_skewness * lever_skewness * np.sqrt(variance)
    skew = max(0.0, float(own_skew), float(noise_skew))
    error = float(np.sqrt(variance * contrast.inflation))
    distance = reach(contrast.quantile, error, skew * contrast.inflation)
    if skew > 0 and np.isfinite(contrast.link_scale):
        distance = _through_link(distance, contrast.quantile * error, contrast.link_scale)
    return float(away - clipped + distance)


def _through_link(distance: float, plain: float, link_scale: float) -> float:
    """Unseen large values add to a mean, and so add only a logarithm to its link.

    With no allowance, this is the `plain` distance to second order.
    """
    growth = distance / link_scale + (plain / link_scale) ** 2 / 2
    return float(link_scale * np.log1p(growth))
