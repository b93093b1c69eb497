"""Bring the rows of each code together, once for any number of columns."""

from collections.abc import Iterator

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.data.arrays import for_kernel
from tailsafe.data.blocks import spans
from tailsafe.kernels.codes import gather, order_by_code
from tailsafe.kernels.jit import read_only

# Rows are sorted a stretch at a time, which stays in the cache. Each stretch also copies every
# summary, so it must be much longer than they are.
_STRETCH = 2**18
_ROWS_FOR_EACH_CODE = 2**11


class Sorting:
    """For rows whose codes are from 0 to `n_codes - 1`."""

    def __init__(self, codes: Array, n_codes: int) -> None:
        self._order = np.empty(len(codes), np.int32)
        self._stretches = [
            (span, order_by_code(read_only(codes[span]), n_codes, self._order[span]))
            for span in spans(len(codes), cells=max(_STRETCH, _ROWS_FOR_EACH_CODE * n_codes))
        ]

    def grouped(self, values: Array) -> Iterator[tuple[Floats, Ints]]:
        """Each stretch's values by code, and where each code begins. The next overwrites them."""
        buffer = np.empty(max(span.stop - span.start for span, _ in self._stretches))
        for span, edges in self._stretches:
            grouped = buffer[: span.stop - span.start]
            gather(read_only(for_kernel(values[span])), self._order[span], grouped)
            yield grouped, edges
