"""From a column of numbers to the summaries of one arm."""

import numpy as np

from tailsafe.base.types import Array
from tailsafe.experiments.difference import Arm
from tailsafe.experiments.trimming import trim
from tailsafe.intervals.known_range import require_in_range
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.block_backend import Block, BlockBackend
from tailsafe.summaries.columns import require_any_value, summarise_column
from tailsafe.summaries.observations import ONE_SEGMENT, Columns, unsegmented
from tailsafe.summaries.passes import run
from tailsafe.summaries.requests import Derived
from tailsafe.summaries.sources import Source
from tailsafe.summaries.summary import Summaries


def arm_of_values(values: Source[Array], name: str, settings: Settings, *, to_trim: bool) -> Arm:
    """Trimming reads the values more than once."""
    arm = arm_of_summary(summarise_column(values, name, settings.kept), name, settings)
    if not to_trim:
        return arm
    job = trim(Columns(value=name), Derived(ONE_SEGMENT), arm.summary)
    return arm._replace(trimmed=run(job, BlockBackend(values.map(as_block))))


def arm_of_summary(summary: Summaries, name: str, settings: Settings) -> Arm:
    require_any_value(summary, name)
    require_in_range(summary.all_extremes, settings, name)
    return Arm(summary)


def as_block(values: Array) -> Block:
    observations = unsegmented(np.asarray(values, np.float64))
    return lambda _: observations
