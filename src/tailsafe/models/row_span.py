"""Wide rows in a basis of their own span, which has only as many dimensions as there are rows."""

import numpy as np

from tailsafe.base.types import Floats

_ORIGIN_SAMPLE = 15  # Rows enough for a rough median.
_ZERO_EIGENVALUE = 1e-13  # Times the largest.


class RowSpan:
    """`coordinates` has the same distances as the rows. Directions of rounding size become 0."""

    def __init__(self, rows: Floats) -> None:
        step = len(rows) // _ORIGIN_SAMPLE + 1
        self._origin = np.median(rows[::step], axis=0)
        # Rows of one size, so that a wild one cannot round the others' inner products away.
        scaled = rows - self._origin
        sizes = np.maximum(scaled.max(axis=1), -scaled.min(axis=1))[:, None]
        scaled /= np.where(sizes > 0, sizes, 1)
        eigenvalues, axes = np.linalg.eigh(scaled @ scaled.T)
        spanned = eigenvalues > _ZERO_EIGENVALUE * eigenvalues[-1]
        singular_values = np.sqrt(np.where(spanned, eigenvalues, 0))
        self.coordinates: Floats = sizes * axes * singular_values
        self._scaled_rows = scaled
        # Each basis vector, as a combination of the scaled rows.
        self._basis = axes / np.where(spanned, singular_values, np.inf)

    def point(self, coordinates: Floats) -> Floats:
        """The point in the original space that has these coordinates."""
        return np.asarray(self._origin + self._basis @ coordinates @ self._scaled_rows)

    def directions(self, columns: Floats) -> Floats:
        """Orthonormal columns in the original space. Any outside the span are made up to fit."""
        orthonormal, _ = np.linalg.qr(self._scaled_rows.T @ (self._basis @ columns))
        return np.asarray(orthonormal)
