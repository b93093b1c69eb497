"""Notice a table that changes between two queries, by an exact checksum of each segment's rows."""

import numpy as np
import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.base.types import Ints
from tailsafe.summaries.engines.adapters import SEAL
from tailsafe.summaries.segments import grouped, joined


class TableChangedError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "the table changed between two queries; use a snapshot, or rows that are complete"
        )


class Seals:
    """What the first query by each set of keys found."""

    def __init__(self) -> None:
        self._total: int | None = None
        self._by_keys: dict[tuple[str, ...], tuple[pa.Table, Ints]] = {}

    def check(self, keys: pa.Table, result: pa.Table) -> None:
        """`result` has sums of the rows' seals, in any number of rows for each of its `keys`."""
        codes, distinct = grouped(keys)
        sums = np.zeros(len(distinct), np.int64)
        np.add.at(sums, codes, result[SEAL].cast(pa.int64()).to_numpy())
        if self._total is None:
            self._total = int(sums.sum())
        first_keys, first_sums = self._by_keys.setdefault(
            tuple(keys.column_names), (distinct, sums)
        )
        rows, all_keys = joined(first_keys, distinct)
        has_same_keys = len(all_keys) == len(first_keys) == len(distinct)
        has_same_sums = has_same_keys and np.array_equal(first_sums[rows], sums)
        if not (has_same_sums and sums.sum() == self._total):
            raise TableChangedError
