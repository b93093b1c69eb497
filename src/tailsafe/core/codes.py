"""Number whole-number labels from a narrow range, which needs no hashing."""

import numpy as np

from tailsafe.core.jit import compiled
from tailsafe.core.types import Array, Ints


@compiled
def number_in_order(labels: Ints, least: int, span: int, codes: Array) -> Ints:
    """Fill `codes`, counting in order of first appearance, and return the distinct labels."""
    code_of, distinct, count = np.full(span, -1, np.int32), np.empty(span, np.int64), 0
    for i in range(len(labels)):
        slot = np.uint64(labels[i] - least)
        if code_of[slot] < 0:
            code_of[slot], distinct[count] = count, labels[i]
            count += 1
        codes[i] = code_of[slot]
    return distinct[:count]
