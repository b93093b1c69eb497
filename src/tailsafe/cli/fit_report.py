"""What `tailsafe fit` prints and writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats
from tailsafe.cli import printing
from tailsafe.models.table_regression import TableFit

_ROWS_SHOWN = 20


class DiscountedRows(NamedTuple):
    """Each discounted row's file and number, and its weight."""

    places: list[tuple[str, int]]
    weights: Floats

    def as_json(self) -> list[dict[str, object]]:
        return [
            {"file": file, "row": row, "weight": weight}
            for (file, row), weight in zip(self.places, self.weights.tolist(), strict=True)
        ]

    def print_text(self, *, name_files: bool) -> None:
        for (file, row), weight in zip(self.places[:_ROWS_SHOWN], self.weights, strict=False):
            place = f"row {row}"
            if name_files:
                place = f"{text.printable(file)}, {place}"
            print(f"  {place}: weight {weight:.2g}")
        if len(self.places) > _ROWS_SHOWN:
            print("  ... --json lists them all")


@dataclass(frozen=True, kw_only=True)
class FitReport:
    """`places` gives each discounted row's file and number."""

    regression: TableFit
    places: list[tuple[str, int]]
    notes: list[Note]

    def save(self, path: Path) -> None:
        columns = {
            "term": self.regression.terms,
            "coefficient": self._coefficients,
            "least_squares": self._ordinary,
        }
        printing.save_table(pa.table(columns), path)

    def print_json(self) -> None:
        fields = {
            "coefficient": dict(zip(self.regression.terms, self._coefficients, strict=True)),
            "least_squares": dict(zip(self.regression.terms, self._ordinary, strict=True)),
            "n": self.regression.n,
            "missing": self.regression.missing,
            "n_groups": self.regression.fit.n_groups,
            "discounted": self._discounted().as_json(),
            "notes": self.notes,
        }
        print(printing.json_line(fields))

    def print_text(self, *, name_files: bool) -> None:
        coefficients = map(text.number, self._coefficients)
        ordinary = map(text.number, self._ordinary)
        rows = zip(self.regression.terms, coefficients, ordinary, strict=True)
        printing.print_table(["term", "coefficient", "least squares"], rows)
        print()
        print(self._counts())
        self._discounted().print_text(name_files=name_files)
        printing.print_notes(self.notes)

    @property
    def _coefficients(self) -> list[float]:
        fit = self.regression.fit
        return [fit.intercept, *fit.coef.tolist()]

    @property
    def _ordinary(self) -> list[float]:
        return [float(value) for value in self.regression.ordinary]

    def _discounted(self) -> DiscountedRows:
        return DiscountedRows(self.places, self.regression.fit.discounted.weights)

    def _counts(self) -> str:
        parts = [text.counted(self.regression.n, "row")]
        if self.regression.missing:
            parts.append(f"{self.regression.missing:,} skipped for missing values")
        parts.append(f"{len(self.places):,} discounted")
        line = ", ".join(parts)
        if self.places:
            line += ":"
        return line
