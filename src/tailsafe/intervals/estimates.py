"""Wrap read-outs as the results that users get."""

import numpy as np

from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.intervals.notes import notes_on_all, notes_on_row
from tailsafe.intervals.readout import Readout
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.summary import Summaries


def as_estimates(
    readout: Readout, summaries: Summaries, settings: Settings, first_notes: tuple[Note, ...] = ()
) -> list[Estimate]:
    """A result of plain numbers for each summary."""
    sizes = summaries.n.tolist()
    return [
        Estimate(
            estimate=readout.limits.estimate.item(row),
            low=readout.limits.low.item(row),
            high=readout.limits.high.item(row),
            confidence_level=settings.confidence_level,
            guarantee=readout.guarantee,
            anytime=settings.anytime,
            n=n,
            missing=summaries.missing.item(row),
            sample_mean=readout.plain.item(row),
            effective_n=readout.effective_n.item(row),
            notes=first_notes + notes_on_row(readout, row, settings),
        )
        for row, n in enumerate(sizes)
    ]


def as_array_estimate(
    readout: Readout, summaries: Summaries, settings: Settings, shape: tuple[int, ...]
) -> Estimate[Floats, Ints]:
    """One result for all the summaries, in arrays of this shape."""
    return Estimate(
        estimate=readout.limits.estimate.reshape(shape),
        low=readout.limits.low.reshape(shape),
        high=readout.limits.high.reshape(shape),
        confidence_level=settings.confidence_level,
        guarantee=readout.guarantee,
        anytime=settings.anytime,
        n=np.array(summaries.n).reshape(shape),
        missing=np.array(summaries.missing).reshape(shape),
        sample_mean=readout.plain.reshape(shape),
        effective_n=readout.effective_n.reshape(shape),
        notes=notes_on_all(readout, settings),
    )
