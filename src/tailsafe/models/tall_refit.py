"""The default regression from Gram matrices: a refit on all the rows, steered by the group fits.

It looks closely only at the suspects, the rows with the largest residuals under the best group
fits. All other rows keep full weight, and enter through one triangular matrix.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.models import discount, least_squares
from tailsafe.models.grouping import SAFE_GROUPS, USUAL_GROUPS, Grouping
from tailsafe.models.results import Discounted
from tailsafe.models.tall_groups import GroupFits, solve_groups
from tailsafe.models.tall_model import TallModel
from tailsafe.models.tall_reweighting import Reweighting
from tailsafe.summaries import gram
from tailsafe.summaries.design import NO_ROWS, Rows
from tailsafe.summaries.design_largest import Largest, largest_rows
from tailsafe.summaries.design_survey import Survey
from tailsafe.summaries.sources import Source

_SCREENED = 5  # Wild rows kept out of the groups when they are too few to outvote them.
_ROWS_PER_SCREENED = 4
_PILOTS = 2  # A wild row hides only from its own group's fit.
# There are well more suspects than rows that end up discounted.
_SUSPECTS_PER_BUDGET = 8
_MOST_SPARE_SUSPECTS = 120
_SUSPECTS_PER_OUTLIER = 2
_GUARD_CONDITION = 1e5  # Past this condition number, group fits are rounding.


@dataclass(frozen=True, kw_only=True)
class TallRefit:
    """The passes over the rows that a refit makes."""

    source: Source[Rows]
    survey: Survey
    shift: Floats
    model: TallModel
    grouping: Grouping
    budget: float

    def run(self, n_groups: int) -> tuple[Floats, Discounted]:
        """The coefficients for the shifted rows, and the rows that were discounted."""
        screened = self._screen(n_groups)
        excluded = NO_ROWS if screened is None else screened.positions
        grams = gram.group_grams(
            self.source, self.shift, n_groups=n_groups, seed=self.grouping.seed, excluded=excluded
        )
        groups = solve_groups(grams, self.model)
        pilots = self._pilots(groups)

        size_of = functools.partial(_largest_residuals, pilots, self.model.first_column)
        suspects = largest_rows(self.source, self.shift, size_of, self._n_suspects(), excluded)
        rows_in_grams = suspects.rows  # The screened rows were never in the groups' sums.
        if screened is not None:
            suspects = suspects.merge(screened, self._n_suspects() + len(excluded))

        reweighting = Reweighting(
            rest=self._root_of_rest(suspects, grams, rows_in_grams),
            suspects=suspects.rows[:, self.model.first_column :],
            model=self.model,
            n=self.survey.n,
            budget=self.budget,
            outliers=self.grouping.outliers,
        )
        fit = reweighting.run(pilots)
        coef = fit.coef
        if self._can_guard(groups, fit.condition):
            coef = discount.guarded(
                coef, groups.selected_fit, groups.selected_radius, groups.radius_around
            )
        return coef, Discounted.of(suspects.positions, fit.root_weights)

    def _screen(self, n_groups: int) -> Largest | None:
        """The rows that lie furthest out in any one column, if some must be kept from groups."""
        count = self.grouping.outliers
        if n_groups < SAFE_GROUPS:
            count += _SCREENED
        count = min(count, self.survey.n // _ROWS_PER_SCREENED)
        if count == 0:
            return None
        inverse_spreads = self.survey.inverse_spreads()
        centre = self.survey.centre - self.shift

        def size_of(rows: Floats) -> Floats:
            centred = rows[:, 1:] - rows[:, :1] * centre
            return np.asarray((np.abs(centred) * inverse_spreads).max(axis=1))

        return largest_rows(self.source, self.shift, size_of, count)

    def _pilots(self, groups: GroupFits) -> Floats:
        """The best group fits, to take residuals from."""
        count = min(_PILOTS, np.isfinite(groups.radii).sum())
        best = np.argsort(groups.radii, kind="stable")[:count]
        # A column that most groups never see has a coefficient that one outlier may have set.
        squares = np.diagonal(groups.grams, axis1=1, axis2=2)[:, self.model.first_column : -1]
        is_common = 2 * np.count_nonzero(squares, axis=0) > len(groups.grams)
        return np.where(is_common, groups.fits[best], 0.0)

    def _n_suspects(self) -> int:
        for_budget = min(_SUSPECTS_PER_BUDGET * self.budget, self.budget + _MOST_SPARE_SUSPECTS)
        return math.ceil(for_budget) + _SUSPECTS_PER_OUTLIER * self.grouping.outliers

    def _root_of_rest(self, suspects: Largest, grams: Floats, rows_in_grams: Floats) -> Floats:
        """The triangular root of all the rows but the suspects."""
        first = self.model.first_column
        excluded = suspects.positions
        rest = gram.gram_without(
            self.source, self.shift, grams=grams, rows=rows_in_grams, excluded=excluded
        )
        root = least_squares.root_of_gram(rest[first:, first:])
        if root is not None:
            return root
        return gram.accurate_root(self.source, self.shift, first_column=first, excluded=excluded)

    def _can_guard(self, groups: GroupFits, condition: float) -> bool:
        return (
            len(groups.fits) >= USUAL_GROUPS  # With fewer, the guard fires on clean data.
            and condition < _GUARD_CONDITION
            and not _agree_to_rounding(groups)
            and self.model.final_slopes is None
        )


def _largest_residuals(pilots: Floats, first_column: int, rows: Floats) -> Floats:
    """Each row's largest absolute residual under any of the pilots."""
    columns = rows[:, first_column:]
    residuals = (np.abs(columns @ least_squares.residual_contrast(pilot)) for pilot in pilots)
    return np.asarray(functools.reduce(np.maximum, residuals))


def _agree_to_rounding(groups: GroupFits) -> bool:
    selected = groups.grams[groups.selected]
    weight = selected[0, 0]
    target_squares = selected[-1, -1]
    return bool(groups.selected_radius**2 * weight <= discount.ROUNDING**2 * target_squares)
