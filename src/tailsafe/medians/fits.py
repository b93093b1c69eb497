"""`median_of_fits`: make any estimator reliable."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from tailsafe import bounds
from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.base.types import Seed
from tailsafe.data.arrays import as_finite, as_numbers, require_values
from tailsafe.data.rows import require_same_order, row_count
from tailsafe.intervals.majority import largest_odd
from tailsafe.kernels import dealing
from tailsafe.medians.alignment import require_aligned_fits
from tailsafe.medians.distances import Distance, Oracle, distance_rows, oracle_rows
from tailsafe.medians.geometric import geometric_median
from tailsafe.medians.group_fits import fit_groups, report_failures
from tailsafe.medians.rules import RULES, choose
from tailsafe.medians.selection import MOST_CANDIDATES

FitRule: TypeAlias = Literal["median-distance", "sum-of-distances", "geometric-median"]

_SMALLEST_GROUP = 20  # By default, use fewer groups rather than give one fewer rows than this.
_FEWEST_GROUPS = 3  # The least number in which a majority can outvote a bad fit.


@dataclass(frozen=True, repr=False)
class Fits(Result):
    """The fits on all the groups, and the one answer made from them.

    Attributes:
        value: The answer.
        index: The group whose fit it is, or None for a geometric median.
        radius: More than half of all the groups' fits lie within this distance of it.
        candidates: Each group's fit, with None where it failed.
        failures: The error of each group that failed, by index. One that cannot be sent back from
            a worker process is replaced by a `RuntimeError` with its type and message.
        notes: Anything that a reader should know, as sentences.
    """

    value: Any
    index: int | None
    radius: float
    candidates: list[Any]
    failures: dict[int, Exception]
    notes: tuple[Note, ...] = ()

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
    oracle: Callable[..., Oracle] | None = None,
    n_groups: int | None = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Fits:
    """Run `fit` on disjoint groups of rows, and return an answer that no minority can spoil.

    If one group's fit is within `eps` of the truth with probability 2/3, and rows are independent,
    the answer is within `3 eps` with probability `1 - bounds.selection_failure(n_groups)` (Hsu and
    Sabato, Proposition 9). It keeps whatever bias `fit` has on a sample of one group's size.

    A fit that raises, or returns NaN or infinity, counts as a bad candidate and is reported.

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

    Returns:
        A `Fits`, with the answer as `value`, every group's fit, and the errors of any that failed.

    Raises:
        ValueError: If `data` is empty, if its parts differ in length or have pandas indexes in
            different orders, if a named `metric` meets fits of different shapes or pandas labels,
            or if an option is out of range or conflicts with another.
        TypeError: If `data` is not in memory, or a named `metric` meets fits that are not numbers.
        RuntimeError: If half or more of the fits fail. The first error is its cause.

    Examples:
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(5, 2, 4600)
        >>> x[17] = 1e9
        >>> round(float(median_of_fits(np.std, x).value), 1)
        2.0
    """
    _check_options(metric, rule, has_oracle=oracle is not None)
    parts = data if isinstance(data, tuple) else (data,)
    n = row_count(parts, "data")
    require_values(n, "data")
    require_same_order(parts, "data")
    n_groups, notes = _choose_n_groups(n, n_groups, confidence_level)
    groups = dealing.members(0, n, n_groups, checks.seed(rng))

    outcomes = fit_groups(functools.partial(_fit_group, fit, oracle), parts, groups, n_jobs)
    failures = {i: outcome for i, outcome in enumerate(outcomes) if isinstance(outcome, Exception)}
    notes += report_failures(failures, n_groups)
    survivors = [i for i in range(n_groups) if i not in failures]
    candidates = [outcomes[i].candidate for i in survivors]
    if isinstance(metric, str) and oracle is None:
        require_aligned_fits(candidates)

    if rule == "geometric-median":
        value = geometric_median(as_finite(candidates, "candidates"))
        index = None
        _, radii = choose(distance_rows([value], candidates, metric), absent=len(failures))
        radius = radii[0]
    else:
        if oracle is None:
            distances = distance_rows(candidates, candidates, metric)
        else:
            distances = oracle_rows(candidates, [outcomes[i].oracle for i in survivors])
        choice, radii = choose(distances, rule, absent=len(failures))
        value = candidates[choice]
        index = survivors[choice]
        radius = radii[choice]
    return Fits(
        value=value,
        index=index,
        radius=float(radius),
        candidates=[None if i in failures else outcomes[i].candidate for i in range(n_groups)],
        failures=failures,
        notes=notes,
    )


def _check_options(metric: Distance, rule: FitRule, *, has_oracle: bool) -> None:
    checks.one_of("rule", rule, (*RULES, "geometric-median"))
    is_euclidean = isinstance(metric, str) and metric in ("euclidean", "frobenius")
    if not is_euclidean and (has_oracle or rule == "geometric-median"):
        raise InputError(f"metric={metric!r} cannot be used with oracle or the geometric median")
    if has_oracle and rule != "median-distance":
        raise InputError(f"a norm estimated on each group cannot be used with rule={rule!r}")


def _choose_n_groups(
    n: int, requested: int | None, confidence_level: float
) -> tuple[int, tuple[Note, ...]]:
    """The number of groups, with a note if the rows are too few for the default."""
    needed = bounds.selection_groups(confidence_level=confidence_level, exact=True)
    if requested is not None:
        requested = checks.whole("n_groups", requested, 1, MOST_CANDIDATES)
        return checks.n_groups(requested, n), ()
    affordable = max(_FEWEST_GROUPS, largest_odd(n // _SMALLEST_GROUP))
    n_groups = checks.n_groups(min(needed, affordable), n)
    if n_groups == needed:
        return n_groups, ()
    level = text.percent(confidence_level)
    sentence = f"{n:,} rows make only {n_groups} groups, and {level} needs {needed}."
    return n_groups, (Note("few-groups", sentence),)


class _GroupFit(NamedTuple):
    candidate: Any
    oracle: Oracle | None


def _fit_group(
    fit: Callable[..., Any], make_oracle: Callable[..., Oracle] | None, *group: Any
) -> _GroupFit:
    candidate = fit(*group)
    _check_candidate(candidate)
    if make_oracle is None:
        return _GroupFit(candidate, oracle=None)
    return _GroupFit(candidate, oracle=make_oracle(candidate, *group))


def _check_candidate(candidate: object) -> None:
    if candidate is None:
        raise InputError("the fit returned None")
    try:
        numbers = as_numbers(candidate, "the fit")
    except (TypeError, ValueError):
        return  # Any object may be a candidate, but only numbers can be checked.
    if numbers.size:
        as_finite(numbers.reshape(-1), "the fit")
