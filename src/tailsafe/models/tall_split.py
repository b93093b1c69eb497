"""One pass over tall data: set the suspects aside, and reduce the rest to a triangular matrix."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.vectors import length
from tailsafe.models import discount
from tailsafe.models.families import Family
from tailsafe.models.refit import reaches_of, sizes_of
from tailsafe.models.setting import Setting
from tailsafe.summaries import gram
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_largest import split_largest
from tailsafe.summaries.design_survey import Scales, importance_of
from tailsafe.summaries.sources import Source

_SUSPECTS_PER_TREND_ROW = 2  # The fit will move, and other rows will then be the largest.
_SUSPECTS_PER_OUTLIER = 2
_MOST_WAITING_CELLS = 2**16  # Of the blocks' suspects, before the least suspect are let go.


class Rest(NamedTuple):
    """The rows that keep their full weight, at the coefficients of the pass.

    Attributes:
        root: The triangular root of the weighted `[1, X, working residual]`. For least squares it
            gives their loss at any coefficients, and otherwise Newton's quadratic model of it.
        loss: Their loss.
        mean_slope: How fast their predicted total grows with the intercept.
        size: The norm of their sizes.
        reach: The norm of their reaches.
    """

    root: Floats
    loss: float = 0.0
    mean_slope: float = 0.0
    size: float = 0.0
    reach: float = 0.0

    def merge(self, other: "Rest") -> "Rest":
        return Rest(
            root=gram.root_of_rows(self.root, other.root),
            loss=self.loss + other.loss,
            mean_slope=self.mean_slope + other.mean_slope,
            size=math.hypot(self.size, other.size),
            reach=math.hypot(self.reach, other.reach),
        )


class Split(NamedTuple):
    """The suspects, with their positions and reaches, and the rest."""

    suspects: Rows
    positions: Ints
    reaches: Floats
    rest: Rest


def whole_sample(setting: Setting) -> Split:
    """The survey's rows, all as suspects."""
    sample = setting.survey.sample
    no_rest = Rest(root=np.empty((0, sample.width)))
    return Split(sample, setting.survey.positions, np.zeros(len(sample)), no_rest)


def split_rows(source: Source[Rows], setting: Setting, coef: Floats, required: Ints) -> Split:
    """The suspects are the rows that pull hardest on `coef`, and those at `required` positions."""
    count = _SUSPECTS_PER_TREND_ROW * discount.trend_rows(setting.budget)
    count += _SUSPECTS_PER_OUTLIER * setting.outliers
    splitter = _Splitter(
        family=setting.model.family,
        scales=setting.survey.features,
        shift=setting.shift,
        usual_weight=setting.survey.usual_weight,
        least_size=setting.least_size,
        coef=coef,
        required=required,
        count=max(count, len(required)),
    )
    split = splitter.trimmed(source.reduce(splitter.split_block, splitter.merge))
    if not np.isfinite(split.rest.root).all():
        raise InputError(gram.TOO_LARGE)
    return split


@dataclass(frozen=True, kw_only=True)
class _Splitter:
    """All that a worker needs."""

    family: Family
    scales: Scales
    shift: Floats
    usual_weight: float
    least_size: float
    coef: Floats
    required: Ints
    count: int

    def split_block(self, rows: Rows, start: int | None) -> Split:
        start = start or 0
        used_targets = rows.y[rows.weights > 0] if rows.has_weights else rows.y
        self.family.require_in_range(used_targets)
        required = self.required - start
        split = self._split(rows, required[(required >= 0) & (required < len(rows))], start)
        return split._replace(positions=split.positions + start)

    def merge(self, first: Split, second: Split) -> Split:
        both = Split(
            suspects=Rows.stacked([first.suspects, second.suspects]),
            positions=np.concatenate([first.positions, second.positions]),
            reaches=np.concatenate([first.reaches, second.reaches]),
            rest=first.rest.merge(second.rest),
        )
        is_crowded = both.suspects.width * len(both.positions) > _MOST_WAITING_CELLS
        return self.trimmed(both) if is_crowded else both

    def trimmed(self, split: Split) -> Split:
        """With all but `count` of the suspects moved into the rest."""
        if len(split.positions) <= self.count:
            return split
        required = np.flatnonzero(np.isin(split.positions, self.required))
        fewer = self._split(split.suspects, required, 0)
        positions = split.positions[fewer.positions]
        return fewer._replace(positions=positions, rest=split.rest.merge(fewer.rest))

    @np.errstate(over="ignore", invalid="ignore")
    def _split(self, rows: Rows, required: Ints, start: int) -> Split:
        feature_shift = self.shift[:-1]
        linear, distances = self.scales.measure(rows, self.coef[1:])
        linear += self.coef[0] + (self.scales.centre - feature_shift) @ self.coef[1:]
        if rows.has_offsets:
            linear += rows.offsets
        y = np.subtract(rows.y, self.shift[-1], dtype=np.float64)
        if not math.isfinite(linear.sum() + y.sum()):
            rows.require_finite(start)

        terms = self.family.terms(y, linear)
        importance = importance_of(rows.weights, self.usual_weight) if rows.has_weights else 1.0
        sizes = sizes_of(terms.scores, importance)
        reaches = reaches_of(sizes, distances, self.least_size)
        in_rest = rows.weights_or_ones().astype(np.float64)
        is_unused = in_rest == 0
        reaches[is_unused] = 0.0
        reaches[required] = discount.LARGEST_SIZE
        chosen, rest_reach = split_largest(reaches, self.count)

        in_rest[chosen] = 0.0
        left_out = np.flatnonzero(in_rest == 0)
        residuals = terms.scores / terms.curvatures
        curvatures = in_rest * terms.curvatures
        for column in (residuals, curvatures, sizes, terms.losses):
            column[left_out] = 0.0  # They may have overflowed.
        rest = Rest(
            root=gram.root_of_block(
                Rows(rows.X, residuals, curvatures), np.append(feature_shift, 0)
            ),
            loss=float(in_rest @ terms.losses),
            mean_slope=float(in_rest @ np.fmin(terms.mean_slopes, discount.LARGEST_SIZE)),
            size=length(sizes),
            reach=rest_reach,
        )
        return Split(rows[chosen], chosen, reaches[chosen], rest)
