"""Check the arms' sizes against the planned split."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Ints

# The p-value at which sizes contradict the plan: the usual one, and one that survives many looks.
_ONE_LOOK_LEVEL = 1e-3
_ANYTIME_LEVEL = 1e-5


def check_split(
    labels: list[Any], sizes: Ints, split: Mapping[Any, float] | None, *, anytime: bool
) -> tuple[Note, ...]:
    """Warn, and return the same as a note, if a chi-squared test rejects the plan."""
    if split is None:
        return ()
    from scipy import special

    if not isinstance(split, Mapping) or set(split) != set(labels):
        raise InputError(
            f"split must give a share for each of {text.listed(sorted(labels))}, got {split!r}"
        )
    planned = np.array([checks.positive(f"split[{label!r}]", split[label]) for label in labels])
    expected = planned / planned.sum() * sizes.sum()
    surprises = (sizes - expected) ** 2 / expected
    pvalue = special.chdtrc(len(labels) - 1, surprises.sum())
    if pvalue >= (_ANYTIME_LEVEL if anytime else _ONE_LOOK_LEVEL):
        return ()
    worst = int(surprises.argmax())
    note = Note(
        "split",
        f"The arms' sizes contradict the planned split (p = {pvalue:.1g}): {labels[worst]!r} has "
        f"{sizes[worst]:,} where about {expected[worst]:,.0f} were expected. Check the assignment "
        "and the logging before trusting the result.",
    )
    warnings.warn(note.text, stacklevel=4)
    return (note,)
