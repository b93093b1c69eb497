"""Intervals by segment or arm."""

from typing import TYPE_CHECKING

import numpy as np

from tailsafe.core.types import Floats
from tailsafe.plots.canvas import axes, literal, view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_INTERVALS = 200


def draw_intervals(
    ax: "Axes | None",
    labels: list[str],
    estimate: Floats,
    low: Floats,
    high: Floats,
    plain: Floats,
    *,
    title: str,
    reference: float | None = None,
) -> "Axes":
    """One row for each label. An arrowhead marks an unbounded limit."""
    if len(labels) > MOST_INTERVALS:
        raise ValueError(f"a plot shows at most {MOST_INTERVALS} intervals, got {len(labels):,}")
    ax, rows = axes(ax, 1.5 + 0.3 * len(labels)), np.arange(len(labels))
    left, right = view(
        estimate, low, high, plain, np.array([] if reference is None else [reference])
    )
    ax.hlines(rows, low.clip(left, right), high.clip(left, right), color="C0", linewidth=2)
    for edge, is_open, marker in ((left, np.isinf(low), "<"), (right, np.isinf(high), ">")):
        ax.plot(np.full(is_open.sum(), edge), rows[is_open], marker, color="C0", clip_on=False)
    ax.plot(estimate, rows, "o", color="C0", label="estimate")
    ax.plot(plain, rows, "|", color="C1", markersize=12, markeredgewidth=1.5, label="plain mean")
    if reference is not None:
        ax.axvline(reference, color="0.3", linewidth=0.8)
    ax.set_yticks(rows, [literal(label) for label in labels])
    ax.set(xlim=(left, right), ylim=(len(labels) - 0.4, -0.6))
    ax.set_title(literal(title), loc="left")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
