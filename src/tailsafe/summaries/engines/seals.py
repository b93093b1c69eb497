"""Notice a table that changes between two queries, by an exact checksum of each segment's numbers.

Engines share no hash function, so this one is made of a logarithm's last digits.
"""

from collections.abc import Iterable

import narwhals as nw
import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.summaries.engines.table import Query, floats
from tailsafe.summaries.segments import grouped, joined

ROW_SEAL = "row_seal"
SEAL = "seal"  # Of a row or a unit: a whole number below `_PRIME` that looks random.
TERMS = {ROW_SEAL: nw.col(ROW_SEAL), SEAL: nw.col(SEAL)}

_PRIME = 1_000_003
_DIGITS = float(2**44)  # A logarithm times this still fits in 64 bits.
_SHIFT = 1.2345e-290  # Keeps the logarithm off 0, and stands for null.
_LARGEST = 1e300


class TableChangedError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "the table changed between two queries; use a snapshot, or rows that are complete"
        )


def sealed_rows(rows: Query, numbers: Iterable[str]) -> Query:
    mixed = nw.lit(0, nw.Int64)
    for place, alias in enumerate(numbers):
        value = nw.col(alias).fill_null(_SHIFT).clip(-_LARGEST, _LARGEST)
        # Leaning to one side tells a value from its negative.
        size = value.abs() + value * 0.125 + _SHIFT
        digits = (size.log() * _DIGITS).cast(nw.Int64) % _PRIME
        mixed = mixed + digits * (2 * place + 1)
    rows = rows.with_columns(mixed.alias(ROW_SEAL)).with_columns(_scrambled().alias(ROW_SEAL))
    return rows.with_columns(nw.col(ROW_SEAL).alias(SEAL))


def sealed_units(units: Query) -> Query:
    """From the sum of their rows' seals."""
    return units.with_columns(_scrambled().alias(SEAL))


def _scrambled() -> nw.Expr:
    """Squared, so that a sum of them depends on which numbers go together."""
    number = nw.col(ROW_SEAL).cast(nw.Int64) % _PRIME
    return (number * number) % _PRIME


class Seals:
    """What the first query by each set of keys found."""

    def __init__(self) -> None:
        self._total: float | None = None
        self._by_keys: dict[tuple[str, ...], tuple[pa.Table, Floats]] = {}

    def check(self, keys: pa.Table, result: pa.Table) -> None:
        """`result` has the sums of the `TERMS`, and any number of rows for each of its `keys`."""
        codes, distinct = grouped(keys)
        sums = np.bincount(codes, floats(result, SEAL), len(distinct))
        total = floats(result, ROW_SEAL).sum()
        if self._total is None:
            self._total = total
        first_keys, first_sums = self._by_keys.setdefault(
            tuple(keys.column_names), (distinct, sums)
        )
        rows, all_keys = joined(first_keys, distinct)
        has_same_keys = len(all_keys) == len(first_keys) == len(distinct)
        if not (has_same_keys and total == self._total and np.array_equal(first_sums[rows], sums)):
            raise TableChangedError
