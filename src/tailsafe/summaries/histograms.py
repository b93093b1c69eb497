"""Choose the bins of a histogram. `kernels.histogram` says what a position is."""

import numpy as np

from tailsafe.base.types import Array, Floats
from tailsafe.kernels.histogram import BELOW, EVEN_BINS, Scales

_LARGEST_POSITION = 709.0  # That of the largest float.
_OVERLAP = 0.01  # So that rounding cannot put a value just outside the bins that should hold it.


def covering(lows: Floats, highs: Floats, centres: Floats, units: Floats, pivots: Floats) -> Scales:
    """Bins from each low to each high. The sums are about `pivots`, in `units`."""
    starts = _positions(lows, centres, units)
    spans = _positions(highs, centres, units) - starts
    scales = Scales(centres, units, starts, widths=np.where(spans > 0, spans, 1.0), pivots=pivots)
    return _divided(scales)


def within(scales: Scales, bins: Array) -> Scales:
    """Finer bins, which cover one of the present ones in each segment."""
    starts = scales.starts + (bins - BELOW - 1) * scales.widths
    return _divided(scales._replace(starts=starts))


def _divided(scales: Scales) -> Scales:
    """Each segment's first bin, cut into as many as there are."""
    starts = scales.starts - _OVERLAP * scales.widths
    widths = (1 + 2 * _OVERLAP) * scales.widths / EVEN_BINS
    return scales._replace(starts=starts, widths=widths)


@np.errstate(over="ignore")
def _positions(values: Floats, centres: Floats, units: Floats) -> Floats:
    distances = (values - centres) / units
    return np.asarray(np.sign(distances) * np.log1p(np.abs(distances)).clip(max=_LARGEST_POSITION))
