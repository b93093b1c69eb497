"""Summaries in two scans, with no sort of the table.

The first deals each segment's rows into buckets. The `k`-th greatest of the buckets' maxima has at
least `k` values at or above it, and, whatever the ties, few distinct ones above it. The second
lists the values beyond those fences, and sums the others.
"""

from typing import NamedTuple

import narwhals as nw
import numpy as np
import pyarrow as pa

from tailsafe.base.types import Floats, Ints
from tailsafe.kernels import summaries as loops
from tailsafe.kernels.sums import Sums, scale_for
from tailsafe.summaries.engines.adapters import SEAL
from tailsafe.summaries.engines.lookup import Lookup
from tailsafe.summaries.engines.seals import TableChangedError
from tailsafe.summaries.engines.table import Query, floats, ones, summed, totals_by
from tailsafe.summaries.summary import Summaries, no_order

COUNT = "n_observations"  # Of each row of the second scan.
_SPARE = 4  # A unit's total may round differently in the second scan, and slip inside a fence.
_BUCKETS_FOR_EACH = 2


def fences_query(
    observed: Query,
    keys: list[str],
    quantities: dict[str, nw.Expr],
    kept: int,
    terms: dict[str, nw.Expr],
    ranges: list[nw.Expr],
) -> Query:
    """For each segment: each quantity's fences and centre, the sums of `terms`, and `ranges`."""
    rank = kept + _SPARE
    n_buckets = _BUCKETS_FOR_EACH * rank - 1
    observed = observed.with_columns(bucket=(nw.col(SEAL) % n_buckets).cast(nw.Int32), **quantities)
    of_buckets = []
    ranks = {}
    of_segments = []
    inner_terms = {}
    for name in quantities:
        values = nw.col(name)
        of_buckets += [
            values.min().alias(f"{name}_low"),
            values.max().alias(f"{name}_high"),
            values.mean().alias(f"{name}_mean"),
        ]
        ranks[f"{name}_from_low"] = nw.col(f"{name}_low").rank("ordinal").over(keys)
        ranks[f"{name}_from_high"] = (
            nw.col(f"{name}_high").rank("ordinal", descending=True).over(keys)
        )
        from_low = nw.col(f"{name}_from_low")
        from_high = nw.col(f"{name}_from_high")
        is_tame = (from_low > kept // 2) & (from_high > kept // 2)
        inner_terms[f"{name}_floor"] = nw.when(from_low == rank).then(nw.col(f"{name}_low"))
        inner_terms[f"{name}_ceiling"] = nw.when(from_high == rank).then(nw.col(f"{name}_high"))
        inner_terms[f"{name}_centre"] = nw.when(is_tame).then(nw.col(f"{name}_mean"))
        of_segments += [
            nw.col(f"{name}_floor", f"{name}_ceiling").max(),
            nw.col(f"{name}_centre").mean(),
            nw.col(f"{name}_low").min(),
            nw.col(f"{name}_high").max(),
        ]
    buckets = summed(observed, [*keys, "bucket"], terms, *of_buckets, *ranges)
    buckets = buckets.with_columns(**ranks).with_columns(**inner_terms)
    return summed(buckets, keys, {name: nw.col(name) for name in terms}, *of_segments, *ranges)


class Fences(NamedTuple):
    """For each segment. The values strictly between them are summed about `pivots`, in `scales`."""

    name: str
    floors: Floats
    ceilings: Floats
    pivots: Floats
    scales: Floats

    @classmethod
    def of(cls, name: str, result: pa.Table) -> "Fences":
        # A segment with too few distinct rows to have fences has all its values listed.
        ceilings = np.nan_to_num(floats(result, f"{name}_ceiling"))
        floors = np.fmin(floats(result, f"{name}_floor"), ceilings)
        pivots = np.nan_to_num(floats(result, f"{name}_centre")).clip(floors, ceilings)
        return cls(name, floors, ceilings, pivots, _scales(floors, ceilings))

    def terms(self, keys: pa.Table, lookup: Lookup) -> tuple[nw.Expr, nw.Expr, dict[str, nw.Expr]]:
        """A value beyond the fences, the distance of one within them, and what to sum of both."""
        values = nw.col(self.name)
        floor = lookup.of(keys, self.floors)
        ceiling = lookup.of(keys, self.ceilings)
        shrink = lookup.of(keys, 1 / self.scales)
        centre = lookup.of(keys, self.pivots / self.scales)
        beyond = nw.when((values < floor) | (values > ceiling)).then(values)
        within = nw.when((values > floor) & (values < ceiling)).then(values * shrink - centre)
        distance = nw.col(f"{self.name}_distance")
        terms = {
            "at_floor": ones(values == floor),
            "at_ceiling": ones(values == ceiling),
            "n": ones(~distance.is_null()),
            "first": distance,
            "second": distance * distance,
            "third": distance * distance * distance,
        }
        return beyond, within, {f"{self.name}_{what}": term for what, term in terms.items()}

    def summaries(self, result: pa.Table, segments: Ints, kept: int) -> Summaries:
        """From the second scan, whose rows are in these segments."""
        count = len(self.floors)

        def total(what: str) -> Floats:
            return totals_by(segments, count, result, f"{self.name}_{what}")

        beyond = floats(result, f"{self.name}_beyond")
        is_listed = ~np.isnan(beyond)
        every = np.arange(count)
        values = np.concatenate([beyond[is_listed], self.floors, self.ceilings])
        owners = np.concatenate([segments[is_listed], every, every])
        listed_counts = floats(result, COUNT)[is_listed]
        at_floor = np.where(self.floors < self.ceilings, total("at_floor"), 0)
        counts = np.concatenate([listed_counts, at_floor, total("at_ceiling")])
        powers = map(total, ("first", "second", "third"))
        within = Sums._make([total("n"), self.scales, self.pivots, *powers])
        for is_outer in (values <= self.floors[owners], values >= self.ceilings[owners]):
            if np.any((within.n > 0) & (np.bincount(owners, counts * is_outer, count) < kept)):
                raise TableChangedError
        return _assembled(values, counts.astype(np.int64), owners, within, kept)


def _scales(lows: Floats, highs: Floats) -> Floats:
    return np.array([scale_for(low, high) for low, high in zip(lows, highs, strict=True)])


def _assembled(values: Floats, counts: Ints, owners: Ints, within: Sums, kept: int) -> Summaries:
    """The summary of each owner's counted values, together with its sums."""
    count = len(np.asarray(within.n))
    order = np.lexsort([values, owners])
    values = values[order]
    counts = counts[order]
    owners = owners[order]
    spelt_out = np.minimum(counts, 2 * kept)  # Any more of one value are certainly in the bulk.
    edges = loops.starts_of(np.bincount(owners, spelt_out, count).astype(np.int64))
    listed = Summaries.of(np.repeat(values, spelt_out), kept, edges)

    [tied] = np.nonzero(counts > spelt_out)
    zeros = np.zeros(len(tied))
    n_tied = (counts - spelt_out)[tied]
    pivots = values[tied]
    ties = Sums._make([n_tied, _scales(pivots, pivots), pivots, zeros, zeros, zeros])
    parts = Summaries.stack([listed, _bulks_alone(within, kept), _bulks_alone(ties, kept)])
    part_owners = np.concatenate([np.arange(count), np.arange(count), owners[tied]])
    in_order = parts.take(np.argsort(part_owners, kind="stable"))
    whole = in_order.joined(loops.starts_of(np.bincount(part_owners)))
    return Summaries(kept, whole.arrays._replace(order=no_order(count)))


def _bulks_alone(sums: Sums, kept: int) -> Summaries:
    none = np.zeros(len(np.asarray(sums.n)), np.int64)
    return Summaries(kept, loops.from_parts(sums, none, np.empty(0), none, no_order(len(none))))
