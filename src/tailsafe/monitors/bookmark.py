"""How far a file with no byte offsets has been read, and proof that it begins as it did."""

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
        self._saved = self._place()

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

    def _place(self) -> Document:
        return {"rows": self.rows, "digest": self.digest}

    def to_json(self) -> Document:
        return self._saved if self.n_unchecked else self._place()

    def expect(self, saved: Document) -> None:
        """These rows have been counted, and are to be checked when they are read again."""
        self._saved = {"rows": int(saved["rows"]), "digest": str(saved["digest"])}

    @property
    def n_unchecked(self) -> int:
        return max(int(self._saved["rows"]) - self.rows, 0)

    def resume(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Check the expected rows now, and return the batches after them."""
        rest: list[Batch] = []
        while self.n_unchecked and (batch := next(batches, None)) is not None:
            rest = [batch[self.n_unchecked :]]
            self.advance(batch[: self.n_unchecked])
        self.check()
        return itertools.chain(rest, batches)

    def check(self) -> None:
        rows = self._saved["rows"]
        if self.n_unchecked:
            raise StateError(
                f"the input has {self.rows:,} rows, but the state has counted {rows:,}: "
                "the file was truncated or replaced"
            )
        if self.digest != self._saved["digest"]:
            raise StateError(
                f"the first {rows:,} rows of the input are not those that the state has counted: "
                "the file was changed or replaced"
            )
