"""A tail on log-log axes, where a power law is a straight line."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.plots.canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_tail(
    ax: "Axes | None", *, sizes: Floats, shares: Floats, index: float, n_fitted: int, xlabel: str
) -> "Axes":
    """Draw the share of values that reach each size, and the power law with this tail index.

    The sizes are in falling order. The line spans the first `n_fitted`, which gave the index.
    """
    ax = axes(ax)
    ax.set(xscale="log", yscale="log", xlabel=xlabel, ylabel="Share of values at least this large")
    ax.plot(sizes, shares, ".", markersize=4, label="data")
    if np.isfinite(index):
        end_shares = shares[[n_fitted, 0]]
        end_sizes = sizes[n_fitted] * (end_shares / shares[n_fitted]) ** (-1 / index)
        ax.plot(end_sizes, end_shares, label=f"tail index {index:.2g}")
    ax.legend(frameon=False)
    return ax
