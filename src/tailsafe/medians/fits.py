"""`median_of_fits`: make any estimator reliable."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from joblib import Parallel, delayed

from tailsafe import bounds
from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.results import Result, with_notes
from tailsafe.base.types import Ints, Seed
from tailsafe.data.arrays import as_finite, as_numbers, require_values
from tailsafe.data.rows import row_count, take_rows
from tailsafe.kernels import dealing
from tailsafe.medians.distances import Distance, distance_rows, oracle_rows
from tailsafe.medians.geometric import geometric_median
from tailsafe.medians.rules import RULES, choose
from tailsafe.medians.selection import MOST_CANDIDATES

FitRule: TypeAlias = Literal["median-distance", "sum-of-distances", "geometric-median"]

_SMALLEST_GROUP = 20  # By default, groups are fewer sooner than smaller than this.


@dataclass(frozen=True, repr=False)
class Fits(Result):
    """The fits on all the groups, and the one answer made from them.

    Attributes:
        value: The answer.
        index: The group whose fit it is, or None for a geometric median.
        radius: More than half of all the groups' fits lie within this distance of it.
        candidates: Each group's fit, with None where it failed.
        failures: The error of each group that failed, by index.
        notes: Anything that a reader should know, as sentences.
    """

    value: Any
    index: int | None
    radius: float
    candidates: list[Any]
    failures: dict[int, Exception]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        origin = "Geometric median" if self.index is None else f"Fit {self.index}"
        head = f"{origin} of {len(self.candidates):,} (radius {text.number(self.radius)})"
        return with_notes([f"{head}: {self.value!r}"], self.notes)


def median_of_fits(
    fit: Callable[..., Any],
    data: Any,
    *,
    metric: Distance = "euclidean",
    rule: FitRule = "median-distance",
    oracle: Callable[..., Callable[[Any], float]] | None = None,
    n_groups: int | None = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Fits:
    """Run `fit` on disjoint groups of rows, and return an answer that no minority can spoil.

    If one group's fit is within `eps` of the truth with probability 2/3, and rows are independent,
    the answer is within `3 eps` with probability `1 - bounds.selection_failure(n_groups)` (Hsu and
    Sabato, Proposition 9). It keeps whatever bias `fit` has on a sample of one group's size.

    A fit that raises, or returns NaN or infinity, counts as a bad candidate and is reported. If
    half or more do, the first error is raised as the cause of a `RuntimeError`.

    Args:
        fit: Takes one group's rows, and returns a candidate.
        data: An array, list, sparse matrix or frame; or a tuple of them, such as `(X, y)`, whose
            parts `fit` takes as separate arguments.
        metric: As for `select`.
        rule: One of `select`'s, or `"geometric-median"`, which is Euclidean.
        oracle: For Algorithm 3, in place of `metric`. `oracle(candidate, *group)` returns a
            function that estimates the distance from any point to that group's candidate.
        n_groups: By default, enough for `confidence_level`, while groups keep 20 rows.
        confidence_level: Sets the default number of groups: 23 at 95%.
        n_jobs: Fits to run at once, as in joblib.
        rng: The seed for dealing rows into groups.

    Examples:
        >>> x = np.random.default_rng(0).normal(5, 2, 4600)
        >>> x[17] = 1e9
        >>> round(float(median_of_fits(np.std, x).value), 1)
        2.0
    """
    checks.one_of("rule", rule, (*RULES, "geometric-median"))
    is_euclidean = isinstance(metric, str) and metric in ("euclidean", "frobenius")
    if not is_euclidean and (oracle is not None or rule == "geometric-median"):
        raise InputError(f"metric={metric!r} cannot be used with oracle or the geometric median")
    if oracle is not None and rule != "median-distance":
        raise InputError(f"a norm estimated on each group cannot be used with rule={rule!r}")
    parts = data if isinstance(data, tuple) else (data,)
    n = row_count(parts, "data")
    require_values(n, "data")
    k, notes = _group_count(n, n_groups, confidence_level)
    groups = dealing.members(0, n, k, checks.seed(rng))
    outcomes = fit_groups(functools.partial(_with_oracle, fit, oracle), parts, groups, n_jobs)
    failures = {i: outcome for i, outcome in enumerate(outcomes) if isinstance(outcome, Exception)}
    notes += report_failures(failures, k)
    survivors = [i for i in range(k) if i not in failures]
    candidates, oracles = map(list, zip(*(outcomes[i] for i in survivors), strict=True))
    points = candidates
    if rule == "geometric-median":
        points, rule = [geometric_median(as_finite(candidates, "candidates"))], "median-distance"
    rows = oracle_rows(points, oracles) if oracle else distance_rows(points, candidates, metric)
    choice, radii = choose(rows, rule, absent=len(failures))
    index = survivors[choice] if points is candidates else None
    everyone = [None if i in failures else outcomes[i][0] for i in range(k)]
    return Fits(points[choice], index, float(radii[choice]), everyone, failures, notes)


def _group_count(
    n: int, n_groups: int | None, confidence_level: float
) -> tuple[int, tuple[str, ...]]:
    wanted = bounds.selection_groups(confidence_level=confidence_level, exact=True)
    if n_groups is not None:
        return checks.n_groups(checks.whole("n_groups", n_groups, 1, MOST_CANDIDATES), n), ()
    k = checks.n_groups(min(wanted, max(3, (n // _SMALLEST_GROUP - 1) | 1)), n)
    level = text.percent(confidence_level)
    return k, (f"{n:,} rows make only {k} groups, and {level} needs {wanted}.",) * (k < wanted)


def _with_oracle(fit: Callable[..., Any], oracle: Any, *group: Any) -> tuple[Any, Any]:
    candidate = fit(*group)
    if candidate is None:
        raise InputError("the fit returned None")
    numbers = np.zeros(0)
    with contextlib.suppress(TypeError, ValueError):  # Only numbers can be checked.
        numbers = as_numbers(candidate, "the fit")
    if numbers.size:
        as_finite(numbers.reshape(-1), "the fit")
    return candidate, oracle and oracle(candidate, *group)


def fit_groups(
    fit: Callable[..., Any], parts: tuple[Any, ...], groups: list[Ints], n_jobs: int | None
) -> list[Any]:
    """Each group's fit, or the exception that it raised."""
    tasks = (delayed(_attempt)(fit, [take_rows(part, rows) for part in parts]) for rows in groups)
    return list(Parallel(n_jobs=n_jobs)(tasks))


def _attempt(fit: Callable[..., Any], group: list[Any]) -> Any:
    try:
        return fit(*group)
    except MemoryError:
        raise
    except Exception as error:
        return error


def report_failures(failures: dict[int, Exception], n_groups: int) -> tuple[str, ...]:
    """Warn of a minority of failed groups and return the note, or raise for half or more."""
    if not failures:
        return ()
    first, error = next(iter(failures.items()))
    note = f"{len(failures)} of {n_groups} fits failed; group {first} with {error!r}"
    if 2 * len(failures) >= n_groups:
        raise RuntimeError(note) from error
    warnings.warn(note, stacklevel=3)
    return (f"{note}.",)
