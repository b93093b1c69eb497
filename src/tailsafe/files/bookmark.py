"""How far a file has been read, and proof that it still begins with the same rows."""

import hashlib
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tailsafe.state.documents import StateError


class Bookmark:
    """A count of rows and a digest of their values and labels, whatever the batch boundaries."""

    def __init__(self) -> None:
        self.rows = 0
        self._values, self._labels = hashlib.sha256(), hashlib.sha256()

    def advance(self, batch: pa.Table) -> None:
        values = batch.column(1).to_numpy()
        self._values.update(np.where(np.isnan(values), np.inf, values).astype("<f8").tobytes())
        for labels in batch.columns[2:]:
            self._labels.update("".join(f"{label}\0" for label in labels.to_pylist()).encode())
        self.rows += len(batch)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._values.digest() + self._labels.digest()).hexdigest()

    def resume(self, batches: Iterator[pa.Table], rows: int, digest: str) -> Iterator[pa.Table]:
        """Check the first `rows` rows against a saved digest now, and return the batches after."""
        rest: list[pa.Table] = []
        while self.rows < rows:
            if (batch := next(batches, None)) is None:
                raise StateError(
                    f"the input has {self.rows:,} rows, but the state has counted {rows:,}: "
                    "the file was truncated or replaced"
                )
            counted = min(rows - self.rows, len(batch))
            self.advance(batch[:counted])
            rest = [batch[counted:]]
        if self.digest != digest:
            raise StateError(
                f"the first {rows:,} rows of the input are not those that the state has counted: "
                "the file was changed or replaced"
            )
        return itertools.chain(rest, batches)
