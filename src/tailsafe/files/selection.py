"""`--where`: keep only the rows that have given labels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow.compute as pc

from tailsafe.base.errors import InputError
from tailsafe.files.cells import Cells, spelt
from tailsafe.files.header import fold
from tailsafe.files.labels import label_key


@dataclass(frozen=True)
class Selection:
    """A row must have, in each of the columns, one of the labels that are given for it."""

    labels: dict[str, list[str]]

    @classmethod
    def of(cls, conditions: Iterable[str]) -> Self:
        labels: dict[str, list[str]] = {}
        for condition in conditions:
            column, equals, label = condition.partition("=")
            if not (equals and column.strip()):
                raise InputError(f"--where takes COL=VALUE, got {condition!r}")
            labels.setdefault(fold(column), []).append(label_key(label))
        return cls({column: sorted(set(labels[column])) for column in sorted(labels)})

    @property
    def columns(self) -> list[str]:
        return list(self.labels)

    def apply(self, cells: Cells) -> Cells:
        """The chosen rows, without the selection's own columns, which come last."""
        if not self.labels:
            return cells
        n_others = len(cells.columns) - len(self.labels)
        is_chosen = np.ones(len(cells.rows), bool)
        for labels, column in zip(self.labels.values(), cells.columns[n_others:], strict=True):
            encoded = pc.dictionary_encode(spelt(column).fill_null(""))
            matches = [label_key(label) in labels for label in encoded.dictionary.to_pylist()]
            is_chosen &= np.array(matches, bool)[encoded.indices.to_numpy()]
        return replace(cells, columns=cells.columns[:n_others]).where(is_chosen)
