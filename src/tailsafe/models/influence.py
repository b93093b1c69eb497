"""How each row moves a contrast of the coefficients, summed into what an interval needs."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Bools, Floats, Ints
from tailsafe.data.blocks import spans
from tailsafe.models import discount, least_squares
from tailsafe.models.linear_model import LinearModel
from tailsafe.summaries import gram
from tailsafe.summaries.design import Rows, in_memory

_CHUNK_CELLS = 2**17
_LEAST_ROOM = 1e-9  # 1 less a leverage. Below it, the fit passes through the row whatever it is.
_IN_SPAN = 1e-6  # The relative error within which the data determine a contrast.


class Sums(NamedTuple):
    """Over the rows or units, with an entry for each contrast.

    A pull is how far one moves the contrast. A lever is the pull of a standard residual.
    """

    pulls: Floats
    pull_squares: Floats
    pull_cubes: Floats
    lever_squares: Floats
    lever_cubes: Floats
    absolute_lever_cubes: Floats
    lever_fourths: Floats
    least_pull: Floats
    greatest_pull: Floats

    @classmethod
    def of(cls, pulls: Floats, levers: Floats) -> "Sums":
        """From arrays with a row for each contrast."""
        pull_squares = pulls * pulls
        lever_squares = levers * levers
        return cls(
            pulls=pulls.sum(axis=1),
            pull_squares=pull_squares.sum(axis=1),
            pull_cubes=np.vecdot(pull_squares, pulls),
            lever_squares=lever_squares.sum(axis=1),
            lever_cubes=np.vecdot(lever_squares, levers),
            absolute_lever_cubes=np.vecdot(lever_squares, np.abs(levers)),
            lever_fourths=np.vecdot(lever_squares, lever_squares),
            least_pull=pulls.min(axis=1),
            greatest_pull=pulls.max(axis=1),
        )

    @classmethod
    def merged(cls, parts: list["Sums"]) -> "Sums":
        stacked = cls(*np.stack(parts, axis=1))
        added = cls(*np.sum(stacked, axis=1))
        return added._replace(
            least_pull=stacked.least_pull.min(axis=0),
            greatest_pull=stacked.greatest_pull.max(axis=0),
        )


class Influence:
    """A fit's rows, with garbage left out by their weights and no other row discounted.

    Coefficients and contrasts begin with the intercept's entry.

    Attributes:
        n: The number of rows, or of units if there are any.
        null_space: Columns along which the shifted terms' coefficients change no prediction.
        residuals: Standardised, and in order, of the rows that the fit need not pass through.
        noise_variance: That of the residuals, clipped as a mean's values are.
        noise_skewness: Likewise.
    """

    def __init__(
        self, rows: Rows, model: LinearModel, coef: Floats, centre: Floats, units: Ints | None
    ) -> None:
        self._X = rows.X
        self._units = units
        self._shift = centre if model.has_intercept else np.zeros(len(centre))
        self._first_column = model.first_column
        self._coef = coef
        self._spans = spans(len(rows), rows.width, _CHUNK_CELLS)
        self.n = len(rows) if units is None else int(units.max()) + 1

        weights = rows.weights_or_ones()
        with np.errstate(over="ignore", invalid="ignore"):
            terms = model.family.terms(rows.y, rows.X @ coef[1:] + coef[0] + rows.offsets_or_zero())
            scores = np.where(weights > 0, weights * terms.scores, 0.0)
            information = np.where(weights > 0, weights * terms.information, 0.0)
        weighted = Rows(rows.X, y=np.zeros(len(rows)), weights=information)
        root = gram.root_of_source(in_memory(weighted), np.append(self._shift, 0))
        root = gram.root_of_rows(root[:, self._first_column :])
        solved = least_squares.solve(root, has_intercept=model.has_intercept)
        self._whitener = solved.whitener
        self.null_space = solved.null_space

        self._levers = np.sqrt(information)
        parts = list(map_in_order(lambda span: self._leverage_and_step(span, scores), self._spans))
        room = 1 - information * np.concatenate([leverages for leverages, _ in parts])
        self._newton_step = np.sum([step for _, step in parts], axis=0)
        is_free = (room > _LEAST_ROOM) & (information > 0)
        self._scores = np.where(is_free, scores / np.sqrt(np.maximum(room, _LEAST_ROOM)), 0.0)
        self.residuals = self._scores[is_free] / self._levers[is_free]
        self.noise_variance, self.noise_skewness = _clipped_variance_and_skewness(self.residuals)

    def are_determined(self, contrasts: Floats) -> Bools:
        """Whether each contrast, a row, is the same for all the fits that predict alike."""
        shifted = self._shifted(contrasts)
        changes = np.abs(shifted @ self.null_space)
        rounding = _IN_SPAN * np.abs(shifted) @ np.abs(self.null_space)
        return np.asarray((changes <= rounding).all(axis=1))

    def unclipped(self, contrasts: Floats) -> Floats:
        """Each contrast after one Newton step toward the fit that clips no row."""
        whitened = self._shifted(contrasts) @ self._whitener
        return np.asarray(contrasts @ self._coef + whitened @ self._newton_step)

    def sums(self, contrasts: Floats) -> Sums:
        gradients = self._gradients(contrasts)
        if self._units is not None:
            return self._sums_by_unit(gradients, self._units)

        def summarise(span: slice) -> Sums:
            effects = gradients @ self._features(span).T
            return Sums.of(effects * self._scores[span], effects * self._levers[span])

        return Sums.merged(list(map_in_order(summarise, self._spans)))

    def inflations(self, contrasts: Floats, run: float) -> Floats:
        """The factor in each contrast's variance, if every `run` of rows shared one residual.

        This is Moulton's factor. It is `run` for a term that changes slowly along the rows, and 1
        for one that is shuffled.
        """
        gradients = self._gradients(contrasts)
        length = math.ceil(run)
        run_sums = np.zeros((len(self._levers) // length + 1, len(contrasts)))
        squares = np.zeros(len(contrasts))
        for span in self._spans:
            levers = self._features(span) @ gradients.T * self._levers[span, None]
            runs = np.arange(span.start // length, (span.stop - 1) // length + 1)
            starts = np.maximum(runs * length - span.start, 0)  # The first may have begun earlier.
            run_sums[runs] += np.add.reduceat(levers, starts)
            squares += np.einsum("ij,ij->j", levers, levers)
        in_whole_runs = np.einsum("ij,ij->j", run_sums, run_sums) / squares
        likeness = (in_whole_runs - 1) / max(length - 1, 1)
        return np.asarray(1 + (run - 1) * np.nan_to_num(likeness).clip(0, 1))

    def link_scales(self, contrasts: Floats) -> Floats:
        """How far each contrast moves when the rows that carry it move by 1 on the link's scale."""
        gradients = self._gradients(contrasts)
        variances, weighted_squares = np.zeros((2, len(contrasts)))
        for span in self._spans:
            effect_squares = (self._features(span) @ gradients.T) ** 2
            information = self._levers[span] ** 2
            variances += information @ effect_squares
            weighted_squares += information @ effect_squares**2
        usual_effects = np.sqrt(weighted_squares / variances)
        return np.asarray(variances / usual_effects)

    def _gradients(self, contrasts: Floats) -> Floats:
        """A row's features times these give its effect on each contrast, for a score of 1."""
        return np.asarray(self._shifted(contrasts) @ self._whitener @ self._whitener.T)

    def _sums_by_unit(self, gradients: Floats, units: Ints) -> Sums:
        pulls, levers, lever_squares = np.zeros((3, self.n, len(gradients)))
        for span in self._spans:
            effects = self._features(span) @ gradients.T
            present, places = np.unique(units[span], return_inverse=True)
            adder = sparse.csr_array((np.ones(len(places)), (places, np.arange(len(places)))))
            own_levers = effects * self._levers[span, None]
            pulls[present] += adder @ (effects * self._scores[span, None])
            levers[present] += adder @ own_levers
            lever_squares[present] += adder @ own_levers**2
        return Sums.of(pulls.T, np.copysign(np.sqrt(lever_squares), levers).T)

    def _leverage_and_step(self, span: slice, scores: Floats) -> tuple[Floats, Floats]:
        """Some rows' leverages at a weight of 1, and their part of the whitened Newton step."""
        whitened = self._features(span) @ self._whitener
        return np.einsum("ij,ij->i", whitened, whitened), scores[span] @ whitened

    def _features(self, span: slice) -> Floats:
        """Rows of `[1, X - shift]`. Those of garbage are 0, as they may be too large to square."""
        X = self._X[span]
        features: Floats = np.empty_like(X, shape=(len(X), X.shape[1] + 1))
        features[:, 0] = 1.0
        np.subtract(X, self._shift, out=features[:, 1:])
        features[self._levers[span] == 0] = 0.0
        return features[:, self._first_column :]

    def _shifted(self, contrasts: Floats) -> Floats:
        shifted = contrasts - contrasts[:, :1] * np.append(0, self._shift)
        return np.asarray(shifted[:, self._first_column :])


def _clipped_variance_and_skewness(values: Floats) -> tuple[float, float]:
    if len(values) < 2:
        return np.inf, 0.0
    centred = values - values.mean()
    level = discount.clip_level(
        np.abs(centred), rest=0, n=len(values), budget=discount.TOTAL_BUDGET
    )
    centred = centred.clip(-level, level)
    centred -= centred.mean()
    squares = centred * centred
    variance = float(squares.mean())
    if variance == 0:
        return 0.0, 0.0
    return variance, float(squares @ centred / len(values) / variance**1.5)
