"""The sequential median of means: weighted group means, with Dubins-Savage radii."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from tailsafe import bounds
from tailsafe.base import checks
from tailsafe.base.errors import InputError, StateError
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array, Floats, Guarantee, Ints
from tailsafe.intervals import majority
from tailsafe.intervals.dubins_savage import default_weights, published_weights
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import sequential
from tailsafe.kernels.dealing import ROUND_ROBIN
from tailsafe.kernels.jit import read_only
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.kernels.sequential import Design, Groups

WeightRule: TypeAlias = Callable[[Array], Any]

_CHUNK = 2**16  # Values per call of the kernel: their weights stay in cache.
_PROBES = 2.0 ** np.arange(20)  # Positions at which saved custom weights are recognised.


class WeightedGroups:
    """The groups' running means and radii, and the interval that they last gave."""

    def __init__(self, n_groups: int, design: Design, weights: WeightRule | None = None) -> None:
        if weights is not None and not callable(weights):
            raise TypeError(f"weights must be a function of the position, got {weights!r}")
        self.n_groups = n_groups
        self._design = design
        self._custom_weights = weights
        self._state = Groups(np.zeros(n_groups), np.full(n_groups, np.inf), np.zeros(2))
        self._latest = Interval(math.nan, -math.inf, math.inf)
        self._weights(np.array([1.0, 2.0]))  # Weights that are bad from the start fail now.

    @classmethod
    def sharpened(
        cls, settings: Settings, n_groups: int | None, weights: WeightRule | None, seed: int
    ) -> Self:
        """With exact binomial constants and, by default, the best number of groups."""
        assert settings.sigma is not None

        def odds(count: int) -> float:
            return majority.cantelli_odds(count, settings.side_delta, settings.outliers)

        if n_groups is None:
            n_groups = majority.best_odd_count(lambda count: count * odds(count), settings.outliers)
        n_groups = checks.n_groups(n_groups)
        return cls(n_groups, Design(odds(n_groups), settings.sigma, seed, published=False), weights)

    @classmethod
    def as_published(cls, sigma: float, confidence_level: float) -> Self:
        design = Design(bounds.PUBLISHED_ODDS, sigma, ROUND_ROBIN, published=True)
        return cls(bounds.note_groups(confidence_level=confidence_level), design)

    def guarantee(self) -> Guarantee:
        return "finite-sample"

    def interval(self) -> Interval:
        return self._latest

    def advance(self, n: int, values: Array, every: int) -> Limits:
        """Add values after the first `n`, and return the interval at each of their `looks`."""
        if len(values) == 0:
            return Limits.unbounded(0)
        limits = Limits.unbounded(len(looks(n, n + len(values), every)))
        state = Groups(*(part.copy() for part in self._state))  # Custom weights may raise midway.
        look = 0
        for start in range(0, len(values), _CHUNK):
            chunk = read_only(values[start : start + _CHUNK])
            first_round = n // self.n_groups + 1.0
            last_round = (n + len(chunk) - 1) // self.n_groups + 1.0
            weights = self._weights(np.arange(first_round, last_round + 1))
            sequential.advance(state, self._design, n, chunk, weights, every, limits, look)
            look += (n + len(chunk)) // every - n // every
            n += len(chunk)
        self._state = state
        self._latest = limits.at(-1)
        return limits

    def _weights(self, positions: Array) -> Floats:
        """The weights at these positions in a group, in units of `1 / sigma`."""
        if self._design.published:
            return published_weights(positions)
        if self._custom_weights is None:
            return default_weights(positions, self._design.odds)
        given = np.asarray(self._custom_weights(positions), float)
        weights = np.broadcast_to(given, positions.shape)
        is_bad = ~((weights > 0) & (weights < np.inf))
        if is_bad.any():
            raise InputError(
                f"weights must be positive and finite, got {weights[is_bad][0]} at position "
                f"{positions[is_bad][0]:.0f}"
            )
        return np.asarray(weights * self._design.sigma)

    def _fingerprint(self) -> list[float] | None:
        """Enough of any custom weights to recognise them again."""
        if self._custom_weights is None:
            return None
        return [float(weight) for weight in self._weights(_PROBES)]

    def to_json(self) -> Document:
        arrays = self._state._asdict() | {"latest": np.array(self._latest)}
        # As text, because JSON has no infinity.
        groups = {name: list(map(repr, array.tolist())) for name, array in arrays.items()}
        return {"design": self._design._asdict(), "groups": groups, "weights": self._fingerprint()}

    @classmethod
    def from_json(cls, content: Document, weights: WeightRule | None) -> Self:
        saved = content["groups"]
        n_groups = checks.n_groups(len(saved["means"]))
        design = Design(
            odds=checks.positive("odds", content["design"]["odds"]),
            sigma=checks.positive("sigma", content["design"]["sigma"]),
            seed=saved_seed(content["design"]["seed"]),
            published=bool(content["design"]["published"]),
        )
        groups = cls(n_groups, design, weights)
        if not _are_same_weights(groups._fingerprint(), content["weights"]):
            raise StateError("pass load the same weights that the state was saved with")
        means = np.array(saved["means"], float).reshape(n_groups)
        radii = np.array(saved["radii"], float).reshape(n_groups)
        totals = np.array(saved["totals"], float).reshape(2)
        if not (np.isfinite(means).all() and (radii > 0).all() and np.isfinite(totals).all()):
            raise ValueError("its groups are inconsistent")
        groups._state = Groups(means, radii, totals)
        groups._latest = Interval(*map(float, saved["latest"]))
        return groups


def saved_seed(saved: Any) -> int:
    """A seed from a state file, which raises unless the kernels can take it."""
    seed = int(np.int64(saved))
    if seed < ROUND_ROBIN:
        raise ValueError(f"its seed is {seed}")
    return seed


def _are_same_weights(given: list[float] | None, saved: list[float] | None) -> bool:
    if given is None or saved is None:
        return given is saved
    return np.allclose(given, saved, atol=0)


def looks(start: int, stop: int, every: int) -> Ints:
    """The multiples of `every` between `start` and `stop`, and then `stop` if it is further on."""
    if stop <= start:
        return np.empty(0, np.int64)
    first = (start // every + 1) * every
    return np.append(np.arange(first, stop, every), stop)


def stops_at_looks(values: Array, counts: Ints) -> Ints:
    """How many rows hold each count of values. The last also takes any missing ones at the end."""
    stops = np.flatnonzero(~np.isnan(values))[counts - 1] + 1
    stops[-1:] = len(values)
    return stops
