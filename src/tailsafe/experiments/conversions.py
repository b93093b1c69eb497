"""What a lift does to the spread of a metric that counts conversions.

A lift scales each row's chance of converting, and a conversion stays the same size. So the part of
the variance that is luck changes as a coin's does. The rest, which units add and covariates take
away, comes from differences between the chances, and is scaled as they are.
"""

import math
from typing import NamedTuple

from tailsafe.summaries.summary import Summaries

_ROUNDING = 1e-9


class Conversions(NamedTuple):
    """The share of rows that convert, and the mean number of conversions in an observation."""

    rate: float
    per_observation: float

    @property
    def largest_lift(self) -> float:
        return 1 / self.rate - 1

    def lifted_variance(self, variance: float, lift: float) -> float:
        """An observation's variance after the lift. Both are relative to the old mean's square."""
        factor = 1 + lift
        luck = (1 - self.rate) / self.per_observation
        lifted_luck = factor * max(1 - factor * self.rate, 0) / self.per_observation
        lifted = lifted_luck + factor**2 * (variance - luck)
        # A chance stops at 1, so a rise is not trusted to make the covariates any more useful.
        return max(lifted, lifted_luck * min(variance / luck, 1))


def conversions_in(rows: Summaries, n_observations: int) -> Conversions | None:
    """None unless each row is either 0 or one amount above it, and there are some of both."""
    least = rows.all_extremes[0]
    greatest = rows.all_extremes[-1]
    if least != 0 or greatest == 0:
        return None
    [mean], [std] = rows.means_and_stds(least, greatest)
    n_rows = int(rows.n[0])
    rate = float(mean / greatest)
    variance = (std / greatest) ** 2 * (n_rows - 1) / n_rows
    # Any value between the two ends would make the variance less than a coin's.
    if not math.isclose(variance, rate * (1 - rate), rel_tol=_ROUNDING):
        return None
    return Conversions(rate, per_observation=rate * n_rows / n_observations)
