"""Distances from some points to all the candidates, a few rows at a time."""

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from tailsafe.base.errors import InputError
from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Array, Floats
from tailsafe.data.arrays import as_finite, as_numbers
from tailsafe.data.blocks import spans
from tailsafe.medians.alignment import require_aligned

Distance: TypeAlias = str | Callable[[Any, Any], float] | Any
Oracle: TypeAlias = Callable[[Any], float]

_BLOCK_CELLS = 2**17
_LEAST_SAFE_SIZE = 1e-100  # Beyond these sizes, squares are near to vanishing or overflowing.
_MOST_SAFE_SIZE = 1e100
_LARGEST_COORDINATE = 1e300  # Finite, so that a wild point is still 0 away from itself.


def distance_rows(
    points: Sequence[Any], candidates: Sequence[Any], metric: Distance
) -> Iterator[Floats]:
    """Blocks of a matrix with a row for each point and a column for each candidate."""
    if callable(metric):
        for row, point in enumerate(points):
            # Each pair is measured twice, so that only one row is ever held.
            distances = [metric(point, candidate) for candidate in candidates]
            yield _checked_row(distances, row, "metric")
    elif isinstance(metric, str):
        yield from _named_rows(points, candidates, metric)
    else:
        matrix = as_numbers(metric, "metric")
        shape = (len(points), len(candidates))
        if matrix.shape != shape:
            raise InputError(f"the matrix of distances must have shape {shape}, got {matrix.shape}")
        for span in spans(*shape, cells=_BLOCK_CELLS):
            yield _checked(matrix[span], span.start, "metric")


def oracle_rows(points: Sequence[Any], oracles: Sequence[Oracle]) -> Iterator[Floats]:
    """As `distance_rows`, where each candidate's oracle estimates the distance to it."""
    for row, point in enumerate(points):
        yield _checked_row([oracle(point) for oracle in oracles], row, "oracles")


def _named_rows(points: Sequence[Any], candidates: Sequence[Any], name: str) -> Iterator[Floats]:
    require_aligned(candidates, "candidates")
    try:
        targets = as_finite(candidates, "candidates")
    except TypeError as error:
        raise TypeError(f"{error}; for other objects, pass a function as metric") from error
    sources = targets
    if points is not candidates:
        require_aligned(points, "the points in among")
        sources = as_finite(points, "among")
    if sources.shape[1:] != targets.shape[1:]:
        raise InputError(
            f"among holds shape {sources.shape[1:]}, and candidates {targets.shape[1:]}"
        )
    require_aligned([points[0], candidates[0]], "among and candidates")
    if name in ("spectral", "frobenius") and targets.ndim != 3:
        raise InputError(f"metric={name!r} needs matrices, got shape {targets.shape[1:]}")
    if name == "spectral":
        return _spectral_rows(sources, targets)
    if name == "frobenius":
        name = "euclidean"
    return _scipy_rows(sources.reshape(len(sources), -1), targets.reshape(len(targets), -1), name)


def _spectral_rows(sources: Floats, targets: Floats) -> Iterator[Floats]:
    are_symmetric = _are_symmetric(sources) and _are_symmetric(targets)
    for row, source in enumerate(sources):
        half_differences = targets / 2 - source / 2  # Whole ones could overflow.
        singular_values = np.linalg.svd(half_differences, compute_uv=False, hermitian=are_symmetric)
        yield _checked(2 * singular_values[:, 0], row, "metric")


def _are_symmetric(matrices: Floats) -> bool:
    return np.array_equal(matrices, matrices.swapaxes(1, 2))


def _scipy_rows(sources: Floats, targets: Floats, name: str) -> Iterator[Floats]:
    options = _fixed_options(name, targets)
    unit = _safe_unit(targets) if name == "euclidean" else 1.0
    if unit != 1:
        with np.errstate(over="ignore"):
            sources = (sources / unit).clip(-_LARGEST_COORDINATE, _LARGEST_COORDINATE)
            targets = (targets / unit).clip(-_LARGEST_COORDINATE, _LARGEST_COORDINATE)

    def block(span: slice) -> Floats:
        try:
            distances = cdist(sources[span], targets, name, **options)
        except ValueError as error:  # SciPy does not know the name, or it does not suit the data.
            raise InputError(str(error)) from error
        with np.errstate(over="ignore"):
            return _checked(distances * unit, span.start, "metric")

    yield from map_in_order(block, spans(len(sources), len(targets), _BLOCK_CELLS))


def _safe_unit(candidates: Floats) -> float:
    """A power of 2 to measure in, as squares overflow or vanish far sooner than distances do."""
    typical_size = np.median(np.abs(candidates).max(axis=1))
    if typical_size == 0 or _LEAST_SAFE_SIZE < typical_size < _MOST_SAFE_SIZE:
        return 1.0
    return 2.0 ** math.floor(math.log2(typical_size))


def _fixed_options(name: str, candidates: Floats) -> dict[str, Floats]:
    """SciPy would estimate these afresh for each block, which would not be one metric."""
    if name.lower() in ("seuclidean", "se", "s"):
        return {"V": candidates.var(axis=0, ddof=1)}
    if name.lower() in ("mahalanobis", "mahal", "mah"):
        return {"VI": np.linalg.pinv(np.atleast_2d(np.cov(candidates.T)))}
    return {}


def _checked_row(returned: list[Any], row: int, name: str) -> Floats:
    """One row of distances, from what the caller's function returned for each candidate."""
    distances = as_numbers(returned, f"what {name} returns")
    if distances.size != len(returned):
        raise InputError(f"{name} must return one number, got {reprlib.repr(returned[0])}")
    return _checked(distances.reshape(1, -1), row, name)


def _checked(distances: Array, first_row: int, name: str) -> Floats:
    block = np.atleast_2d(np.asarray(distances, np.float64))
    if block.min() >= 0:  # False if any is NaN.
        return block
    row, column = np.argwhere(np.isnan(block) | (block < 0))[0]
    raise InputError(
        f"{name} gave {block[row, column]} from point {first_row + row} to candidate {column}, "
        "but a distance is at least 0"
    )
