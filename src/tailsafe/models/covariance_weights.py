"""The default covariance's weights: drop garbage, and clip the largest squared distances."""

import functools
import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models import discount
from tailsafe.summaries import gram
from tailsafe.summaries.design import Discounted, Matrix, Rows, in_memory
from tailsafe.summaries.design_largest import largest_rows
from tailsafe.summaries.design_survey import Scales, Survey, count_differing, take_survey
from tailsafe.summaries.sources import Source

# The most rows that are clipped. More would lose variance on real losses. (covariance)
_CLIP_BUDGET = 3.0
_DIFFERING_PER_CLIPPED = 2 * discount.DIFFERING_PER_CLIPPED  # Squares have longer tails.
_SAMPLE_CELLS = 2**15
_FEWEST_SAMPLED = 256
_MOST_WHITENED = 40  # Past this many columns, whitening every row would triple the time.
_PILOT_QUANTILE = 0.9  # Rows further out than this are drawn in for the pilot.
_LEAST_VARIANCE = 0.03  # In squared spreads. Without it, a rare category's rows would be wild.


def survey_rows(source: Source[Rows], width: int) -> Survey:
    return take_survey(source, max(_SAMPLE_CELLS // width, _FEWEST_SAMPLED))


def discount_in_memory(X: Matrix, outliers: int) -> Discounted:
    source = in_memory(Rows.of(X))
    return discount_rows(source, survey_rows(source, X.shape[1]), outliers)


def discount_rows(source: Source[Rows], survey: Survey, outliers: int) -> Discounted:
    """One pass, which measures each row against a pilot estimate from the survey's sample."""
    scales = survey.features
    unknowns = math.log(2 * len(scales.centre))
    n_differing = count_differing(source, survey, discount.enough_differing(unknowns) + outliers)
    garbage_budget = discount.budget_for(unknowns, n_differing)
    size_of = functools.partial(_squared_distances, scales, _whitener(survey))
    largest = largest_rows(source, size_of, discount.trend_rows(garbage_budget) + outliers + 1)

    distances = np.sqrt(largest.sizes)
    rest = math.sqrt(largest.rest_sum)
    real = discount.outlier_weights(distances, rest=rest, n=survey.n, outliers=outliers)
    within_trend = discount.garbage_weights(
        distances * real, budget=garbage_budget, n_differing=n_differing, rounding=0, targets=None
    )
    if within_trend is not None:
        real *= within_trend
    budget = min(_CLIP_BUDGET, n_differing / _DIFFERING_PER_CLIPPED)
    if budget <= 1:
        return Discounted.of(largest.positions, real)
    sizes = real * largest.sizes
    level = discount.clip_level(sizes, rest=largest.rest_norm, n=survey.n, budget=budget)
    return Discounted.of(largest.positions, real * discount.clip_weights(sizes, level))


def _whitener(survey: Survey) -> Floats | None:
    """Takes rows, less their medians, to a scatter near the identity. None for many columns."""
    scales = survey.features
    width = len(scales.centre)
    if width > _MOST_WHITENED:
        return None
    _, distances = scales.measure(survey.sample, np.zeros(width))
    furthest_usual = np.quantile(distances, _PILOT_QUANTILE, method="lower")
    drawn_in = discount.clip_weights(distances, furthest_usual)
    centred = gram.augmented(survey.sample, scales.centre)[:, 1:]
    standardised = centred * drawn_in[:, None] * scales.inverse_spreads
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    spreads = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return np.asarray(scales.inverse_spreads[:, None] * axes / spreads)


def _squared_distances(scales: Scales, whitener: Floats | None, rows: Rows) -> Floats:
    """Mahalanobis distances from the medians or, with no whitener, standardised ones."""
    if whitener is None:
        zeros, distances = scales.measure(rows, np.zeros(len(scales.centre)))
        return distances**2 - 1 + zeros  # The zeros are NaN where a cell is not finite.
    squares = np.empty(len(rows))
    for offset, chunk in rows.chunks():
        whitened = gram.augmented(chunk, scales.centre)[:, 1:] @ whitener
        squares[offset : offset + len(chunk)] = np.einsum("ij,ij->i", whitened, whitened)
    return squares
