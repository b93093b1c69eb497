"""The default regression on tall data, in a pass or two over the rows, or a few for a GLM.

A sample gives a pilot fit. Each pass then sets aside the rows that pull hardest on the fit so far,
and the refit decides their weights in memory.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.types import Floats, Ints
from tailsafe.models import discount, newton
from tailsafe.models.linear_model import LinearModel, unshifted
from tailsafe.models.newton import Descent
from tailsafe.models.refit import Weights, reaches_of, refit, sizes_of
from tailsafe.models.results import LinearFit
from tailsafe.models.setting import Setting
from tailsafe.models.tall_solver import TallSolver
from tailsafe.models.tall_split import Split, split_rows, whole_sample
from tailsafe.summaries.design import NO_ROWS, Discounted, Rows
from tailsafe.summaries.sources import Source

_FEWEST_SAMPLED = 2048
_SAMPLED_PER_UNKNOWN = 4
_GLM_SAMPLE_CELLS = 2**16  # On so few, one refit of all the rows is quicker than one in each pass.
_MOST_LINEAR_PASSES = 4
_DRIFT = 1.25  # Residuals may shrink by this factor before the suspects must be chosen again.


@dataclass(frozen=True)
class _Round:
    """The refit of one split of the rows, which was made at the coefficients `anchor`."""

    split: Split
    anchor: Floats
    solver: TallSolver
    weights: Weights
    descent: Descent

    @property
    def discounted(self) -> Ints:
        return self.split.positions[self.weights.slopes < 1]

    def weights_at(self, positions: Ints) -> Floats:
        """For positions in rising order that include all the discounted ones."""
        weights = np.ones(len(positions))
        is_discounted = self.weights.slopes < 1
        weights[np.searchsorted(positions, self.discounted)] = self.weights.slopes[is_discounted]
        return weights


@serial_blas
def refit_tall(source: Source[Rows], model: LinearModel, *, width: int, outliers: int) -> LinearFit:
    """`width` is the number of features."""
    source = source.positioned()
    sample_size = max(_FEWEST_SAMPLED, _SAMPLED_PER_UNKNOWN * width)
    if not model.family.is_linear:
        sample_size = max(sample_size, _GLM_SAMPLE_CELLS // (width + 2))
    setting = Setting.of(source, model, outliers=outliers, sample_size=sample_size)
    if setting.survey.is_complete:
        last = _refit_sample(setting)
    elif model.family.is_linear:
        last = _linear_passes(source, setting)
    else:
        last = _newton_passes(source, setting)
    coef = last.solver.with_total(last.descent.coef, last.weights)
    return LinearFit.of(
        unshifted(coef, setting.shift),
        discounted=Discounted.of(last.split.positions, last.weights.slopes),
        garbage=Discounted.of(last.split.positions, last.weights.real),
        descent=last.descent,
        runaway=setting.runaway(last.descent),
    )


def _refit_sample(setting: Setting) -> _Round:
    """The whole fit, if the sample holds every row, or else a pilot."""
    survey = setting.survey
    share = len(survey.sample) / survey.n
    split = whole_sample(setting)
    solver = _sample_solver(setting, split)
    weights = refit(solver, _sampled_outliers(setting))
    penalties = share * _penalties(setting)
    if not survey.is_complete:
        penalties += solver.steadying
    descent = solver.finish(weights.slopes, penalties, solver.judged)
    return _Round(split, solver.judged, solver, weights, descent)


def _sample_solver(setting: Setting, split: Split) -> TallSolver:
    start = np.zeros(len(setting.shift))
    if setting.model.has_intercept:
        start[0] = setting.constant_fit - setting.shift[-1]
    setting = replace(setting, outliers=_sampled_outliers(setting))
    return TallSolver(setting, split, start, n=len(split.suspects))


def _sampled_outliers(setting: Setting) -> int:
    """Twice the sample's share of them, to allow for chance."""
    share = len(setting.survey.sample) / setting.survey.n
    return min(math.ceil(2 * share * setting.outliers), setting.outliers)


def _refit_split(
    setting: Setting, split: Split, solver: TallSolver, anchor: Floats, held: Floats | None = None
) -> _Round:
    """Weights that have settled near those `held` keep those, or the passes could go in a cycle."""
    weights = refit(solver, setting.outliers)
    if held is not None and discount.are_settled(weights.slopes, held):
        weights = weights._replace(slopes=held, total=np.maximum(weights.total, held))
    descent = solver.finish(weights.slopes, _penalties(setting), anchor)
    return _Round(split, anchor, solver, weights, descent)


def _penalties(setting: Setting) -> Floats:
    penalty = setting.model.penalty(setting.survey.total_weight)
    return np.full(len(setting.shift) - 1, penalty)


def _linear_passes(source: Source[Rows], setting: Setting) -> _Round:
    """One pass is exact, unless the pilot was too far off to choose the suspects by."""
    solver = _sample_solver(setting, whole_sample(setting))
    solver.start()
    discounted = NO_ROWS
    for _ in range(_MOST_LINEAR_PASSES):
        anchor = solver.judged
        split = split_rows(source, setting, anchor, discounted)
        solver = TallSolver(setting, split, anchor, n=setting.survey.n)
        last = _refit_split(setting, split, solver, anchor)
        if _suspects_still_stand_out(setting, last):
            break
        discounted = last.discounted
    return last


@np.errstate(over="ignore", invalid="ignore")
def _suspects_still_stand_out(setting: Setting, last: _Round) -> bool:
    suspects = last.solver.suspects
    rank = discount.trend_rows(setting.budget)
    if len(last.split.reaches) <= rank:  # Every other row lies exactly on the pilot.
        return True
    sizes = sizes_of(last.solver.terms(last.solver.judged).scores, suspects.importance)
    reaches = reaches_of(sizes, suspects.distances, suspects.least_size)
    smallest_needed = max(np.sort(reaches)[-rank], suspects.rounding)
    return bool(_DRIFT * smallest_needed >= last.split.reaches.min())


def _newton_passes(source: Source[Rows], setting: Setting) -> _Round:
    """Each pass takes a Newton step, or halves the last one if that raised the loss."""
    model = setting.model
    penalties = _penalties(setting)
    usual_information = setting.survey.total_weight * setting.usual_information
    last = _refit_sample(setting)
    anchor = last.descent.coef
    loss_to_beat = math.inf
    previous_step = np.full(len(anchor), math.inf)

    def loss(split: Split, solver: TallSolver, weights: Floats) -> float:
        penalty = float(penalties @ anchor[1:] ** 2) / 2
        return split.rest.loss + solver.suspects_loss(anchor, weights) + penalty

    for n_steps in range(1, model.most_steps + 1):
        split = split_rows(source, setting, anchor, last.discounted)
        solver = TallSolver(setting, split, anchor, n=setting.survey.n)
        held = last.weights_at(split.positions)
        new_loss = loss(split, solver, held)
        if n_steps > 1 and not newton.is_no_worse(new_loss, loss_to_beat):
            anchor = (anchor + last.anchor) / 2
            continue
        last = _refit_split(setting, split, solver, anchor, held if n_steps > 1 else None)
        loss_to_beat = loss(split, solver, last.weights.slopes)
        step = last.descent.coef - anchor
        squares = solver.step_squares(step, last.weights.slopes, anchor)
        has_converged = newton.is_small_step(squares, usual_information, model)
        drift = newton.drift(step, previous_step)
        previous_step = step
        last = replace(last, descent=Descent(last.descent.coef, n_steps, drift, has_converged))
        if has_converged:
            break
        anchor = last.descent.coef
    return last
