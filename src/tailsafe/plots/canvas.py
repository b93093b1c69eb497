"""Axes to draw on, and text that Matplotlib will not interpret."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tailsafe.core import extras, text
from tailsafe.core.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_LABEL = 60


def axes(ax: "Axes | None", height: float = 3.6) -> "Axes":
    if ax is None:
        pyplot: Any = extras.require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
        assert ax is not None
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    return ax


def literal(label: str) -> str:
    """A pair of dollar signs would start a formula."""
    shown = text.printable(label)
    shown = shown if len(shown) <= _LONGEST_LABEL else shown[: _LONGEST_LABEL - 3] + "..."
    return shown.replace("$", r"\$")


def view(*values: Floats) -> tuple[float, float]:
    """A range that shows all the finite values, with a margin."""
    shown = np.concatenate([np.ravel(v) for v in values])
    shown = shown[np.isfinite(shown)].clip(-1e300, 1e300)
    low, high = (shown.min(), shown.max()) if len(shown) else (0.0, 0.0)
    margin = (high - low) / 12 or abs(low) / 10 or 1.0
    return float(low - margin), float(high + margin)
