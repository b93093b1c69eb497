"""Checks on scalar arguments, and the limits of the product. Every error quotes the bad value."""

import math
import numbers
import reprlib
import sys
from collections.abc import Collection, Hashable

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Seed

SMALLEST_DELTA = 1e-12  # A summary keeps enough extremes for this error rate.
LARGEST_DELTA = 0.5
MOST_OUTLIERS = 100_000
MOST_GROUPS = 1_000_000
MOST_VALUES = 10**15  # Counts are exact in float64 well past this.


def real(name: str, value: object) -> float:
    """A finite number."""
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if (isinstance(value, int) and abs(value) > sys.float_info.max) or not math.isfinite(value):
        raise InputError(f"{name} must be finite, got {value!r}")
    return float(value)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """A finite number above 0, or from 0."""
    number = real(name, value)
    if or_zero and number < 0:
        raise InputError(f"{name} must be at least 0, got {value!r}")
    if not or_zero and number <= 0:
        raise InputError(f"{name} must be above 0, got {value!r}")
    return number


def whole(name: str, value: object, least: int = 1, most: int = MOST_VALUES) -> int:
    """A whole number from `least` to `most`."""
    number = real(name, value)
    if not number.is_integer() or not least <= number <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, got {value!r}")
    return int(number)


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, got {value!r}")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def column_name(**options: object) -> None:
    """Each option names one column, or is None."""
    for name, value in options.items():
        _require_name(value, f"{name} takes one column's name")


def column_names(name: str, value: object) -> None:
    """An option that names one column or several, or is None."""
    for item in value if isinstance(value, list | tuple) else [value]:
        _require_name(item, f"{name} takes a column's name, or a list of names")


def _require_name(value: object, rule: str) -> None:
    """pandas also names columns by numbers, dates and tuples, so any such label passes."""
    if isinstance(value, tuple):
        for part in value:
            _require_name(part, rule)
        return
    is_array = hasattr(value, "__array__") and not isinstance(value, np.generic)
    is_expression = hasattr(value, "alias")  # Of Polars or of a SQL engine.
    if isinstance(value, Hashable) and not (is_array or is_expression):
        return
    if isinstance(value, list | set) and all(isinstance(item, str) for item in value):
        advice = "to use several columns, combine them into one"
        raise TypeError(f"{rule}, got {reprlib.repr(value)}; {advice}")
    advice = "put the values in a column, and give its name"
    raise TypeError(f"{rule}, got {type(value).__name__}; {advice}")


def error_rate(confidence_level: object) -> float:
    """`1 - confidence_level`. Levels under a half are refused: they are nearly always an alpha."""
    level = real("confidence_level", confidence_level)
    if not 1 - LARGEST_DELTA <= level <= 1 - SMALLEST_DELTA:
        raise InputError(
            f"confidence_level must be from 0.5 to 1 - {SMALLEST_DELTA:g}, such as 0.95, "
            f"got {confidence_level!r}"
        )
    return 1 - level


def n_groups(value: object, n: int | None = None) -> int:
    """The option `n_groups`, which `n` values must be able to fill."""
    count = whole("n_groups", value, 1, MOST_GROUPS)
    if n is not None and count > n:
        raise InputError(f"n_groups is {count}, but there are only {n} values to deal into them")
    return count


def seed(rng: Seed, name: str = "rng") -> int:
    """A whole-number seed as it is, or one drawn from a generator (a fresh one for None)."""
    if isinstance(rng, int | np.integer) and not isinstance(rng, bool) and rng >= 0:
        return int(rng) % 2**63
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**31))
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**53))
    raise InputError(f"{name} must be a whole number from 0, a Generator or None, got {rng!r}")
