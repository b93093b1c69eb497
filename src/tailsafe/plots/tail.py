"""A tail on log-log axes, where a power law is a straight line."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.plots.canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_tail(
    ax: "Axes | None", sizes: Floats, shares: Floats, index: float, fitted: int, xlabel: str
) -> "Axes":
    """`shares` of the values reach the falling `sizes`, whose first `fitted` gave `index`."""
    ax = axes(ax)
    ax.set(xscale="log", yscale="log", xlabel=xlabel, ylabel="Share of values at least this large")
    ax.plot(sizes, shares, ".", markersize=4, label="data")
    if np.isfinite(index):
        ends = shares[[fitted, 0]]
        ax.plot(
            sizes[fitted] * (ends / ends[0]) ** (-1 / index), ends, label=f"tail index {index:.2g}"
        )
    ax.legend(frameon=False)
    return ax
