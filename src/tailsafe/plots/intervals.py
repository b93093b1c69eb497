"""Intervals by segment or arm."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Floats
from tailsafe.kernels.limits import Limits
from tailsafe.plots.canvas import axes, literal, view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_INTERVALS = 200


def draw_intervals(
    ax: "Axes | None",
    labels: list[str],
    limits: Limits,
    plain: Floats,
    *,
    title: str,
    reference: float | None = None,
    plain_label: str = "plain mean",
) -> "Axes":
    """One row for each label. An arrowhead marks an unbounded limit."""
    if len(labels) > MOST_INTERVALS:
        raise InputError(f"a plot shows at most {MOST_INTERVALS} intervals, got {len(labels):,}")
    ax = axes(ax, height=1.5 + 0.3 * len(labels))
    rows = np.arange(len(labels))
    shown = [*limits, plain]
    if reference is not None:
        shown.append(np.array([reference]))
        ax.axvline(reference, color="0.3", linewidth=0.8)
    left, right = view(*shown)
    low = limits.low.clip(left, right)
    high = limits.high.clip(left, right)
    ax.hlines(rows, low, high, color="C0", linewidth=2)
    for limit, edge, marker in ((limits.low, left, "<"), (limits.high, right, ">")):
        open_rows = rows[np.isinf(limit)]
        ax.plot(np.full(len(open_rows), edge), open_rows, marker, color="C0", clip_on=False)
    ax.plot(limits.estimate, rows, "o", color="C0", label="estimate")
    ax.plot(plain, rows, "|", color="C1", markersize=12, markeredgewidth=1.5, label=plain_label)
    ax.set_yticks(rows, [literal(label) for label in labels])
    ax.set(xlim=(left, right), ylim=(len(labels) - 0.4, -0.6))
    ax.set_title(literal(title), loc="left")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
