"""Solve for tall data in memory, from the suspects and a triangular matrix for the rest."""

from dataclasses import replace

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.vectors import length
from tailsafe.models import least_squares
from tailsafe.models.families import Terms
from tailsafe.models.newton import Descent, Newton
from tailsafe.models.refit import Weights
from tailsafe.models.setting import Setting
from tailsafe.models.tall_split import Split
from tailsafe.summaries import gram
from tailsafe.summaries.design import Rows

# A penalty, in rows' worth, that keeps a category with no events from running off to infinity.
_STEADYING_ROWS = 0.01
_IN_SPAN = 1e-7  # The relative residual within which the columns can make a constant.


class TallSolver:
    """Rows are judged without the model's penalty, under which a rare category would look wild.

    `anchor` holds the coefficients at which the rows were split.
    """

    def __init__(self, setting: Setting, split: Split, anchor: Floats, *, n: int) -> None:
        self._setting = setting
        self._model = setting.model
        self._rest = split.rest
        self._rows = split.suspects
        self._sample_weights = self._rows.weights_or_ones().astype(np.float64)
        columns = gram.augmented(Rows.of(self._rows.X, self._rows.y), setting.shift)
        self._features = columns[:, :-1]
        self._y = columns[:, -1]
        self._rest_rows = split.rest.root.copy()  # With a working target in place of the residual.
        self._rest_rows[:, -1] += split.rest.root[:, :-1] @ anchor

        _, distances = setting.survey.features.measure(self._rows, anchor[1:])
        self.suspects = replace(
            setting.suspects(self._rows, distances),
            n=n,
            rest=split.rest.size,
            rest_reach=split.rest.reach,
        )
        self._total_weight = setting.survey.total_weight * n / setting.survey.n
        self.judged = anchor
        self.steadying = self._steadying_penalties()

    def start(self) -> Floats:
        weights = self._setting.start_weights(self._rows, self.suspects.distances)
        return self._judge(weights)

    def solve(self, weights: Floats) -> Floats:
        return self._judge(weights * self._sample_weights)

    def overlaps(self, chosen: Ints, sizes: Floats, level: float) -> Floats:
        rows = [self._features * (sizes / level)[:, None]]
        if self._rest.size > 0:  # The rest's variances are taken to follow their curvatures.
            total_curvature = length(self._rest_rows[:, 0].copy())
            rows.append(self._rest_rows[:, :-1] * (self._rest.size / level / total_curvature))
        return least_squares.overlaps(self._features[chosen], *rows)

    def finish(self, weights: Floats, penalties: Floats, start: Floats) -> Descent:
        """The model's own fit, with these penalties on the squared slopes."""
        if self._model.family.is_linear and not penalties.any() and not self._model.slope_solver:
            return Descent(self.judged, 1, np.zeros(len(start)), has_converged=True)
        return self._newton(weights * self._sample_weights, penalties).descend(start)

    def with_total(self, coef: Floats, weights: Weights) -> Floats:
        """The coefficients, moved so that the predicted total is right."""
        step = weights.intercept_step(
            self._model.family, self.terms(coef), self._sample_weights, self._rest.mean_slope
        )
        if step == 0:
            return coef
        return coef + step * self._constant_direction(weights.slopes)

    @np.errstate(over="ignore", invalid="ignore")
    def terms(self, coef: Floats) -> Terms:
        linear = self._features @ coef + self._rows.offsets_or_zero()
        return self._model.family.terms(self._y, linear)

    def suspects_loss(self, coef: Floats, weights: Floats) -> float:
        used = weights > 0
        return float((weights * self._sample_weights)[used] @ self.terms(coef).losses[used])

    def step_squares(self, step: Floats, weights: Floats, coef: Floats) -> float:
        """The sum of the squared changes in the linear predictions, by their curvatures."""
        used = weights > 0
        curvatures = (weights * self._sample_weights)[used] * self.terms(coef).curvatures[used]
        in_rest = length(self._rest_rows[:, :-1] @ step) ** 2
        return float(in_rest + curvatures @ (self._features[used] @ step) ** 2)

    def _judge(self, weights: Floats) -> Floats:
        newton = self._newton(weights, self.steadying, is_plain=True)
        self.judged = newton.descend(self.judged).coef
        return self._model.family.misfits(self.terms(self.judged))

    def _newton(self, weights: Floats, penalties: Floats, *, is_plain: bool = False) -> Newton:
        used = slice(None) if weights.all() else np.flatnonzero(weights)
        features = self._features[used]

        def solve(target: Floats, row_weights: Floats) -> Floats:
            rows = np.column_stack([features, target])
            rows *= np.sqrt(row_weights)[:, None]
            return self._model.solve(self._rest_rows, rows, penalties=penalties, is_plain=is_plain)

        def other_loss(coef: Floats) -> float:
            rest_residuals = self._rest_rows @ least_squares.residual_contrast(coef)
            return float(rest_residuals @ rest_residuals + penalties @ coef[1:] ** 2) / 2

        return Newton(
            model=self._model,
            y=self._y[used],
            weights=weights[used],
            offsets=self._rows.offsets[used] if self._rows.has_offsets else 0.0,
            predict=lambda coef: features @ coef,
            least_squares=solve,
            other_loss=other_loss,
            usual_information=self._total_weight * self._setting.usual_information,
        )

    def _steadying_penalties(self) -> Floats:
        inverse_spreads = self._setting.survey.features.inverse_spreads
        if self._model.family.is_linear:
            return np.zeros(len(inverse_spreads))
        spreads = 1 / np.where(inverse_spreads > 0, inverse_spreads, 1.0)
        one_row = self._setting.survey.usual_weight * self._setting.usual_information
        return _STEADYING_ROWS * one_row * spreads**2

    def _constant_direction(self, weights: Floats) -> Floats:
        """The coefficients that predict 1 for every row, or zeros if there are none."""
        direction = np.zeros(len(self.judged))
        if self._model.has_intercept:
            direction[0] = 1.0
            return direction
        rows = np.concatenate([self._rest_rows[:, :-1], self._features[weights == 1]])
        root = gram.root_of_rows(np.column_stack([rows[:, 1:], rows[:, 0]]))
        slopes = least_squares.solve(root, has_intercept=False).coef
        residual = length(root @ least_squares.residual_contrast(slopes))
        rounding = _IN_SPAN * length(rows[:, 0].copy())
        if residual <= rounding:
            # A column that plays no part must keep a slope of exactly 0, as the Lasso gave it.
            has_part = np.abs(root[:, :-1] * slopes).max(axis=0) > rounding
            direction[1:] = np.where(has_part, slopes, 0.0)
        return direction
