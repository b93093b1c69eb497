"""How far a file has been read, and proof that it still begins with the same rows."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from tailsafe.base.errors import StateError
from tailsafe.base.state_files import Document
from tailsafe.files.batch import Batch


class Bookmark:
    """A count of rows and a digest of their values and labels, whatever the batch boundaries."""

    def __init__(self, label_columns: Sequence[str]) -> None:
        self.rows = 0
        self._label_columns = label_columns
        self._values = hashlib.sha256()
        self._labels = hashlib.sha256()

    def advance(self, batch: Batch) -> None:
        # NaN has many spellings in bits, and infinity has one and is never a value.
        values = np.where(np.isnan(batch.values), np.inf, batch.values)
        self._values.update(values.astype("<f8").tobytes())
        for name in self._label_columns:
            labels = batch.table[name].to_pylist()
            self._labels.update("".join(f"{label}\0" for label in labels).encode())
        self.rows += len(batch)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._values.digest() + self._labels.digest()).hexdigest()

    def to_json(self) -> Document:
        return {"rows": self.rows, "digest": self.digest}

    def resume(self, batches: Iterator[Batch], rows: int, digest: str) -> Iterator[Batch]:
        """Check the first `rows` rows against a saved digest now, and return the batches after."""
        rest: list[Batch] = []
        while self.rows < rows:
            batch = next(batches, None)
            if batch is None:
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
