"""`select`: Hsu and Sabato's median in any metric space."""

import itertools
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.results import Result
from tailsafe.base.types import Floats
from tailsafe.data.arrays import refuse_lazy
from tailsafe.medians.distances import Distance, Oracle, distance_rows, oracle_rows
from tailsafe.medians.rules import RULES, Rule, choose

MOST_CANDIDATES = 100_000  # Time grows with the square of their number.


@dataclass(frozen=True, repr=False)
class Selection(Result):
    """The point that a rule chose.

    Attributes:
        index: Its position among the points that could be chosen.
        value: The point itself.
        radius: More than half of the candidates lie within this distance of it.
        radii: The same radius for every point that could be chosen.
    """

    index: int
    value: Any
    radius: float
    radii: Floats

    def __repr__(self) -> str:
        radius = text.number(self.radius)
        return f"Point {self.index} of {len(self.radii):,} (radius {radius}): {self.value!r}"


def select(
    candidates: Iterable[Any],
    *,
    metric: Distance = "euclidean",
    rule: Rule = "median-distance",
    among: Iterable[Any] | None = None,
    oracles: Sequence[Oracle] | None = None,
) -> Selection:
    """Choose the candidate that lies closest to a majority of the others.

    If more than half of the candidates are within `eps` of the truth, the choice is within `3 eps`
    of it, whatever the rest are (Hsu and Sabato, Algorithm 2 and Proposition 8). Memory is linear
    in the number of candidates. `bounds.approximation_factor` has the factor for each rule.

    Args:
        candidates: Numbers, arrays of one shape, or any objects that `metric` can measure.
        metric: A name that `scipy.spatial.distance.cdist` knows; `"spectral"` or `"frobenius"` for
            matrices; a function of two points; or a matrix of distances, with a column for each
            candidate. `"precomputed"` says that `candidates` is that matrix.
        rule: `"median-distance"` is Algorithm 2. `"sum-of-distances"` gives the medoid.
        among: Other points to choose from, in place of the candidates. If they include the truth,
            the factor is 2, or 5 with `oracles`.
        oracles: In place of `metric`, a function for each candidate that estimates the distance
            from any point to it (Algorithm 3). They need not be symmetric. If more than half of the
            candidates are within `eps` and have an oracle that is right within a factor of 2, the
            choice is within `9 eps`.

    Returns:
        A `Selection`: the chosen point, its position, and the radius that holds a majority.

    Raises:
        ValueError: If there are no candidates or over 100,000, if a distance is negative or NaN,
            or if an option is unknown or conflicts with another.
        TypeError: If `candidates` is not a sequence, or a named `metric` meets other than numbers.

    Examples:
        >>> select([1.0, 1.2, 0.9, 1.1, 250.0])
        Point 0 of 5 (radius 0.1): 1.0
        >>> select([{"a", "b"}, {"a"}, {"x", "y"}], metric=lambda s, t: len(s ^ t)).index
        0
    """
    checks.one_of("rule", rule, RULES)
    pool = _sequence(candidates, "candidates")
    points = pool if among is None else _sequence(among, "among")
    if isinstance(metric, str) and metric == "precomputed":
        metric = pool
    if oracles is None:
        rows = distance_rows(points, pool, metric)
    else:
        _check_options_for_oracles(metric, rule)
        oracles = list(oracles)
        if len(oracles) != len(pool) or not all(map(callable, oracles)):
            found = reprlib.repr(oracles)
            raise InputError(f"oracles must hold {len(pool)} functions, got {found}")
        rows = oracle_rows(points, oracles)
    index, radii = choose(rows, rule)
    return Selection(index=index, value=points[index], radius=float(radii[index]), radii=radii)


def _check_options_for_oracles(metric: Distance, rule: Rule) -> None:
    is_default_metric = isinstance(metric, str) and metric == "euclidean"
    if not is_default_metric:
        raise InputError("give metric or oracles, not both")
    if rule != "median-distance":
        raise InputError(
            f"oracles cannot be used with rule={rule!r}: one bad oracle would decide it"
        )


def _sequence(items: Any, name: str) -> Any:
    """The points as an array or a list."""
    refuse_lazy(items, name)
    is_array_like = hasattr(items, "__array__")
    is_collection = is_array_like or isinstance(items, Iterable)
    if not is_collection or isinstance(items, str | Mapping):
        raise TypeError(f"{name} must be a sequence, got {reprlib.repr(items)}")
    sequence: Any
    if is_array_like:  # Iterating over a frame would give its columns.
        sequence = np.asanyarray(items)
    else:
        sequence = list(itertools.islice(items, MOST_CANDIDATES + 1))
    if not 0 < len(sequence) <= MOST_CANDIDATES:
        found = "more" if len(sequence) else "none"
        raise InputError(f"{name} must hold from 1 to {MOST_CANDIDATES:,} points, got {found}")
    return sequence
