"""Axes to draw on, and text that Matplotlib will not interpret."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.base import extras, text
from tailsafe.base.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_LABEL = 60
_LARGEST_SHOWN = 1e300  # So that a range's width cannot overflow.


def axes(ax: "Axes | None", height: float = 3.6) -> "Axes":
    """The caller's axes, or new ones in our style."""
    if ax is not None:
        return ax
    pyplot = extras.require("matplotlib.pyplot", "plot")
    new: Axes = pyplot.figure(figsize=(7, height), layout="constrained").add_subplot()
    new.spines[["top", "right"]].set_visible(False)
    new.grid(alpha=0.25)
    return new


def literal(label: str) -> str:
    """A label that is drawn as it stands. A pair of dollar signs would start a formula."""
    shown = text.printable(label)
    if len(shown) > _LONGEST_LABEL:
        shown = shown[: _LONGEST_LABEL - 3] + "..."
    return shown.replace("$", r"\$")


def view(*values: Floats) -> tuple[float, float]:
    """A range that shows all the finite values, with a margin."""
    shown = np.concatenate([np.ravel(part) for part in values])
    shown = shown[np.isfinite(shown)].clip(-_LARGEST_SHOWN, _LARGEST_SHOWN)
    if len(shown) == 0:
        return -1.0, 1.0
    low = float(shown.min())
    high = float(shown.max())
    margin = (high - low) / 12 or abs(low) / 10 or 1.0
    return low - margin, high + margin
