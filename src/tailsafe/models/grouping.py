"""The options that every model has, and the groups of rows that follow from them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Bools, Ints
from tailsafe.intervals.majority import largest_odd
from tailsafe.kernels import dealing

Method: TypeAlias = Literal["refit", "geometric-median", "select"]
METHODS = ("refit", "geometric-median", "select")

USUAL_GROUPS = 15
MOST_GROUPS = 1000  # Every pair of groups is compared.
FEWEST_GROUPS = 3  # A median of fewer outvotes nothing.
ROWS_PER_UNKNOWN = 3  # In each group.
DIFFERING_PER_GROUP = 3  # Rows that are not tied.
_GROUPS_PER_OUTLIER = 3


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """The options that every estimator in `tailsafe.learn` has."""

    method: Method
    n_groups: int | None
    outliers: int
    seed: int

    def __post_init__(self) -> None:
        checks.one_of("method", self.method, METHODS)
        checks.whole("outliers", self.outliers, 0, checks.MOST_OUTLIERS)
        if self.n_groups is not None:
            checks.whole("n_groups", self.n_groups, 1, MOST_GROUPS)

    @property
    def is_refit(self) -> bool:
        return self.method == "refit"

    def count(self, n: int, *, unknowns: float, n_differing: int, strict: bool) -> int:
        """The number of groups for `n` rows, where one fit needs `unknowns` rows.

        If `strict`, the answer rests on the groups alone, so there must be at least three, and
        enough to outvote the outliers. Otherwise too few rows just make fewer groups.
        """
        if self.n_groups is not None:
            n_groups = int(self.n_groups)
            rows_needed = int(n_groups * unknowns) if strict else n_groups
        elif strict:
            outvoting = _smallest_odd_above(_GROUPS_PER_OUTLIER * self.outliers)
            n_groups = max(_usual_count(n, unknowns, n_differing), FEWEST_GROUPS, outvoting)
            rows_needed = int(max(FEWEST_GROUPS * ROWS_PER_UNKNOWN, n_groups) * unknowns)
        else:
            n_groups = _usual_count(n, unknowns, n_differing)
            rows_needed = 1
        if n < rows_needed:
            raise InputError(
                f"method={self.method!r} with {n_groups} groups needs {rows_needed:,} rows, "
                f"got n_samples={n}"
            )
        if strict and not 2 * self.outliers < n_groups <= MOST_GROUPS:
            raise InputError(
                f"method={self.method!r} cannot outvote outliers={self.outliers} with {n_groups} "
                f"groups: it needs more than twice as many, and the limit is {MOST_GROUPS:,}"
            )
        return n_groups

    def deal(self, positions: Ints, n_groups: int) -> list[Ints]:
        """The positions in each group."""
        hands = dealing.members(0, len(positions), n_groups, self.seed)
        return [positions[hand] for hand in hands]


def off_median(y: Array) -> Bools:
    return np.asarray(y != np.quantile(y, 0.5, method="lower"))


def _usual_count(n: int, unknowns: float, n_differing: int) -> int:
    """An odd number of groups, each with enough rows, and with some that are not tied."""
    most = min(USUAL_GROUPS, n / (ROWS_PER_UNKNOWN * unknowns), n_differing / DIFFERING_PER_GROUP)
    return max(largest_odd(int(most)), 1)


def _smallest_odd_above(number: int) -> int:
    return largest_odd(number + 2)
