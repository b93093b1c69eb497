"""`SequentialMedianOfMeans`: the note's construction, as published and sharpened."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from tailsafe.base import checks, state_files
from tailsafe.base.atomic import PathLike
from tailsafe.base.state_files import Document
from tailsafe.base.types import Alternative, Array, Seed
from tailsafe.data.arrays import as_vector, for_kernel
from tailsafe.intervals.moment_bound import check_bound
from tailsafe.intervals.readout import Readout, with_limits
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.limits import Limits
from tailsafe.means.sequential import WeightedGroups, WeightRule
from tailsafe.monitors.mean import MeanMonitor
from tailsafe.monitors.sequence_groups import ConfidenceSequence, SequenceGroups
from tailsafe.monitors.stream import Stream
from tailsafe.summaries.summary import Summaries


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
        weights: WeightRule | None = None,
        rng: Seed = 0,
    ) -> None:
        settings = Settings(
            confidence_level=confidence_level,
            sigma=checks.positive("sigma", sigma),
            outliers=outliers,
            anytime=True,
            alternative=alternative,
        )
        super().__init__(settings)
        self._groups = WeightedGroups.sharpened(settings, n_groups, weights, checks.seed(rng))

    @classmethod
    def as_published(cls, *, sigma: float, confidence_level: float = 0.95) -> Self:
        """Return the note's Proposition 1: its groups, weights, round robin and radius."""
        stream = cls(sigma=sigma, confidence_level=confidence_level)
        stream._groups = WeightedGroups.as_published(float(sigma), confidence_level)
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
        `result()`, whose result has `estimate`, `low` and `high`.

        Returns:
            A monitor whose guarantee is `finite-sample` if those results say that theirs is. It
            can be saved only if the sequences are tailsafe's own.

        Raises:
            ValueError: If `make_sequence` returns one object twice, or ignores the level.

        Examples:
            >>> stream = SequentialMedianOfMeans.from_sequences(
            ...     lambda level: MeanMonitor(moment=(1.5, 4), confidence_level=level)
            ... )
            >>> stream.update([1, 2, 3] * 1000).result().guarantee
            'finite-sample'
        """
        settings = Settings(
            confidence_level=confidence_level,
            outliers=outliers,
            anytime=True,
            alternative=alternative,
        )
        stream = cls._blank(settings)
        stream._groups = SequenceGroups.new(make_sequence, settings, n_groups, checks.seed(rng))
        return stream

    @property
    def n_groups(self) -> int:
        """How many groups the values are dealt into."""
        return self._groups.n_groups

    @classmethod
    def load(cls, path: PathLike, *, weights: WeightRule | None = None) -> Self:
        """Return the monitor whose state `save` wrote. Custom `weights` are code: pass them again.

        Raises:
            StateError: If the file is damaged, foreign or too new, or the weights differ.
        """
        return state_files.load(path, cls.KIND, functools.partial(cls.from_json, weights=weights))

    def _absorb(self, x: Any) -> None:
        values = as_vector(x, "x")
        summary = self._including(values)
        self._advance(values, summary, every=int(summary.n[0]))
        self._summary = summary

    def _read_out(self) -> Readout:
        check_bound(self.summaries, self.settings, self.outer_outliers)
        limits = Limits.of([self._groups.interval()])
        return with_limits(limits, self._groups.guarantee(), self.summaries, self.settings)

    def _trace(self, values: Array, summary: Summaries, every: int) -> Limits:
        check_bound(summary, self.settings)
        return self._advance(values, summary, every).claiming(self.settings.alternative)

    def _advance(self, values: Array, summary: Summaries, every: int) -> Limits:
        if summary.missing[0] > self._summary.missing[0]:
            values = values[~np.isnan(values)]
        return self._groups.advance(int(self._summary.n[0]), for_kernel(values), every)

    def to_json(self) -> Document:
        return super().to_json() | self._groups.to_json()

    @classmethod
    def from_json(cls, content: Document, weights: WeightRule | None = None) -> Self:
        stream = super().from_json(content)
        if "sequences" in content:
            stream._groups = SequenceGroups.from_json(content, kinds=(MeanMonitor, cls))
        else:
            stream._groups = WeightedGroups.from_json(content, weights)
        return stream
