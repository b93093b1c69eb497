"""A confidence sequence's band over time."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.base.types import Array
from tailsafe.kernels.limits import Limits
from tailsafe.plots.canvas import axes, literal, view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 4000


def draw_band(ax: "Axes | None", n: Array, limits: Limits, label: str = "") -> "Axes":
    """The estimate and its limits at each sample size. A label makes it an arm's difference."""
    ax = axes(ax)
    if len(n) > MOST_POINTS:
        kept = np.unique(np.geomspace(1, len(n), MOST_POINTS).round().astype(int) - 1)
        n = n[kept]
        limits = limits.take(kept)
    bottom, top = _vertical_range(ax, n, limits)
    [line] = ax.plot(n, limits.estimate)
    # Unbounded limits are drawn well outside the picture.
    height = top - bottom
    low = limits.low.clip(bottom - height, top + height)
    high = limits.high.clip(bottom - height, top + height)
    ax.fill_between(n, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel="Values seen", ylabel="Mean", ylim=(bottom, top))
    ax.margins(x=0)
    if label:
        line.set_label(f" {literal(label)}")  # A leading underscore would hide it.
        ax.set_ylabel("Difference from control")
        ax.axhline(0, color="0.3", linewidth=0.8)
        ax.legend(frameon=False)
    return ax


def _vertical_range(ax: "Axes", n: Array, limits: Limits) -> tuple[float, float]:
    """The first intervals are far wider than the rest, and may run off the picture."""
    is_settled = n >= n.max(initial=0) / 6
    bottom, top = view(*limits.take(is_settled))
    if not ax.has_data():
        return bottom, top
    earlier_bottom, earlier_top = ax.get_ylim()
    return min(bottom, earlier_bottom), max(top, earlier_top)
