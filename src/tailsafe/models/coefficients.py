"""A fit's coefficients, with intervals for any sum of them and for mean predictions."""

from dataclasses import dataclass, replace

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.intervals.results import Estimate
from tailsafe.models.contrast_limits import contrast_limits
from tailsafe.models.families import Tweedie
from tailsafe.models.influence import Influence
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.residual_order import ResidualOrder

FEW_ROWS = "few-rows"
_FEW_SUPPORTING = 10  # Rows or units.
_NEGLIGIBLE_SLOPE = 1e-4


@dataclass(frozen=True, kw_only=True)
class Coefficients:
    """Coefficients count from the intercept, even if the model has none.

    No contrast that involves one of the `unbounded` ones has limits.
    """

    model: LinearModel
    coef: Floats
    ordinary: Floats
    unbounded: Ints
    influence: Influence
    order: ResidualOrder
    confidence_level: float
    n: int
    missing: int

    def estimates(self, contrasts: Floats) -> list[Estimate]:
        """For contrasts with a row each, and a column for each term."""
        contrasts = self._with_intercept(contrasts)
        with serial_blas:
            limits, support, inflations = contrast_limits(
                self.influence,
                contrasts,
                contrasts @ self.coef,
                delta=1 - self.confidence_level,
                order=self.order,
                has_log_link=isinstance(self.model.family, Tweedie),
            )
        limits.unbind(np.asarray(contrasts[:, self.unbounded].any(axis=1)))
        ordinary = contrasts @ self.ordinary
        return [
            Estimate(
                *limits.at(i),
                confidence_level=self.confidence_level,
                guarantee="approximate",
                anytime=False,
                n=self.n,
                missing=self.missing,
                sample_mean=float(ordinary[i]),
                effective_n=float(self.n / inflations[i]),
                notes=_notes(float(support[i]), is_bounded=np.isfinite(limits.low[i])),
            )
            for i in range(len(contrasts))
        ]

    def predict(self, matrix: Floats, offsets: Floats | float) -> Floats:
        return self.model.family.mean(self._linear(matrix, offsets, self.coef))

    @np.errstate(over="ignore")
    def mean_prediction(self, matrix: Floats, offsets: Floats | float) -> Estimate:
        """The interval is made on the link's scale, which keeps it within the target's range."""
        family = self.model.family
        linear = self._linear(matrix, offsets, self.coef)
        mean = float(family.mean(linear).mean())
        on_link = family.link(mean)
        gradient = family.mean_slope(linear) @ matrix / len(matrix)
        gradient /= family.mean_slope(np.array([on_link]))
        # Rows whose mean has run off to a limit no longer feel the coefficients that took it there.
        gradient[np.abs(gradient) < _NEGLIGIBLE_SLOPE * np.abs(matrix).mean(axis=0)] = 0.0
        [linearised] = self.estimates(gradient[None])
        gaps = np.array([linearised.low, linearised.high]) - linearised.estimate
        low, high = family.mean(on_link + gaps).tolist()
        ordinary = float(family.mean(self._linear(matrix, offsets, self.ordinary)).mean())
        return replace(linearised, estimate=mean, low=low, high=high, sample_mean=ordinary)

    def _linear(self, matrix: Floats, offsets: Floats | float, coef: Floats) -> Floats:
        return np.asarray(matrix @ coef[self.model.first_column :] + offsets)

    def _with_intercept(self, contrasts: Floats) -> Floats:
        return np.pad(contrasts, ((0, 0), (self.model.first_column, 0)))


def _notes(support: float, *, is_bounded: bool) -> tuple[Note, ...]:
    if not is_bounded:
        return (Note("unbounded", "The data do not determine this, or one row alone does."),)
    if support < _FEW_SUPPORTING:
        return (Note(FEW_ROWS, f"About {support:.0f} rows or units carry this estimate."),)
    return ()
