"""What `regress` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tailsafe.base import checks, text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.base.types import Floats, Ints
from tailsafe.data import frames
from tailsafe.intervals.results import Estimate, interval_of
from tailsafe.kernels.limits import Limits
from tailsafe.models.coefficients import Coefficients
from tailsafe.models.families import FamilyName
from tailsafe.models.formula_rows import Design

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Regression(Result):
    """A fitted formula. `fit["age"]` is that term's `Estimate`, and iterating gives the names.

    In each estimate, `sample_mean` is what the ordinary fit gives. With a log or logit link,
    coefficients and contrasts are on that scale. It keeps the rows, for later contrasts.

    Attributes:
        formula: As given, and so are `family` and `confidence_level`.
        terms: Each coefficient's estimate, by name.
        n: Rows used.
        missing: Rows skipped for a missing value.
        units: The number of units, or None.
        discounted_rows: Positions in the frame of the rows given less weight, lightest first.
        discounted_weights: Their weights, from 0 to 1.
        notes: Anything that a reader should know, as sentences.
    """

    formula: str
    family: FamilyName
    confidence_level: float
    terms: dict[str, Estimate]
    n: int
    missing: int
    units: int | None
    discounted_rows: Ints
    discounted_weights: Floats
    notes: tuple[Note, ...]
    _design: Design
    _coefficients: Coefficients
    _no_rows: Any  # A frame of the caller's library.

    def __getitem__(self, term: str) -> Estimate:
        self._require_term(term)
        return self.terms[term]

    def __iter__(self) -> Iterator[str]:
        return iter(self.terms)

    def __repr__(self) -> str:
        rows = [
            [term, *text.round_together(*interval_of(found)), text.number(found.sample_mean)]
            for term, found in self.terms.items()
        ]
        lines = text.table(["term", "estimate", "low", "high", "ordinary"], rows)
        counts = [text.counted(self.n, "row")]
        if self.units is not None:
            counts.append(text.counted(self.units, "unit"))
        if self.missing:
            counts.append(f"{self.missing:,} missing")
        counts.append(f"{len(self.discounted_rows):,} discounted")
        return with_notes([*lines, f"{self._title()}; {', '.join(counts)}"], self.notes)

    def to_frame(self) -> Any:
        """Return `term`, `estimate`, `low`, `high` and `ordinary`, in the fitted kind of frame."""
        return frames.like(self._no_rows, self._table(), keys=[])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each slope's interval, with the ordinary estimate beside it, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        from tailsafe.plots.intervals import draw_intervals

        names = list(self.terms)
        if self._design.has_intercept and len(names) > 1:  # It is on another scale.
            names = names[1:]
        limits = Limits.of([interval_of(self.terms[name]) for name in names])
        ordinary = np.array([self.terms[name].sample_mean for name in names])
        return draw_intervals(
            ax, names, limits, ordinary, title=self._title(), reference=0, plain_label="ordinary"
        )

    def predict(self, frame: Any) -> Floats:
        """Predict the mean of the target, with any offset taken from the frame.

        Returns:
            A value for each row, or NaN for one that lacks a value.

        Raises:
            ValueError: If a column is absent, or a category was not in the fit.
        """
        matrix, offsets, is_complete = self._design.new_rows(frame)
        predictions = np.full(len(is_complete), np.nan)
        predictions[is_complete] = self._coefficients.predict(matrix, offsets)
        return predictions

    def contrast(self, multiples: Mapping[str, float]) -> Estimate:
        """Estimate a sum of multiples of terms, such as `{"age": 10}` for ten more years.

        Raises:
            KeyError: If there is no such term.
            ValueError: If a multiple is not finite, or all are 0.
        """
        for term in multiples:
            self._require_term(term)
        contrast = np.array([checks.real(term, multiples.get(term, 0)) for term in self.terms])
        if not contrast.any():
            raise InputError("a contrast needs a term with a multiple other than 0")
        [estimate] = self._coefficients.estimates(contrast[None])
        return estimate

    def mean(self, frame: Any) -> Estimate:
        """Estimate the mean prediction over the frame's complete rows, each counted once.

        The interval allows for the fit's error, and takes these rows' features as given.

        Raises:
            ValueError: If a column is absent, a category was not in the fit, or no row is complete.
        """
        matrix, offsets, is_complete = self._design.new_rows(frame)
        if not is_complete.any():
            raise InputError("frame has no row with a value in each column")
        return self._coefficients.mean_prediction(matrix, offsets)

    def _require_term(self, term: str) -> None:
        if term not in self.terms:
            raise KeyError(f"there is no term {term!r}; there are {text.listed(list(self.terms))}")

    def _table(self) -> pa.Table:
        limits = Limits.of([interval_of(found) for found in self.terms.values()])
        ordinary = [found.sample_mean for found in self.terms.values()]
        return pa.table({"term": list(self.terms), **limits._asdict(), "ordinary": ordinary})

    def _title(self) -> str:
        level = text.percent(self.confidence_level)
        return f"{level} intervals (approximate, one look) for a {self.family} model"
