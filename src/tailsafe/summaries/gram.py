"""Gram matrices of a design matrix's augmented rows, and their triangular roots.

An augmented row is `sqrt(weight) * [1, X - shift, y - shift]`, without `y` if there is no target.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Floats
from tailsafe.data.blocks import spans
from tailsafe.kernels.dealing import ROUND_ROBIN
from tailsafe.kernels.gram import dealt_rows
from tailsafe.summaries.design import Discounted, Rows, shifted_sparse
from tailsafe.summaries.sources import Source

TOO_LARGE = "the data are too large to square in float64; rescale them"
_FEWEST_PER_GROUP = 128  # Rows in a chunk: a product of fewer is mostly overhead.
_GRAM_CONDITION = 1e4  # Of the rows. Its square is the error in a root from their Gram matrix.
_QR_HEIGHT = 8  # Rows for each column in a chunk, so that the root so far adds little work.
_PRODUCTS_PER_TASK = 2**28
_QR_BLOCK = 32  # LAPACK's block size.


def augmented(rows: Rows, shift: Floats) -> Floats:
    X, y, weights = rows.dense()
    one_group: Floats = dealt_rows(X, y, weights, shift, 0, 1, ROUND_ROBIN)[0]
    return one_group


def group_grams(
    source: Source[Rows],
    shift: Floats,
    *,
    n_groups: int,
    seed: int,
    lighter: Discounted | None = None,
) -> Floats:
    """Each group's Gram matrix. This pass also finds NaN and infinity."""
    width = len(shift) + 1
    fewest_rows = n_groups * max(width, _FEWEST_PER_GROUP)

    def summarise(rows: Rows, start: int | None) -> Floats:
        start = start or 0
        total = np.zeros((n_groups, width, width))
        if lighter is not None:
            rows = lighter.applied_to(rows, start)
        for offset, chunk in rows.chunks(fewest_rows):
            total = _add(total, _chunk_grams(chunk, shift, start + offset, n_groups, seed))
        if not np.isfinite(total).all():
            rows.require_finite(start)
        return total

    return source.reduce(summarise, _add)


def _chunk_grams(rows: Rows, shift: Floats, start: int, n_groups: int, seed: int) -> Floats:
    """At the top level, because a closure that names a kernel cannot be sent to a Dask worker."""
    X, y, weights = rows.dense()
    groups = dealt_rows(X, y, weights, shift, start, n_groups, seed)
    with np.errstate(over="ignore", invalid="ignore"):  # A wild row spoils only its own group.
        grams: Floats = groups.transpose(0, 2, 1) @ groups
    return grams


def _add(first: Floats, second: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return first + second


def root_of_source(source: Source[Rows], shift: Floats) -> Floats:
    """The triangular root of all the augmented rows."""
    return source.reduce(lambda rows, _: root_of_block(rows, shift), root_of_rows)


def root_of_block(rows: Rows, shift: Floats) -> Floats:
    """The triangular root of the augmented rows: from their Gram matrix, or else by slower QR."""
    root = root_of_gram(_gram_of_block(rows, shift))
    if root is not None:
        return root
    root = np.zeros((rows.width, rows.width))
    for _, chunk in rows.chunks(_QR_HEIGHT * rows.width):
        root = _qr_root(np.concatenate([root, augmented(chunk, shift)]))
    return root


def root_of_rows(*blocks: Floats) -> Floats:
    """An upper triangular `R` for which `R.T @ R` is the Gram matrix of the blocks' rows."""
    rows = np.concatenate(blocks)
    with np.errstate(over="ignore", invalid="ignore"):
        root = root_of_gram(_summed(lambda span: _squared(rows[span]), *rows.shape))
    return _qr_root(rows) if root is None else root


def root_of_gram(gram: Floats) -> Floats | None:
    """An upper triangular `R` with `R.T @ R == gram`, or None if it would not be accurate."""
    if not np.isfinite(gram).all():
        return None
    scales = np.sqrt(gram.diagonal())
    used = scales > 0  # A constant column is all zeros, exactly.
    if used.all():
        return _accurate_cholesky(gram, scales)
    root = np.zeros_like(gram)
    if used.any():
        block = np.ix_(used, used)
        block_root = _accurate_cholesky(gram[block], scales[used])
        if block_root is None:
            return None
        root[block] = block_root
    return root


def reciprocal_condition(triangle: Floats) -> float:
    reciprocal, _ = lapack.dtrcon(triangle)
    return float(reciprocal)


@np.errstate(over="ignore", invalid="ignore")
def _gram_of_block(rows: Rows, shift: Floats) -> Floats:
    if rows.is_sparse:
        target = rows.y[:, None] - shift[-1]
        parts = [np.ones((len(rows), 1)), shifted_sparse(rows.X, shift[:-1]), target]
        matrix = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
        weighted = sparse.diags_array(rows.weights_or_ones()) @ matrix
        return np.asarray((matrix.T @ weighted).toarray())

    def gram_of_span(span: slice) -> Floats:
        total = np.zeros((rows.width, rows.width))
        for _, chunk in rows[span].chunks(_QR_HEIGHT * rows.width):
            total = _add(total, _squared(augmented(chunk, shift)))
        return total

    return _summed(gram_of_span, len(rows), rows.width)


def _summed(gram_of_span: Callable[[slice], Floats], n: int, width: int) -> Floats:
    """Wide rows come in few blocks, so a large product is itself shared among the threads."""
    cuts = spans(n, width * width, max(_PRODUCTS_PER_TASK, width**3))
    return functools.reduce(_add, map_in_order(gram_of_span, cuts))


@np.errstate(over="ignore", invalid="ignore")
def _squared(matrix: Floats) -> Floats:
    return matrix.T @ matrix


def _accurate_cholesky(gram: Floats, scales: Floats) -> Floats | None:
    root, failed = lapack.dpotrf(gram / scales / scales[:, None], clean=True)
    if not failed and reciprocal_condition(root) > 1 / _GRAM_CONDITION:
        return np.asarray(root * scales)
    return None


def _qr_root(rows: Floats) -> Floats:
    """Keeps all the rows' digits, where their Gram matrix loses half."""
    width = rows.shape[1]
    padding = np.zeros((max(width - len(rows), 0), width))
    factored, *_ = lapack.dgeqrt(min(_QR_BLOCK, width), np.concatenate([rows, padding]))
    return np.asarray(np.triu(factored[:width]))
