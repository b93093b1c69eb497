"""The test of a window against its baseline."""

import dataclasses
import functools

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.intervals import clipped, tuned
from tailsafe.intervals.known_range import range_limits
from tailsafe.intervals.moment_bound import bound_of, catoni_limits
from tailsafe.intervals.quantiles import student
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.changes import LEVELS, STEP, WINDOW_BLOCKS, Reference
from tailsafe.kernels.limits import Limits
from tailsafe.kernels.window_test import describe, shift_limits
from tailsafe.summaries.summary import Summaries

ROWS_PER_ERROR_RATE = 10**6  # The error rate is that of a false alarm in this many rows.
_MOST_CONFIDENCE = 0.9999  # Beyond it, a test's own error rate is lost in rounding.
_LARGE_N = np.array([10**9])


class Alarm:
    """Each of the levels gets an equal part of the error rate, and spreads it over its tests."""

    def __init__(self, settings: Settings) -> None:
        if settings.confidence_level > _MOST_CONFIDENCE:
            raise InputError(
                f"to detect changes, confidence_level must be at most {_MOST_CONFIDENCE}, "
                f"got {settings.confidence_level!r}"
            )
        # A log's order is time, unless the user has said that it means nothing.
        self._settings = dataclasses.replace(
            settings,
            anytime=False,
            horizon=None,
            alternative="two-sided",
            independent=bool(settings.independent),
        )
        self._is_proved = settings.has_moment_bound or self._settings.has_needed_ends
        self._fewest = max(tuned.fewest_values(settings.outliers), tuned.FEWEST_DIFFERING)
        rows_between_tests = STEP << np.arange(LEVELS)
        self._deltas = settings.delta / LEVELS * rows_between_tests / ROWS_PER_ERROR_RATE

    @functools.cached_property
    def bars(self) -> Floats:
        """For each level, how many standard errors make a window worth testing."""
        quantiles = [student(_LARGE_N, delta / 2) for delta in self._deltas]
        return np.concatenate(quantiles) * tuned.CHANGE_SCREEN

    def reference(self, earlier: Summaries) -> Reference:
        settings = self._settings
        if earlier.n[0] < self._fewest:
            return Reference(mean=0.0, std=0.0, inflation=1.0)
        rules = clipped.mean_rules(self._at(self._deltas[0]))
        mean, std, inflation = describe(earlier.arrays, WINDOW_BLOCKS * STEP, rules, tuned.LOCAL)
        if settings.has_moment_bound:
            std = max(std, bound_of(settings).spread)
        return Reference(mean, std, 1.0 if self._is_proved else inflation)

    def direction(self, both: Summaries, level: int) -> int:
        """For a baseline and a window: 1 if the mean is shown to rise, -1 to fall, or else 0."""
        if both.n.min() < self._fewest:
            return 0
        if self._is_proved:
            low, high = self._proved(both, self._deltas[level])
        else:
            settings = self._at(self._deltas[level])
            [quantile] = student(both.n.min(keepdims=True), settings.side_delta)
            low, high = shift_limits(
                both.arrays, quantile, clipped.mean_rules(settings), tuned.LOCAL
            )
        return int(low > 0) - int(high < 0)

    def windows(self, summaries: Summaries, level: int) -> Limits:
        """The clipped means, and the clip levels, that this level's test uses."""
        return clipped.windows(summaries, self._at(self._deltas[level]))

    def _at(self, delta: float) -> Settings:
        return dataclasses.replace(self._settings, confidence_level=1 - delta)

    def _proved(self, both: Summaries, delta: float) -> tuple[float, float]:
        settings = self._at(delta / 2)
        if settings.has_moment_bound:
            limits = catoni_limits(both, settings)
        else:
            limits = range_limits(both, both.plain_means(), settings)
        baseline, window = limits.at(0), limits.at(1)
        return window.low - baseline.high, window.high - baseline.low
