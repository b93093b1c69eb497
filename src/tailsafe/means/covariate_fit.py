"""Least squares on covariates, from the cross products of each cell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.types import Array, Floats
from tailsafe.data.labels import factorize

MOST_LEVELS = 1000
_COLLINEAR = 1e-10  # A direction with less than this share of the variance is left out.


class CovariateFit(NamedTuple):
    """The fit of each target that the products hold, which is the last axis of each array.

    `gap` is the sum of squares between the two targets' fits.
    """

    cell_effects: Floats
    slopes: Floats
    n_terms: int
    gap: float


@np.errstate(all="ignore")
def fit_covariates(products: Floats, segments: Array, categories: pa.Table) -> CovariateFit:
    """Each segment has its own intercept, and all share the slopes and the categories' effects.

    `products` is what `CrossProducts` describes. The other two give each cell's segment and levels.
    """
    from scipy import sparse

    width = products.shape[1]
    counts = products[:, 0, 0]
    in_segment = _indicators(segments)
    in_level = _level_indicators(categories, len(counts))
    n_levels = in_level.shape[1]
    weighted_levels = sparse.diags_array(counts) @ in_level

    # The products of the terms, levels first, with the same terms and then with the targets.
    levels_by_rest = in_level.T @ products[:, 0, 1:]
    numbers_by_levels = levels_by_rest[:, : width - 1].T
    moments = np.block(
        [
            [(in_level.T @ weighted_levels).toarray(), levels_by_rest],
            [numbers_by_levels, products[:, 1:, 1:].sum(axis=0)],
        ]
    )
    # The same, about each segment's own means.
    level_sums = (in_segment.T @ weighted_levels).toarray()
    segment_sums = np.hstack([level_sums, in_segment.T @ products[:, 0, 1:]])
    segment_means = segment_sums / np.maximum(in_segment.T @ counts, 1)[:, None]
    n_columns = len(moments)
    sizes = np.sqrt(np.diag(moments))
    moments -= segment_sums[:, :n_columns].T @ segment_means

    gram = moments[:, :n_columns]
    effects, rank = _solved(gram, moments[:, n_columns:], sizes)
    difference = effects[:, 0] - effects[:, 1]
    gap = difference @ np.nan_to_num(gram) @ difference
    return CovariateFit(in_level @ effects[:n_levels], effects[n_levels:], rank, float(gap))


def _solved(gram: Floats, right: Floats, sizes: Floats) -> tuple[Floats, int]:
    """The least solution, and its rank. A term that has overflowed, or never varies, gets 0."""
    is_used = np.isfinite(sizes) & (sizes > 0)
    scales = sizes[is_used]
    values, vectors = np.linalg.eigh(gram[np.ix_(is_used, is_used)] / np.outer(scales, scales))
    basis = vectors[:, values > _COLLINEAR] / scales[:, None]
    effects = np.zeros(right.shape)
    effects[is_used] = basis / values[values > _COLLINEAR] @ (basis.T @ right[is_used])
    effects[:, ~np.isfinite(effects).all(axis=0)] = 0.0
    return effects, basis.shape[1]


def _level_indicators(categories: pa.Table, n_cells: int) -> Array:
    from scipy import sparse

    parts = [sparse.csr_array((n_cells, 0))]
    for name in categories.column_names:
        codes, _ = factorize(categories.select([name]))
        parts.append(_indicators(codes))
    indicators: Array = sparse.hstack(parts, format="csr")
    if indicators.shape[1] > MOST_LEVELS:
        raise InputError(
            f"the covariates {text.listed(categories.column_names)} have "
            f"{indicators.shape[1]:,} levels, and the limit is {MOST_LEVELS:,}; "
            "merge the rare ones, or convert a column of numbers from text"
        )
    return indicators


def _indicators(codes: Array) -> Array:
    """A sparse matrix whose row `i` has a 1 in column `codes[i]`."""
    from scipy import sparse

    indicators: Array = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    return indicators
