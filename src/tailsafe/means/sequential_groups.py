"""The two kinds of groups behind a sequential median of means.

Each has `advance(n, values, every, out)`, which adds values after the first `n` and fills a column
of `out` at each multiple of `every`, and at the end.
"""

from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np

from tailsafe.core import checks, dealing, majority, sequential
from tailsafe.core.sequential import Design, Groups
from tailsafe.core.summary import read_only
from tailsafe.core.types import Array, Floats, Guarantee
from tailsafe.means.monitor import MeanMonitor
from tailsafe.means.settings import Settings
from tailsafe.means.stream import Saved, Stream, looks
from tailsafe.state.documents import Document, StateError

Weights = Callable[[Array], Any]

_CHUNK = 2**16  # Values per compiled call: their weights stay in cache.
_PROBES = 2.0 ** np.arange(20)  # Positions at which saved custom weights are recognised.


class WeightedGroups:
    """Weighted means with Dubins-Savage radii."""

    def __init__(self, n_groups: int, design: Design, weights: Weights | None = None) -> None:
        if weights is not None and not callable(weights):
            raise TypeError(f"weights must be a function of the position, got {weights!r}")
        self.n_groups, self._design, self._custom = n_groups, design, weights
        self._state = sequential.fresh_groups(n_groups)
        self._latest = np.array([np.nan, -np.inf, np.inf])
        self._weights(np.arange(1.0, 3.0))

    def guarantee(self) -> Guarantee:
        return "finite-sample"

    def limits(self) -> Floats:
        return self._latest.reshape(3, 1).copy()

    def advance(self, n: int, values: Array, every: int, out: Floats) -> None:
        state = Groups(*(part.copy() for part in self._state))  # Custom weights may raise midway.
        column, k = 0, self.n_groups
        for start in range(0, len(values), _CHUNK):
            chunk = read_only(values[start : start + _CHUNK])
            weights = self._weights(np.arange(n // k + 1.0, (n + len(chunk) - 1) // k + 2.0))
            sequential.advance(state, self._design, n, chunk, weights, every, out, column)
            column += (n + len(chunk)) // every - n // every
            n += len(chunk)
        self._state, self._latest = state, out[:, -1].copy()

    def _weights(self, positions: Array) -> Floats:
        if self._design.published:
            return sequential.published_weights(positions)
        if self._custom is None:
            return sequential.default_weights(positions, self._design.odds)
        weights = np.broadcast_to(np.asarray(self._custom(positions), float), positions.shape)
        if (bad := ~((weights > 0) & (weights < np.inf))).any():
            raise ValueError(
                f"weights must be positive and finite, got {weights[bad][0]} at position "
                f"{positions[bad][0]:.0f}"
            )
        return np.asarray(weights * self._design.sigma)

    def to_json(self) -> Document:
        arrays = self._state._asdict() | {"latest": self._latest}
        return {
            "design": self._design._asdict(),
            "groups": {name: list(map(repr, array.tolist())) for name, array in arrays.items()},
            "weights": None if self._custom is None else self._weights(_PROBES).tolist(),
        }

    @classmethod
    def from_json(cls, content: Document, weights: Weights | None) -> Self:
        saved, design = content["groups"], content["design"]
        k = checks.group_count(len(saved["means"]))
        odds, sigma = (checks.positive(name, design[name]) for name in ("odds", "sigma"))
        seed = int(np.int64(design["seed"]))
        groups = cls(k, Design(odds, sigma, seed, bool(design["published"])), weights)
        if (weights is None) != (content["weights"] is None) or (
            weights is not None
            and not np.allclose(groups._weights(_PROBES), content["weights"], atol=0)
        ):
            raise StateError("pass load the same weights that the state was saved with")
        means, radii, totals, groups._latest = (
            np.array(saved[name], float).reshape(size)
            for name, size in (("means", k), ("radii", k), ("totals", 2), ("latest", 3))
        )
        if not (np.isfinite(means).all() and (radii > 0).all() and np.isfinite(totals).all()):
            raise ValueError("its groups are inconsistent")
        groups._state = Groups(means, radii, totals)
        return groups


class ConfidenceSequence(Protocol):
    """What the template asks of each group."""

    def update(self, x: Any, /) -> object: ...

    def result(self) -> Any: ...


class SequenceGroups:
    """Any confidence sequence in each group."""

    def __init__(self, sequences: list[ConfidenceSequence], seed: int, outliers: int) -> None:
        self.n_groups, self._sequences, self._seed = len(sequences), sequences, seed
        for sequence in sequences:
            if isinstance(sequence, Stream):
                sequence.excused = outliers

    @classmethod
    def new(
        cls,
        make_sequence: Callable[[float], ConfidenceSequence],
        settings: Settings,
        n_groups: int | None,
        seed: int,
    ) -> Self:
        k = max(3, 2 * settings.outliers + 1) if n_groups is None else checks.group_count(n_groups)
        failures = majority.failures_needed(k, settings.outliers)
        chance = min(majority.tolerable_chance(k, failures, settings.delta), 0.5)
        sequences = [make_sequence(1 - chance) for _ in range(k)]
        if len(set(map(id, sequences))) < k:
            raise ValueError("make_sequence must return a new sequence each time that it is called")
        for stream in (sequence for sequence in sequences if isinstance(sequence, Stream)):
            if (level := stream.settings.confidence_level) < 1 - chance:
                raise ValueError(
                    f"make_sequence was asked for the level {1 - chance}, but used {level}"
                )
        return cls(sequences, seed, settings.outliers)

    def guarantee(self) -> Guarantee:
        results = [sequence.result() for sequence in self._sequences]
        proved = all(
            getattr(result, "guarantee", None) == "finite-sample"
            and getattr(result, "anytime", True)
            for result in results
        )
        return "finite-sample" if proved else "approximate"

    def limits(self) -> Floats:
        results = [sequence.result() for sequence in self._sequences]
        estimates, lows, highs = np.sort([[r.estimate, r.low, r.high] for r in results], axis=0).T
        started = estimates[~np.isnan(estimates)]
        estimate = np.median(started) if len(started) else np.nan
        low, high = lows[self.n_groups // 2], highs[(self.n_groups - 1) // 2]
        return np.array([[estimate], [np.fmin(low, estimate)], [np.fmax(high, estimate)]])

    def advance(self, n: int, values: Array, every: int, out: Floats) -> None:
        done = n
        for column, count in enumerate(looks(n, n + len(values), every).tolist()):
            arrivals = values[done - n : count - n]
            hands = dealing.members(done, len(arrivals), self.n_groups, self._seed)
            for sequence, rows in zip(self._sequences, hands, strict=True):
                if len(rows):
                    sequence.update(arrivals[rows])
            out[:, column : column + 1], done = self.limits(), count

    def to_json(self) -> Document:
        saved = []
        for sequence in self._sequences:
            if not isinstance(sequence, Saved):
                raise TypeError(f"only tailsafe's own sequences can be saved, got {sequence!r}")
            saved.append({"kind": sequence.KIND, "content": sequence.to_json()})
        return {"sequences": saved, "seed": self._seed}

    @classmethod
    def from_json(cls, content: Document, nested: Any) -> Self:
        kinds = {kind.KIND: kind for kind in (MeanMonitor, nested)}
        sequences = [kinds[s["kind"]].from_json(s["content"]) for s in content["sequences"]]
        checks.group_count(len(sequences))
        return cls(sequences, int(np.int64(content["seed"])), int(content["settings"]["outliers"]))
