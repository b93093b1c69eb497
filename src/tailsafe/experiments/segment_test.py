"""Test whether the lift differs between segments."""

import math

import numpy as np

from tailsafe.experiments.pair import Pair

_LEAST_PVALUE = 1e-300
_TOLERANCE = 1e-4  # Of the range that is searched.


def can_test(pairs: list[Pair]) -> bool:
    return len(_informative(pairs)) >= 2


def pvalue_of_one_lift(pairs: list[Pair], *, anytime: bool, are_independent: bool) -> float:
    """Cochran's test, with each segment's own evidence in place of its normal deviate.

    That is summed at the common lift that fits best. Under repeated looks each segment's p-value
    holds at the true lift, but nothing says that fitting it takes away a degree of freedom.
    Segments that share units are not independent, so only the strongest counts, by Bonferroni.
    """
    from scipy import optimize, special

    pairs = _informative(pairs)

    def misfit(lift: float) -> float:
        pvalues = np.array([pair.two_sided_pvalue(lift) for pair in pairs])
        squares = special.ndtri(np.maximum(pvalues, _LEAST_PVALUE) / 2) ** 2
        return float(squares.sum() if are_independent else squares.max())

    # Far from a precise segment its p-value stops falling, so the search starts near the best.
    lifts = sorted(pair.lift.estimate for pair in pairs)
    best = int(np.argmin([misfit(lift) for lift in lifts]))
    low = lifts[max(best - 1, 0)]
    high = lifts[min(best + 1, len(lifts) - 1)]
    least = misfit(lifts[best])
    if low < high:
        options = {"xatol": _TOLERANCE * (high - low)}
        found = optimize.minimize_scalar(misfit, bounds=(low, high), options=options)
        least = min(least, found.fun)
    if not are_independent:
        return min(len(pairs) * float(special.chdtrc(1, least)), 1.0)
    dfs = len(pairs) if anytime else len(pairs) - 1
    return float(special.chdtrc(dfs, least))


def _informative(pairs: list[Pair]) -> list[Pair]:
    return [pair for pair in pairs if pair.is_tested and math.isfinite(pair.lift.estimate)]
