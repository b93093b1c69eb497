"""Hsu and Sabato's selection rules, on distances alone."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from tailsafe.base.types import Floats

Rule: TypeAlias = Literal["median-distance", "sum-of-distances"]
RULES = ("median-distance", "sum-of-distances")


def majority_radii(distances: Floats, absent: int = 0) -> Floats:
    """For each row, the least radius that holds more than half of the candidates.

    `absent` more candidates count as infinitely far away.
    """
    rank = (distances.shape[1] + absent) // 2
    return np.partition(distances, rank, axis=1)[:, rank].copy()


def choose(
    blocks: Iterable[Floats], rule: Rule = "median-distance", absent: int = 0
) -> tuple[int, Floats]:
    """The chosen row and every row's radius. Blocks of rows hold the distances to all candidates.

    With exact distances this is Algorithm 2. With a noisy function for each column it is
    Algorithm 3, and Algorithm 4 is the case where those are the groups' own quadratic forms.
    """
    with np.errstate(over="ignore"):
        scores = [(majority_radii(block, absent), block.sum(axis=1)) for block in blocks]
    radii, sums = (np.concatenate(column) for column in zip(*scores, strict=True))
    if rule == "median-distance":
        return int(radii.argmin()), radii
    # One wild candidate can round all the sums to the same number, so ties go by radius.
    tied = np.flatnonzero(sums * (1 - 1e-13) <= sums.min())
    return int(tied[radii[tied].argmin()]), radii
