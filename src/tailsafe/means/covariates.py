"""Regress a covariate out of each segment's values, with one slope for all of them (CUPED)."""

import operator

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats
from tailsafe.intervals import clipped
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.ratios import Linearisation, Totals, cross_products
from tailsafe.means.ratios import linearised, row_columns
from tailsafe.summaries.observations import Observations
from tailsafe.summaries.segments import Segments, rows_in, summarise_segments
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries


def adjusted(
    source: Source[Observations],
    first: Segments,
    unadjusted: Summaries,
    form: Linearisation,
    name: str,
    settings: Settings,
) -> tuple[Summaries, tuple[Note, ...]]:
    """The summaries of the values that `form` gives, once the covariate is taken out of them."""
    totals = Totals(*first.totals.T)
    known = totals.covariate_count.sum()
    if known == 0:
        raise InputError(f"column {name!r} has no values")
    covariate_mean = float(totals.covariate.sum() / known)
    # One window for all the arms, so that the slope treats them alike.
    windows = clipped.windows(unadjusted, settings)
    floor = windows.low.min(initial=np.inf)
    ceiling = windows.high.max(initial=-np.inf)

    def sums(block: Observations, _: int | None) -> Floats:
        values = linearised(block, first.keys, form)
        values.clip(floor, ceiling, out=values)
        means = windows.estimate[rows_in(first.keys, block.keys)]
        return cross_products(row_columns(block), covariate_mean, values, means)

    products, squares = source.reduce(sums, operator.add)
    slope = products / squares if 0 < squares < np.inf and np.isfinite(products) else 0.0
    final = form._replace(covariate_mean=covariate_mean, slope=float(slope))
    found = summarise_segments(
        source, settings.kept, lambda block: linearised(block, first.keys, final)
    )
    unknown = int(first.summaries.n.sum() - known)
    sentence = f"{name!r} is missing for {unknown:,}, whose values are not adjusted."
    notes = (Note("missing-covariate", sentence),) if unknown else ()
    return found.in_order_of(first.keys), notes
