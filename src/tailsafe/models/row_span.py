"""Wide rows in a basis of their own span, which has only as many dimensions as there are rows."""

import numpy as np

from tailsafe.base.types import Floats


class RowSpan:
    """`coordinates` has the same distances as the rows. Directions of rounding size become 0."""

    def __init__(self, rows: Floats) -> None:
        self._origin = np.median(rows[:: len(rows) // 15 + 1], axis=0)
        # Rows of one size, so that a wild one cannot round the others' inner products away.
        self._units = rows - self._origin
        sizes = np.maximum(self._units.max(axis=1), -self._units.min(axis=1))[:, None]
        self._units /= np.where(sizes > 0, sizes, 1)
        strengths, axes = np.linalg.eigh(self._units @ self._units.T)
        roots = np.sqrt(np.where(strengths > 1e-13 * strengths[-1], strengths, 0))
        self.coordinates: Floats = sizes * axes * roots
        self._mixes = axes / np.where(roots > 0, roots, np.inf)

    def point(self, coordinates: Floats) -> Floats:
        return np.asarray(self._origin + self._mixes @ coordinates @ self._units)

    def directions(self, columns: Floats) -> Floats:
        """Orthonormal columns in the original space. Any outside the span are made up to fit."""
        return np.asarray(np.linalg.qr(self._units.T @ (self._mixes @ columns))[0])
