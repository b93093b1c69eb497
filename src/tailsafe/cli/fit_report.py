"""What `tailsafe fit` prints and writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.cli import printing
from tailsafe.models.table_regression import Regression

_ROWS_SHOWN = 20


class _DiscountedRow(NamedTuple):
    file: str
    row: int
    weight: float


@dataclass(frozen=True, kw_only=True)
class FitReport:
    """`terms` names the coefficients, and `places` gives each discounted row's file and number."""

    regression: Regression
    terms: list[str]
    places: list[tuple[str, int]]
    notes: list[Note]

    def save(self, path: Path) -> None:
        columns = {
            "term": self.terms,
            "coefficient": self._coefficients,
            "least_squares": self._ordinary,
        }
        printing.save_table(pa.table(columns), path)

    def print_json(self) -> None:
        fields = {
            "coefficient": dict(zip(self.terms, self._coefficients, strict=True)),
            "least_squares": dict(zip(self.terms, self._ordinary, strict=True)),
            "n": self.regression.n,
            "missing": self.regression.missing,
            "n_groups": self.regression.fit.n_groups,
            "discounted": [row._asdict() for row in self._discounted()],
            "notes": self.notes,
        }
        print(printing.json_line(fields))

    def print_text(self, *, name_files: bool) -> None:
        coefficients = map(text.number, self._coefficients)
        ordinary = map(text.number, self._ordinary)
        rows = zip(self.terms, coefficients, ordinary, strict=True)
        printing.print_table(["term", "coefficient", "least squares"], rows)
        print()
        print(self._counts())
        for discounted in list(self._discounted())[:_ROWS_SHOWN]:
            place = f"row {discounted.row}"
            if name_files:
                place = f"{text.printable(discounted.file)}, {place}"
            print(f"  {place}: weight {discounted.weight:.2g}")
        if len(self.places) > _ROWS_SHOWN:
            print("  ... --json lists them all")
        printing.print_notes(self.notes)

    @property
    def _coefficients(self) -> list[float]:
        fit = self.regression.fit
        return [fit.intercept, *fit.coef.tolist()]

    @property
    def _ordinary(self) -> list[float]:
        return [float(value) for value in self.regression.ordinary]

    def _discounted(self) -> Iterator[_DiscountedRow]:
        weights = self.regression.fit.discounted.weights.tolist()
        for (file, row), weight in zip(self.places, weights, strict=True):
            yield _DiscountedRow(file, row, weight)

    def _counts(self) -> str:
        parts = [text.counted(self.regression.n, "row")]
        if self.regression.missing:
            parts.append(f"{self.regression.missing:,} skipped for missing values")
        parts.append(f"{len(self.places):,} discounted")
        line = ", ".join(parts)
        if self.places:
            line += ":"
        return line
