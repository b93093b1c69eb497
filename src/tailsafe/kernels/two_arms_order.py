"""Judge the order of two arms from the blocks of their difference, so that a common drift cancels.

Blocks are paired by their relative place in each arm.
"""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels.clipping import find_window
from tailsafe.kernels.dependence import (
    Batches,
    OrderRules,
    is_sorted_by_value,
    likeness,
    new_batches,
    order_window,
    recentre,
    standard_batches,
    vary_too_much,
)
from tailsafe.kernels.jit import compiled, kernel
from tailsafe.kernels.order import blocks_at
from tailsafe.kernels.summaries import Ragged, summary_at
from tailsafe.kernels.sums import Moments, clipped_moments


class Likeness(NamedTuple):
    """For each pair of arms, the fields of `Dependence` that have these names."""

    verdicts: Ints
    inflations: Floats
    dfs: Floats


class _ArmBatches(NamedTuple):
    batches: Batches
    clipped: Moments


@kernel(lambda control, *_: 1000 * len(control.bulks) + 10 * len(control.order.counts))
def judge_order(
    control: Ragged,
    treatment: Ragged,
    budget: float,
    outliers: int,
    rules: OrderRules,
    out: Likeness,
) -> None:
    """Change `out` for each pair whose difference varies more than independent rows' would."""
    room_a = new_batches()
    room_b = new_batches()
    for i in range(len(out.verdicts)):
        a = _arm_batches(control, i, budget, outliers, room_a)
        b = _arm_batches(treatment, i, budget, outliers, room_b)
        if min(len(a.batches.counts), len(b.batches.counts)) < 2:
            continue
        if len(a.batches.counts) <= len(b.batches.counts):
            fine = _differences(a, b)
        else:
            fine = _differences(b, a)
        if not vary_too_much(fine, rules):
            continue
        if is_sorted_by_value(blocks_at(control.order, i), a.clipped, rules):
            continue
        if is_sorted_by_value(blocks_at(treatment.order, i), b.clipped, rules):
            continue
        smaller = min(a.clipped.n, b.clipped.n)
        out.verdicts[i], out.inflations[i], out.dfs[i] = likeness(fine, smaller, rules)


@compiled
def _arm_batches(arms: Ragged, i: int, budget: float, outliers: int, room: Batches) -> _ArmBatches:
    summary = summary_at(arms, i)
    if len(summary.extremes) <= 2 * outliers:
        return _ArmBatches(Batches(room.counts[:0], room.sums[:0]), Moments(0.0, 0.0, 0.0, 0.0))
    edges = order_window(summary, find_window(summary, budget, outliers), outliers)
    clipped = clipped_moments(summary.extremes, summary.bulk, *edges)
    batches = standard_batches(blocks_at(arms.order, i), summary, edges, clipped, room)
    return _ArmBatches(batches, clipped)


@compiled
def _differences(fewer: _ArmBatches, more: _ArmBatches) -> Batches:
    """Batches of the difference, each counted as the rows that would give it its precision."""
    partners = _pooled_like(more.batches, fewer.batches.counts)
    has_partner = partners.counts > 0
    own_counts = fewer.batches.counts[has_partner]
    other_counts = partners.counts[has_partner]
    # In units of the larger spread, so that no square overflows.
    unit = max(fewer.clipped.std, more.clipped.std)
    own_std = fewer.clipped.std / unit
    other_std = more.clipped.std / unit
    gaps = own_std * fewer.batches.sums[has_partner] / own_counts
    gaps -= other_std * partners.sums[has_partner] / other_counts

    smaller = min(fewer.clipped.n, more.clipped.n)
    row_variance = smaller * (own_std**2 / fewer.clipped.n + other_std**2 / more.clipped.n)
    counts = row_variance / (own_std**2 / own_counts + other_std**2 / other_counts)
    batches = Batches(counts, gaps * counts / np.sqrt(row_variance))
    recentre(batches)
    return batches


@compiled
def _pooled_like(batches: Batches, counts: Floats) -> Batches:
    """Each batch goes to the run, among runs of these `counts`, in which its middle would fall."""
    ends = np.cumsum(counts) / counts.sum()
    middles = (np.cumsum(batches.counts) - batches.counts / 2) / batches.counts.sum()
    pooled = Batches(np.zeros(len(counts)), np.zeros(len(counts)))
    run = 0
    for j in range(len(middles)):
        while ends[run] < middles[j]:
            run += 1
        pooled.counts[run] += batches.counts[j]
        pooled.sums[run] += batches.sums[j]
    return pooled
