"""Regression from Gram matrices: Hsu and Sabato's Algorithm 4, and the refit that it steers.

The refit looks closely only at the suspects, the rows with the largest residuals under the selected
fit. All other rows keep full weight, and enter through one triangular matrix.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.kernels.vectors import length
from tailsafe.medians.rules import choose
from tailsafe.models import discount, least_squares
from tailsafe.models.grouping import Discounted, Grouping, LinearFit, median_shares
from tailsafe.summaries import design
from tailsafe.summaries.design import NO_ROWS, Largest, Rows, Survey
from tailsafe.summaries.gram import root_of_rows
from tailsafe.summaries.sources import Source

_MOST_ROUNDS = 12  # Clean data take 2 and heavy tails about 4; a rare category's weight regrows.
_SCREENED = 5  # Wild rows kept out of the pilot when its groups are too few to outvote them.
_CONSISTENT = 3.0  # Standard deviations within which a row agrees with the others' fit.
_WILD_LEVERAGE = 1e3  # A row that outweighs all the others by this much gets no benefit of doubt.
_EXACT = 1e-7  # Residuals this small, against the target's spread, are rounding.


@dataclass(frozen=True)
class Model:
    """`final_slopes`, if given, replaces least squares in the last solve.

    It takes the triangular root of the weighted and centred `[X, y]`.
    """

    has_intercept: bool
    ridge: float = 0.0
    whole_sample: bool = False
    final_slopes: Callable[[Floats], Floats] | None = None

    @property
    def first(self) -> int:
        """The first column of `[1, X, y]` in use."""
        return int(not self.has_intercept)


class _Groups(NamedTuple):
    """Algorithm 4's outcome: each group's Gram matrix, norm, fit and radius."""

    grams: Floats
    norms: Floats
    fits: Floats
    radii: Floats

    @property
    def chosen(self) -> int:
        return int(self.radii.argmin())

    @property
    def radius(self) -> float:
        return float(self.radii.min())

    def pilots(self, first: int) -> Floats:
        """Two fits to take residuals from: a wild row hides only from its own group's fit."""
        # A column that most groups never see has a coefficient that one outlier may have set.
        seen = np.count_nonzero(np.diagonal(self.grams, axis1=1, axis2=2)[:, first:-1], axis=0)
        best = np.argsort(self.radii, kind="stable")[: min(2, np.isfinite(self.radii).sum())]
        return np.where(2 * seen > len(self.grams), self.fits[best], 0.0)

    @property
    def is_exact(self) -> bool:
        """Whether the fits agree to within rounding."""
        gram = self.grams[self.chosen]
        return bool(self.radius**2 * gram[0, 0] <= _EXACT**2 * gram[-1, -1])


@serial_blas
def fit_tall(source: Source[Rows], model: Model, grouping: Grouping) -> LinearFit:
    source = source.positioned()
    survey = design.survey(source)
    centre = survey.centre
    shift = centre if model.has_intercept else np.zeros(len(centre))
    unknowns = len(centre) - model.first
    wanted = unknowns + discount.SURPRISE
    n_differing = design.count_differing(source, centre, math.ceil(max(4 * wanted, 45)))
    is_refit = grouping.method == "refit"
    k = grouping.count(survey.n, unknowns, n_differing, strict=not is_refit)
    screened = None
    if is_refit and (count := grouping.outliers + _SCREENED * (k < discount.SAFE_GROUPS)):
        screened = _screen(source, survey, shift, min(count, survey.n // 4))
    excluded = NO_ROWS if screened is None else screened.positions
    groups = _algorithm_4(design.group_grams(source, shift, k, grouping.seed, excluded), model)
    if is_refit:
        budget = discount.discount_budget(wanted, n_differing)
        coef, rows = _refit(
            source, shift, model, groups, screened, survey.n, budget, grouping.outliers
        )
    elif grouping.method == "select":
        coef, rows = groups.fits[groups.chosen], Discounted()
    else:
        coef, rows = _geometric_median(groups), Discounted()
    slopes = coef[1 - model.first :]
    intercept = coef[0] + shift[-1] - shift[:-1] @ slopes if model.has_intercept else 0.0
    return LinearFit(slopes, float(intercept), k, rows)


def _screen(source: Source[Rows], survey: Survey, shift: Floats, count: int) -> Largest | None:
    """The rows that lie furthest out in any one column."""
    shrink, offset = survey.shrink(), survey.centre - shift

    def size_of(rows: Floats) -> Floats:
        return np.asarray((np.abs(rows[:, 1:] - rows[:, :1] * offset) * shrink).max(axis=1))

    return design.largest_rows(source, shift, size_of, count) if count else None


def _algorithm_4(grams: Floats, model: Model) -> _Groups:
    totals = grams[:, 0, 0]
    moments = (
        grams[:, model.first :, model.first :] / np.where(totals > 0, totals, 1)[:, None, None]
    )
    slopes = np.arange(1 - model.first, moments.shape[1] - 1)
    moments[:, slopes, slopes] += model.ridge / totals.sum()
    fits, norms = least_squares.group_fits(moments), moments[:, :-1, :-1]
    if model.whole_sample:
        norms = np.broadcast_to(np.average(norms, axis=0, weights=totals), norms.shape)
    chosen, radii = choose([least_squares.fit_distances(fits, fits, norms)])
    if not np.isfinite(radii[chosen]):
        raise InputError(design.TOO_LARGE)
    return _Groups(grams, norms, fits, radii)


def _geometric_median(groups: _Groups) -> Floats:
    """In the mean norm of the groups near the selected one, which wild rows have not stretched."""
    pilot = groups.fits[groups.chosen]
    near = least_squares.fit_distances(pilot[None], groups.fits, groups.norms)[0] <= groups.radius
    norm = groups.norms[near].mean(axis=0)
    scale = np.sqrt(np.where(norm.diagonal() > 0, norm.diagonal(), 1))
    strengths, axes = np.linalg.eigh(norm / scale / scale[:, None])
    shares = median_shares(((groups.fits - pilot) * scale) @ (axes * np.sqrt(strengths.clip(0))))
    return np.asarray(shares[shares > 0] @ groups.fits[shares > 0])


def _refit(
    source: Source[Rows],
    shift: Floats,
    model: Model,
    groups: _Groups,
    screened: Largest | None,
    n: int,
    budget: float,
    outliers: int,
) -> tuple[Floats, Discounted]:
    pilots = groups.pilots(model.first)
    count = math.ceil(min(8 * budget, budget + 120)) + 2 * outliers  # Well over those discounted.
    suspects, rest = _split_off_suspects(source, shift, model, groups, screened, pilots, count)
    refit = _Refit(rest, suspects.rows[:, model.first :], model, n, budget, outliers)
    solved, roots = refit.run(pilots)
    coef = solved.coef
    if model.final_slopes is not None:
        coef = refit.penalised(model.final_slopes, roots)
    if model.has_intercept:
        coef[0] += refit.mean_residual(coef)
    # With fewer groups the guard fires on clean data. Past this condition, group fits are rounding.
    can_guard = len(groups.fits) >= discount.USUAL_GROUPS and solved.condition < 1e5
    if can_guard and not groups.is_exact and model.final_slopes is None:
        radius = functools.partial(
            least_squares.fit_radius, fits=groups.fits, matrices=groups.norms
        )
        coef = discount.guarded(coef, groups.fits[groups.chosen], groups.radius, radius)
    return coef, Discounted.of(suspects.positions, roots)


def _split_off_suspects(
    source: Source[Rows],
    shift: Floats,
    model: Model,
    groups: _Groups,
    screened: Largest | None,
    pilots: Floats,
    count: int,
) -> tuple[Largest, Floats]:
    """The suspects, and the triangular root of all the other rows."""
    contrasts = [np.concatenate(([0.0] * model.first, -pilot, [1.0])) for pilot in pilots]

    def size_of(rows: Floats) -> Floats:
        return functools.reduce(np.maximum, (np.abs(rows @ contrast) for contrast in contrasts))

    excluded = NO_ROWS if screened is None else screened.positions
    suspects = design.largest_rows(source, shift, size_of, count, excluded)
    counted = suspects.rows  # The screened rows were never in the groups' sums.
    if screened is not None:
        suspects = suspects.merge(screened, count + len(excluded))
    others = design.gram_without(source, shift, groups.grams, counted, suspects.positions)
    rest = least_squares.root_of_gram(others[model.first :, model.first :])
    if rest is None:
        rest = design.accurate_root(source, shift, model.first, suspects.positions)
    return suspects, rest


class _Refit:
    """Alternate between weighting the suspects by their influence and solving."""

    def __init__(
        self, rest: Floats, suspects: Floats, model: Model, n: int, budget: float, outliers: int
    ) -> None:
        self._rest, self._suspects, self._model = rest, suspects, model
        self._n, self._budget, self._outliers = n, budget, outliers
        self._rounding = _EXACT * length(np.ascontiguousarray(rest[:, -1]))
        self._mild = np.ones(len(suspects))

    def run(self, pilots: Floats) -> tuple[least_squares.Solved, Floats]:
        """The fit, and the square root of each suspect's weight."""
        roots = functools.reduce(np.minimum, (self._weigh(pilot) for pilot in pilots))
        if roots.min(initial=1) < 1 and (exact := self._exact_fit()):
            self._mild[:] = 1.0
            return exact, self._mild
        # With any weight at all, a far-out row could bend the fit toward itself and look innocent.
        roots = np.floor(roots)
        for _ in range(_MOST_ROUNDS):
            solved, previous = self._solve(roots), roots
            roots = self._weigh(solved.coef, solved.whitener, previous)
            if (np.abs(roots - previous) <= 0.03 * roots).all():
                break
        return self._solve(previous, self._model.ridge) if self._model.ridge else solved, previous

    def _exact_fit(self) -> least_squares.Solved | None:
        """Least squares, if it leaves no residual: then a large one only showed a rare category."""
        with np.errstate(over="ignore", invalid="ignore"):
            root = root_of_rows(self._rest, self._suspects)
        is_exact = self._model.ridge == 0 and abs(root[-1, -1]) <= self._rounding
        if is_exact and np.isfinite(root).all():
            solved = least_squares.solve(root, self._model.has_intercept)
            if length(root @ np.append(-solved.coef, 1)) <= self._rounding:
                return solved
        return None

    def _root(self, roots: Floats, ridge: float = 0.0) -> Floats:
        penalty = (
            math.sqrt(ridge) * np.eye(len(self._rest))[1 - self._model.first : -1 if ridge else 0]
        )
        return root_of_rows(self._rest, self._suspects * roots[:, None], penalty)

    def _solve(self, roots: Floats, ridge: float = 0.0) -> least_squares.Solved:
        """Rows are weighed without the penalty, which would make a rare category look wild."""
        return least_squares.solve(self._root(roots, ridge), self._model.has_intercept)

    @np.errstate(over="ignore", invalid="ignore")
    def _weigh(
        self, coef: Floats, whitener: Floats | None = None, roots: Floats | None = None
    ) -> Floats:
        contrast = np.append(-coef, 1)
        sizes = np.abs(self._suspects @ contrast)
        rest = max(length(self._rest @ contrast), self._rounding)
        is_ordinary = np.zeros(len(sizes), bool)
        if whitener is not None and roots is not None:
            whitened = self._suspects[:, :-1] @ whitener
            leverage = (whitened * whitened).sum(axis=1)
            # A far-out row that was left out has a large residual from extrapolation alone.
            noise = math.hypot(rest, length(sizes[roots == 1])) / math.sqrt(self._n)
            is_ordinary = sizes / np.sqrt(1 + leverage * (1 - roots**2)) <= _CONSISTENT * noise
            is_ordinary &= leverage < _WILD_LEVERAGE
            sizes *= np.sqrt(leverage * (self._n / max(whitened.shape[1], 1)))
        sizes = np.fmin(sizes, 1e300)
        limit, garbage = size_limit(np.sort(sizes), rest, self._n, self._budget, self._outliers)
        sizes[is_ordinary] = 0.0
        self._mild = discount.root_weights(sizes, limit * math.sqrt(self._budget), garbage)
        return discount.root_weights(sizes, limit, garbage)

    def penalised(self, final_slopes: Callable[[Floats], Floats], roots: Floats) -> Floats:
        root = self._root(roots)
        if not self._model.has_intercept:
            return final_slopes(root)
        return np.append(0.0, final_slopes(root[1:, 1:]))

    def mean_residual(self, coef: Floats) -> float:
        """Under milder weights than the slopes', which keeps the predicted total right."""
        rows = np.concatenate((self._rest, self._suspects * self._mild[:, None]))
        return float(rows[:, 0] @ (rows @ np.append(-coef, 1)) / (rows[:, 0] @ rows[:, 0]))
