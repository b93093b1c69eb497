"""What a first look at the rows settles for the rest of a regression."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Ints
from tailsafe.models import discount
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.newton import Descent
from tailsafe.models.refit import Suspects
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import Survey, count_differing, take_survey
from tailsafe.summaries.sources import Source

_FAR = 3.0  # Times the distance of the furthest row that cannot be garbage.
_RUNAWAY_STEP = 0.1  # Under separation, each Newton step moves some linear predictions by about 1.
_LEAST_BOUNDED_SCORE = 0.25  # So that a misclassified row is wild only if its features are.
_FLOAT_NOISE = 1e-14  # Of a residual, over the size of the target.
_WIDEST_OFFSETS = 50.0  # No two exposures differ by e to this power.


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A model, with a survey of its rows."""

    model: LinearModel
    survey: Survey
    n_differing: int
    outliers: int

    @classmethod
    def of(
        cls, source: Source[Rows], model: LinearModel, *, outliers: int, sample_size: int
    ) -> "Setting":
        survey = take_survey(source, sample_size)
        model.family.require_in_range(survey.sample.y)
        if survey.sample.has_offsets and not model.family.is_linear:
            _require_logarithms(survey.sample.offsets)
        enough = discount.enough_differing(survey.sample.X.shape[1] + 1)
        n_differing = count_differing(source, survey, enough)
        return cls(model=model, survey=survey, n_differing=n_differing, outliers=outliers)

    @property
    def unknowns(self) -> int:
        return int(self.survey.sample.X.shape[1]) + self.model.first_slope

    @property
    def budget(self) -> float:
        return discount.budget_for(self.unknowns, self.n_differing)

    @functools.cached_property
    def shift(self) -> Floats:
        """What is taken from `[X, y]` to keep their digits. An intercept absorbs it."""
        shift = np.zeros(self.survey.sample.X.shape[1] + 1)
        if self.model.has_intercept:
            shift[:-1] = self.survey.features.centre
            if self.model.family.is_linear:
                shift[-1] = self.survey.target.centre[0]
        return shift

    @functools.cached_property
    def constant_fit(self) -> float:
        """A linear prediction, before any offset, that is near the target's typical mean."""
        sample = self.survey.sample
        family = self.model.family
        if family.is_linear:
            return float(np.median(sample.y - sample.offsets_or_zero()))
        weights = self.survey.importance(sample) / np.hypot(1, self._target_distances(sample))
        mean = np.average(sample.y, weights=weights)
        return family.link(float(mean)) - float(np.median(sample.offsets_or_zero()))

    @functools.cached_property
    def usual_information(self) -> float:
        """A row's Fisher weight under the constant fit."""
        linear = np.full(1, self.constant_fit + np.median(self.survey.sample.offsets_or_zero()))
        return float(self.model.family.terms(np.ones(1), linear).information[0])

    def start_weights(self, rows: Rows, distances: Floats) -> Floats:
        """Weights that bound each row's pull, in place of the sample weights."""
        weights = self.survey.importance(rows) * self.survey.usual_weight
        with np.errstate(over="ignore"):
            weights = weights / (distances * np.hypot(distances, self._target_distances(rows)))
        # Through a link, a far-out row can outweigh any weight.
        rank = min(math.ceil(self.budget) + self.outliers, len(rows) // 2)
        far = _FAR * -np.partition(-distances, rank)[rank]
        return np.where(distances <= far, weights, 0.0)

    def runaway(self, descent: Descent) -> Ints:
        """The coefficients that were growing without end, where 0 is the intercept."""
        inverse_spreads = self.survey.features.inverse_spreads
        per_spread = np.append(1.0, np.where(inverse_spreads > 0, inverse_spreads, 1.0))
        is_running = np.abs(descent.drift) > _RUNAWAY_STEP * per_spread
        if self.model.penalty(self.survey.total_weight) > 0:
            is_running[:] = False
        if self.n_differing == 0 and self.model.family.is_limit(self.survey.target.centre[0]):
            is_running[0] = self.model.has_intercept
        return np.flatnonzero(is_running)

    def suspects(self, rows: Rows, distances: Floats) -> Suspects:
        """These rows, as if there were no others."""
        return Suspects(
            targets=rows.y,
            distances=distances,
            importance=self.survey.importance(rows),
            family=self.model.family,
            n=len(rows),
            n_differing=self.n_differing,
            unknowns=self.unknowns,
            rounding=self.rounding,
            least_size=self.least_size,
        )

    @property
    def least_size(self) -> float:
        """Under a link, a row with wild features may have no score, and still bar a slope."""
        if self.model.family.has_bounded_scores:
            return _LEAST_BOUNDED_SCORE
        return 0.0 if self.model.family.is_linear else self.rounding

    @functools.cached_property
    def rounding(self) -> float:
        """A smaller score is rounding."""
        if not self.model.family.is_linear:
            return discount.ROUNDING * self.usual_information
        [centre], [inverse_spread] = self.survey.target
        spread = 1 / inverse_spread if inverse_spread else 0.0
        return float(discount.ROUNDING * spread + _FLOAT_NOISE * abs(centre))

    @np.errstate(over="ignore")
    def _target_distances(self, rows: Rows) -> Floats:
        target = self.survey.target
        return np.asarray((rows.y - target.centre) * target.inverse_spreads)


def _require_logarithms(offsets: Floats) -> None:
    """An exposure is never negative, and the logarithm of a vanishing one may be hugely so."""
    if offsets.min() >= 0 and np.ptp(offsets) > _WIDEST_OFFSETS:
        raise InputError(
            f"offset runs from {offsets.min():g} to {offsets.max():g}, too far for the link's "
            "scale; for an exposure, pass its logarithm"
        )
