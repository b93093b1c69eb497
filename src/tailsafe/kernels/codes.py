"""Number whole-number labels from a narrow range, which needs no hashing."""

import numpy as np

from tailsafe.base.types import Array, Ints
from tailsafe.kernels.jit import kernel


@kernel(lambda labels, *_: len(labels))
def number_in_order(labels: Ints, least: int, span: int, codes: Array) -> Ints:
    """Fill `codes`, counting in order of first appearance, and return the distinct labels."""
    code_of = np.full(span, -1, np.int32)
    distinct = np.empty(span, np.int64)
    n_distinct = 0
    for i in range(len(labels)):
        slot = np.uint64(labels[i] - least)
        if code_of[slot] < 0:
            code_of[slot] = n_distinct
            distinct[n_distinct] = labels[i]
            n_distinct += 1
        codes[i] = code_of[slot]
    return distinct[:n_distinct]
