"""Write a loop over an array once, so that it is quick in both tiers.

    for i in each(len(values)):
        squares += total(values[i] * values[i])

Compiled, this is a plain loop: `i` is an index, and `total` does nothing. Uncompiled, the body runs
once: `i` is a slice of the whole array, and NumPy does the loop. So the body cannot branch on an
element; it uses `where`.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np


def each(length: int) -> Iterable[Any]:
    """The positions from 0 to `length - 1`."""
    return [slice(0, length)]


def total(terms: Any) -> float:
    """The sum of the terms."""
    return np.add.reduce(terms)  # type: ignore[no-any-return]


def count(flags: Any) -> int:
    """How many of the flags are true."""
    return int(np.count_nonzero(flags))


def some(flags: Any) -> bool:
    """Whether any of the flags is true."""
    return bool(np.count_nonzero(flags))


def where(flags: Any, if_true: Any, if_false: Any) -> Any:
    """One choice for each flag."""
    return np.where(flags, if_true, if_false)


def clip(values: Any, floor: float, ceiling: float) -> Any:
    """The values, each moved into `[floor, ceiling]`."""
    return np.minimum(np.maximum(values, floor), ceiling)


# What each of the above means for one element, which is what Numba compiles in its place.
FOR_ONE_ELEMENT: dict[Callable[..., Any], Callable[..., Any]] = {
    each: lambda length: range(length),
    total: lambda terms: terms,
    count: lambda flags: int(flags),
    some: lambda flags: flags,
    where: lambda flags, if_true, if_false: if_true if flags else if_false,
    clip: lambda values, floor, ceiling: min(max(values, floor), ceiling),
}
