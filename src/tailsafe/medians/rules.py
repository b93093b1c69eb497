"""Hsu and Sabato's selection rules, on distances alone."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from tailsafe.base.types import Floats

Rule: TypeAlias = Literal["median-distance", "sum-of-distances"]
RULES = ("median-distance", "sum-of-distances")

_ROUNDING = 1e-13  # Sums within this fraction of each other are tied.


def majority_radii(distances: Floats, absent: int = 0) -> Floats:
    """For each row, the least radius that holds more than half of the candidates.

    `absent` more candidates count as infinitely far away.
    """
    rank = (distances.shape[1] + absent) // 2
    return np.partition(distances, rank, axis=1)[:, rank].copy()  # A view would hold the block.


def choose(
    blocks: Iterable[Floats], rule: Rule = "median-distance", absent: int = 0
) -> tuple[int, Floats]:
    """The chosen row and every row's radius. Blocks of rows hold the distances to all candidates.

    With exact distances this is Algorithm 2. With a noisy function for each column it is
    Algorithm 3, and Algorithm 4 is the case where those are the groups' own quadratic forms.
    """
    radii_by_block = []
    sums_by_block = []
    with np.errstate(over="ignore"):
        for block in blocks:
            radii_by_block.append(majority_radii(block, absent))
            sums_by_block.append(block.sum(axis=1))
    radii = np.concatenate(radii_by_block)
    sums = np.concatenate(sums_by_block)
    if rule == "median-distance":
        return int(radii.argmin()), radii
    # One wild candidate can round all the sums to the same number, so ties go by radius.
    tied = np.flatnonzero(sums * (1 - _ROUNDING) <= sums.min())
    return int(tied[radii[tied].argmin()]), radii
