"""A confidence sequence's band over time."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.core.types import Array, Floats
from tailsafe.plots.canvas import axes, literal, view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 4000


def draw_band(
    ax: "Axes | None", n: Array, estimate: Floats, low: Floats, high: Floats, label: str = ""
) -> "Axes":
    ax = axes(ax)
    if len(n) > _MOST_POINTS:
        kept = np.unique(np.geomspace(1, len(n), _MOST_POINTS).round().astype(int) - 1)
        n, estimate, low, high = n[kept], estimate[kept], low[kept], high[kept]
    # The first intervals are far wider than the rest, and may run off the picture.
    settled = n >= n.max(initial=0) / 6
    earlier = np.array(ax.get_ylim() if ax.has_data() else [])
    bottom, top = view(estimate[settled], low[settled], high[settled])
    bottom, top = min([bottom, *earlier]), max([top, *earlier])
    [line] = ax.plot(n, estimate)
    low, high = (limit.clip(2 * bottom - top, 2 * top - bottom) for limit in (low, high))
    ax.fill_between(n, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(
        xlabel="Values seen",
        ylabel="Difference from control" if label else "Mean",
        ylim=(bottom, top),
    )
    ax.margins(x=0)
    if label:
        line.set_label(f" {literal(label)}")  # A leading underscore would hide it.
        ax.axhline(0, color="0.3", linewidth=0.8)
        ax.legend(frameon=False)
    return ax
