"""`SequentialMedianOfMeans`: the note's construction, as published and sharpened."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from tailsafe import bounds
from tailsafe.core import checks, majority
from tailsafe.core.dealing import ROUND_ROBIN
from tailsafe.core.sequential import Design
from tailsafe.core.summary import Summaries
from tailsafe.core.types import Alternative, Array, Floats, Guarantee, Ints, Seed
from tailsafe.means.readout import check_bound, open_side
from tailsafe.means.results import Estimate
from tailsafe.means.sequential_groups import (
    ConfidenceSequence,
    SequenceGroups,
    WeightedGroups,
    Weights,
)
from tailsafe.means.settings import Settings
from tailsafe.means.stream import Stream
from tailsafe.state import documents
from tailsafe.state.documents import Document, PathLike


class SequentialMedianOfMeans(Stream):
    """A confidence sequence from the median of a fixed number of growing groups.

    `finite-sample` and anytime, for values with a constant conditional mean and a conditional
    standard deviation of at most `sigma`. This is the construction of *A sequential median-of-means
    template* (2024) with exact binomial constants. `MeanMonitor` is several times narrower still.

    Args:
        sigma: An upper bound on the standard deviation.
        confidence_level: From 0.5 to `1 - 1e-12`.
        outliers: How many values may have been replaced by garbage.
        alternative: `"greater"` gives only a lower limit, and `"less"` only an upper one.
        n_groups: By default, the number that gives the tightest interval.
        weights: The note's `lambda`: maps an array of positions in a group, from 1, to positive
            weights, of the order of `1 / (sigma * sqrt(i))`. It must not look at the data.
        rng: The seed for dealing values into groups.

    Examples:
        >>> import numpy as np
        >>> x = np.random.default_rng(0).exponential(2, 5000)
        >>> SequentialMedianOfMeans(sigma=2).update(x).result()
        2.028, 95% interval [1.681, 2.374] (finite-sample, anytime, n = 5,000)
    """

    KIND = "SequentialMedianOfMeans"
    _groups: WeightedGroups | SequenceGroups

    def __init__(
        self,
        *,
        sigma: float,
        confidence_level: float = 0.95,
        outliers: int = 0,
        alternative: Alternative = "two-sided",
        n_groups: int | None = None,
        weights: Weights | None = None,
        rng: Seed = 0,
    ) -> None:
        sigma = checks.positive("sigma", sigma)
        settings = Settings(confidence_level, sigma, None, outliers, True, None, alternative)
        super().__init__(settings)
        odds = functools.partial(
            majority.cantelli_odds, side_delta=settings.side_delta, outliers=settings.outliers
        )
        if n_groups is None:
            n_groups = majority.best_odd_count(lambda k: k * odds(k), settings.outliers)
        n_groups = checks.group_count(n_groups)
        design = Design(odds(n_groups), sigma, checks.seed(rng), published=False)
        self._groups = WeightedGroups(n_groups, design, weights)

    @classmethod
    def as_published(cls, *, sigma: float, confidence_level: float = 0.95) -> Self:
        """The note's Proposition 1: its groups, weights, round robin and radius."""
        stream = cls(sigma=sigma, confidence_level=confidence_level)
        design = Design(bounds.PUBLISHED_ODDS, float(sigma), ROUND_ROBIN, published=True)
        stream._groups = WeightedGroups(
            bounds.note_groups(confidence_level=confidence_level), design
        )
        return stream

    @classmethod
    def from_sequences(
        cls,
        make_sequence: Callable[[float], ConfidenceSequence],
        *,
        confidence_level: float = 0.95,
        outliers: int = 0,
        alternative: Alternative = "two-sided",
        n_groups: int | None = None,
        rng: Seed = 0,
    ) -> Self:
        """The note's template, for independent values, with any confidence sequence per group.

        `make_sequence(confidence_level)` returns a new two-sided sequence with `update(array)` and
        `result()`, whose result has `estimate`, `low` and `high`. The guarantee is `finite-sample`
        if those results say that theirs is. Only tailsafe's own sequences can be saved.

        Examples:
            >>> from tailsafe import MeanMonitor
            >>> stream = SequentialMedianOfMeans.from_sequences(
            ...     lambda level: MeanMonitor(moment=(1.5, 4), confidence_level=level)
            ... )
            >>> stream.update([1, 2, 3] * 1000).result().guarantee
            'finite-sample'
        """
        settings = Settings(confidence_level, None, None, outliers, True, None, alternative)
        stream = cls.__new__(cls)
        Stream.__init__(stream, settings)
        stream._groups = SequenceGroups.new(make_sequence, settings, n_groups, checks.seed(rng))
        return stream

    @property
    def n_groups(self) -> int:
        return self._groups.n_groups

    def result(self) -> Estimate[float]:
        """The current estimate and interval. Look as often as you like."""
        guarantee: Guarantee = self._groups.guarantee()
        return dataclasses.replace(super().result(), guarantee=guarantee)

    @classmethod
    def load(cls, path: PathLike, *, weights: Weights | None = None) -> Self:
        """Read a state written by `save`. Custom `weights` are code, so pass them again."""
        return documents.load(path, cls.KIND, functools.partial(cls.from_json, weights=weights))

    def _absorb(self, x: Any) -> None:
        values, summary = self._checked(x)
        if len(values):
            self._groups.advance(
                int(self._summary.n[0]), values, int(summary.n[0]), np.empty((3, 1))
            )
        self._summary = summary

    def _limits(self) -> Floats:
        check_bound(self.summaries, self.settings, self.excused)
        return open_side(self._groups.limits(), self.settings.alternative)

    def _trace(self, values: Array, summary: Summaries, counts: Ints, every: int) -> Floats:
        check_bound(summary, self.settings)
        limits = np.empty((3, len(counts)))
        if len(values):
            self._groups.advance(int(self._summary.n[0]), values, every, limits)
        return open_side(limits, self.settings.alternative)

    def to_json(self) -> Document:
        return super().to_json() | self._groups.to_json()

    @classmethod
    def from_json(cls, content: Document, weights: Weights | None = None) -> Self:
        stream = super().from_json(content)
        if "sequences" in content:
            stream._groups = SequenceGroups.from_json(content, cls)
        else:
            stream._groups = WeightedGroups.from_json(content, weights)
        return stream
