"""Distances from some points to all the candidates, a few rows at a time."""

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from tailsafe.base.errors import InputError
from tailsafe.base.threads import map_in_order
from tailsafe.base.types import Floats
from tailsafe.data.arrays import as_finite, as_numbers
from tailsafe.data.blocks import spans

Distance: TypeAlias = str | Callable[[Any, Any], float] | Any
Oracle: TypeAlias = Callable[[Any], float]

_BLOCK_CELLS = 2**17


def distance_rows(
    points: Sequence[Any], candidates: Sequence[Any], metric: Distance
) -> Iterator[Floats]:
    if callable(metric):
        for i, point in enumerate(points):
            # Each pair is measured twice, so that only one row is ever held.
            yield _checked([metric(point, other) for other in candidates], i, "metric")
    elif isinstance(metric, str):
        yield from _named_rows(points, candidates, metric)
    else:
        matrix = as_numbers(metric, "metric")
        if matrix.shape != (shape := (len(points), len(candidates))):
            raise InputError(f"the matrix of distances must have shape {shape}, got {matrix.shape}")
        for span in spans(*shape, cells=_BLOCK_CELLS):
            yield _checked(matrix[span], span.start, "metric")


def oracle_rows(points: Sequence[Any], oracles: Sequence[Oracle]) -> Iterator[Floats]:
    for i, point in enumerate(points):
        yield _checked([oracle(point) for oracle in oracles], i, "oracles")


def _named_rows(points: Sequence[Any], candidates: Sequence[Any], name: str) -> Iterator[Floats]:
    try:
        targets = as_finite(candidates, "candidates")
    except TypeError as error:
        raise TypeError(f"{error}; for other objects, pass a function as metric") from error
    sources = targets if points is candidates else as_finite(points, "among")
    if sources.shape[1:] != targets.shape[1:]:
        raise InputError(
            f"among holds shape {sources.shape[1:]}, and candidates {targets.shape[1:]}"
        )
    if name in ("spectral", "frobenius") and targets.ndim != 3:
        raise InputError(f"metric={name!r} needs matrices, got shape {targets.shape[1:]}")
    if name == "spectral":
        symmetric = all(np.array_equal(a, a.swapaxes(1, 2)) for a in (sources, targets))
        for i, source in enumerate(sources):
            sizes = np.linalg.svd(targets / 2 - source / 2, compute_uv=False, hermitian=symmetric)
            yield _checked(2 * sizes[:, 0], i, "metric")
        return
    sources, targets = sources.reshape(len(sources), -1), targets.reshape(len(targets), -1)
    name, unit, options = (
        "euclidean" if name == "frobenius" else name,
        1.0,
        _fixed_options(name, targets),
    )
    if name == "euclidean":  # Squares would overflow or vanish far sooner than distances do.
        typical = np.median(np.abs(targets).max(axis=1))
        if typical and not 1e-100 < typical < 1e100:
            unit = 2.0 ** math.floor(math.log2(typical))
            with np.errstate(over="ignore"):
                sources, targets = ((a / unit).clip(-1e300, 1e300) for a in (sources, targets))

    def block(span: slice) -> Floats:
        with np.errstate(over="ignore"):
            return _checked(
                cdist(sources[span], targets, name, **options) * unit, span.start, "metric"
            )

    yield from map_in_order(block, spans(len(sources), len(targets), _BLOCK_CELLS))


def _fixed_options(name: str, candidates: Floats) -> dict[str, Floats]:
    """SciPy would estimate these afresh for each block, which would not be one metric."""
    if name.lower() in ("seuclidean", "se", "s"):
        return {"V": candidates.var(axis=0, ddof=1)}
    if name.lower() in ("mahalanobis", "mahal", "mah"):
        return {"VI": np.linalg.pinv(np.atleast_2d(np.cov(candidates.T)))}
    return {}


def _checked(distances: Any, first_row: int, name: str) -> Floats:
    array = np.asarray(as_numbers(distances, f"what {name} returns"), np.float64)
    if isinstance(distances, list) and array.size != len(distances):
        raise InputError(f"{name} must return one number, got {reprlib.repr(distances[0])}")
    array = array.reshape(1, -1) if isinstance(distances, list) else np.atleast_2d(array)
    if not array.min() >= 0:
        i, j = np.argwhere(~(array >= 0))[0]
        raise InputError(
            f"{name} gave {array[i, j]} from point {first_row + i} to candidate {j}, "
            "but a distance is at least 0"
        )
    return array
