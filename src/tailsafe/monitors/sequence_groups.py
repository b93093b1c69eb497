"""The groups of `SequentialMedianOfMeans.from_sequences`, each any confidence sequence."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.state_files import Document
from tailsafe.base.types import Array, Guarantee
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import dealing
from tailsafe.kernels.limits import Interval, Limits
from tailsafe.means import template
from tailsafe.means.sequential import looks, saved_seed
from tailsafe.monitors.saved import Saved
from tailsafe.monitors.stream import Stream


class ConfidenceSequence(Protocol):
    """What the template asks of each group."""

    def update(self, x: Any, /) -> object: ...

    def result(self) -> Any: ...


class SequenceGroups:
    """It has the same verbs as `WeightedGroups`."""

    def __init__(self, sequences: Sequence[ConfidenceSequence], seed: int, outliers: int) -> None:
        self.n_groups = len(sequences)
        self._sequences = sequences
        self._seed = seed
        for sequence in sequences:
            if isinstance(sequence, Stream):
                sequence.outer_outliers = outliers

    @classmethod
    def new(
        cls,
        make_sequence: Callable[[float], ConfidenceSequence],
        settings: Settings,
        n_groups: int | None,
        seed: int,
    ) -> Self:
        n_groups, level = template.plan_groups(settings, n_groups)
        sequences = [make_sequence(level) for _ in range(n_groups)]
        if len(set(map(id, sequences))) < n_groups:
            raise InputError("make_sequence must return a new sequence each time that it is called")
        for sequence in sequences:
            if isinstance(sequence, Stream) and sequence.settings.confidence_level < level:
                raise InputError(
                    f"make_sequence was asked for the level {level}, "
                    f"but used {sequence.settings.confidence_level}"
                )
        return cls(sequences, seed, settings.outliers)

    def guarantee(self) -> Guarantee:
        for sequence in self._sequences:
            result = sequence.result()
            is_proved = getattr(result, "guarantee", None) == "finite-sample"
            if not (is_proved and getattr(result, "anytime", True)):
                return "approximate"
        return "finite-sample"

    def interval(self) -> Interval:
        results = [sequence.result() for sequence in self._sequences]
        intervals = [Interval(result.estimate, result.low, result.high) for result in results]
        return template.median_of(Limits.of(intervals))

    def advance(self, n: int, values: Array, every: int) -> Limits:
        """Add values after the first `n`, and return the interval at each of their `looks`."""
        intervals = []
        done = n
        for count in looks(n, n + len(values), every).tolist():
            arrivals = values[done - n : count - n]
            hands = dealing.members(done, len(arrivals), self.n_groups, self._seed)
            for sequence, rows in zip(self._sequences, hands, strict=True):
                if len(rows):
                    sequence.update(arrivals[rows])
            intervals.append(self.interval())
            done = count
        return Limits.of(intervals)

    def to_json(self) -> Document:
        saved = []
        for sequence in self._sequences:
            if not isinstance(sequence, Saved):
                raise TypeError(f"only tailsafe's own sequences can be saved, got {sequence!r}")
            saved.append({"kind": sequence.KIND, "content": sequence.to_json()})
        return {"sequences": saved, "seed": self._seed}

    @classmethod
    def from_json(cls, content: Document, kinds: Sequence[type[Stream]]) -> Self:
        """Each saved sequence must be of one of these kinds."""
        by_name = {kind.KIND: kind for kind in kinds}
        sequences = [
            by_name[saved["kind"]].from_json(saved["content"]) for saved in content["sequences"]
        ]
        checks.n_groups(len(sequences))
        return cls(sequences, saved_seed(content["seed"]), int(content["settings"]["outliers"]))
