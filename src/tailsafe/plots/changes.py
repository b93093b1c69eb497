"""A stream, with the places at which its mean changed."""

from typing import TYPE_CHECKING

from tailsafe.base.types import Floats
from tailsafe.plots.canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_changes(
    ax: "Axes | None",
    rows: Floats,
    means: Floats,
    edges: list[int],
    levels: list[float],
    alarms: list[int],
) -> "Axes":
    """The `means` of blocks at their `rows`, a level between each two edges, and the alarms."""
    ax = axes(ax)
    ax.plot(rows, means, color="0.6", linewidth=0.8, label="means of blocks")
    ax.stairs(levels, edges, baseline=None, color="C0", linewidth=2, label="mean between changes")
    for number, row in enumerate(alarms):
        label = "change found" if number == 0 else None
        ax.axvline(row, color="C3", linewidth=0.8, linestyle=":", label=label)
    ax.set(xlabel="Row", ylabel="Mean")
    ax.margins(x=0)
    ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
