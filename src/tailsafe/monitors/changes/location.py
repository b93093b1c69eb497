"""Where, among the rows since the last change, the new one began."""

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.kernels.changes import STEP
from tailsafe.monitors.changes.pieces import Pieces


@np.errstate(invalid="ignore", divide="ignore")
def locate(pieces: Pieces, recent: Floats, direction: int, floor: float, ceiling: float) -> int:
    """The row that best divides the clipped values into a lower and a higher part.

    It may be any of the `recent` rows, which end where the pieces do, or an earlier piece's edge.
    """
    n_older = int(np.searchsorted(pieces.edges, pieces.stop - len(recent)))
    first_recent = int(pieces.edges[n_older])
    latest = recent[len(recent) - (pieces.stop - first_recent) :]
    older = pieces.summaries.take(np.arange(n_older))
    counts = np.concatenate([older.n, ~np.isnan(latest)])
    older_means, _ = older.means_and_stds(floor, ceiling)
    means = np.concatenate([older_means, latest.clip(floor, ceiling)])
    ends = np.concatenate(
        [pieces.edges[1 : n_older + 1], first_recent + 1 + np.arange(len(latest))]
    )

    sums = counts * np.nan_to_num((means - floor) / (ceiling - floor))  # In a unit that is safe.
    n_before = np.cumsum(counts).astype(float)
    n_after = n_before[-1] - n_before
    sums_before = np.cumsum(sums)
    shifts = (sums_before[-1] - sums_before) / n_after - sums_before / n_before
    scores = direction * shifts * np.sqrt(n_before * n_after)
    is_possible = (n_before > 0) & (n_after > 0) & (ends <= pieces.stop - STEP // 4)
    return int(ends[np.where(is_possible, scores, -np.inf).argmax()])
