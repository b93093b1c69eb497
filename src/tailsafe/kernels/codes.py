"""Give rows codes where that is quicker than Arrow's hashing, and sort rows by their codes."""

import numpy as np

from tailsafe.base.types import Array, Floats, Ints
from tailsafe.kernels.jit import kernel

_SLOT_BITS = 12
_FEW_PAIRS = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplier, 2**64 over the golden ratio.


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


@kernel(lambda pairs, _: 3 * len(pairs))
def number_pairs(pairs: Array, codes: Array) -> Ints:
    """Code each row of two 64-bit words, and return where each code first appears.

    It returns no places, and stops, if there are more than a few codes.
    """
    code_in = np.full(2**_SLOT_BITS, -1, np.int32)
    firsts = np.empty(_FEW_PAIRS, np.int64)
    n_codes = 0
    for i in range(len(pairs)):
        mixed = np.multiply(np.multiply(pairs[i, 0], _MIXER) ^ pairs[i, 1], _MIXER)
        slot = np.int64(mixed >> np.uint64(64 - _SLOT_BITS))
        while code_in[slot] >= 0:
            first = firsts[code_in[slot]]
            if pairs[first, 0] == pairs[i, 0] and pairs[first, 1] == pairs[i, 1]:
                break
            slot = (slot + 1) % len(code_in)
        if code_in[slot] < 0:
            if n_codes == _FEW_PAIRS:
                return firsts[:0]
            code_in[slot] = n_codes
            firsts[n_codes] = i
            n_codes += 1
        codes[i] = code_in[slot]
    return firsts[:n_codes]


@kernel(lambda codes, *_: 1.2 * len(codes))
def order_by_code(codes: Array, n_codes: int, order: Array) -> Ints:
    """Fill `order` with the rows of each code in turn, and return where each code begins."""
    edges = np.zeros(n_codes + 1, np.int64)
    for code in codes:
        edges[np.uint64(code + 1)] += 1
    for code in range(n_codes):
        edges[code + 1] += edges[code]
    cursors = edges[:-1].copy()
    for i in range(len(codes)):
        slot = np.uint64(codes[i])
        order[np.uint64(cursors[slot])] = i
        cursors[slot] += 1
    return edges


@kernel(lambda values, *_: 0.3 * len(values))
def gather(values: Array, order: Array, out: Floats) -> None:
    """As `numpy.take`, which would first widen the order, and cannot widen the values."""
    for i in range(len(order)):
        out[i] = values[np.uint64(order[i])]
