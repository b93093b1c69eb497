"""Points are compared by position, so they must have one shape, and any labels in one order."""

import numbers
from collections.abc import Sequence
from typing import Any

from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

from tailsafe.base import text
from tailsafe.base.errors import InputError

_MOST_LABELS = 5


def require_aligned(points: object, name: str) -> None:
    difference = _difference(points)
    if difference is not None:
        raise InputError(f"{name} have {difference}; they are compared by position, so align them")


def require_aligned_fits(fits: Sequence[Any]) -> None:
    difference = _difference(fits)
    if difference is not None:
        raise InputError(
            f"the groups' fits have {difference}. Usually some groups lack a rare category, or "
            "each sorts its own result. End the fit with .reindex(labels), and either leave rare "
            "categories out of labels or give a fill_value, as a fit with NaN counts as failed"
        )


def _difference(points: object) -> str | None:
    """In words, how some point differs from the first. The rows of one array cannot."""
    if not isinstance(points, list | tuple):
        return None
    shapes = list(dict.fromkeys(shape for shape in map(_shape, points) if shape is not None))
    if len(shapes) > 1:
        return f"different shapes, such as {shapes[0]} and {shapes[1]}"
    labelled = [point for point in points if _has_labels(point)]
    for point in labelled[1:]:
        for first, other in zip(labelled[0].axes, point.axes, strict=True):
            if not first.equals(other):
                return _label_difference(first, other)
    return None


def _shape(point: object) -> tuple[int, ...] | None:
    if isinstance(point, numbers.Number):
        return ()
    if isinstance(point, list | tuple):
        if not point:
            return (0,)
        return (len(point), *(_shape(point[0]) or ()))
    return getattr(point, "shape", None)


def _has_labels(point: object) -> bool:
    return hasattr(point, "axes") and (
        is_pandas_like_series(point) or is_pandas_like_dataframe(point)
    )


def _label_difference(first: Any, other: Any) -> str:
    unshared = first.symmetric_difference(other, sort=False).tolist()
    if not unshared:
        return "the same labels in different orders"
    return f"different labels: only some have {text.listed(unshared, _MOST_LABELS)}"
