"""Turn the summaries of arms into an experiment: every arm against the control."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.difference import (
    Arm,
)
from tailsafe.experiments.pair import compare_pair
from tailsafe.experiments.results import Experiment
from tailsafe.intervals.readout import Derivation
from tailsafe.summaries.summary import Summaries

MOST_ARMS = 1000


@dataclass(frozen=True)
class Arms:
    """Each arm's label and summaries, as in `Arm`, checked to be fit for comparing.

    The arms of one table `are_randomised`, which makes the order of their rows harmless.
    """

    labels: list[Any]
    summaries: Summaries
    control: Any
    derivation: Derivation | None = None
    are_randomised: bool = True

    def __post_init__(self) -> None:
        if self.control not in self.labels:
            found = text.listed(self.labels) or "none"
            raise InputError(f"control {self.control!r} is not among the arms: {found}")
        if not 2 <= len(self.labels) <= MOST_ARMS:
            raise InputError(
                f"there must be from 2 to {MOST_ARMS:,} arms, got {text.listed(self.labels)}"
            )
        empty = np.flatnonzero(self.summaries.n == 0)
        if len(empty):
            raise InputError(f"arm {self.labels[empty[0]]!r} has no values")

    def arm(self, row: int) -> Arm:
        rows = np.array([row])
        return Arm(self.summaries.take(rows), self.derivation and self.derivation.take(rows))


def compare_with_control(
    arms: Arms, settings: ArmSettings, notes: tuple[Note, ...] = ()
) -> Experiment:
    """Each arm against the control. `notes` concern them all."""
    if arms.are_randomised and settings.shared.independent is None:
        settings = settings.with_independent_rows()
    control_row = arms.labels.index(arms.control)
    control = arms.arm(control_row)
    comparisons = {}
    for row, label in enumerate(arms.labels):
        if row != control_row:
            pair = compare_pair(control, arms.arm(row), settings, len(arms.labels) - 1)
            comparisons[label] = dataclasses.replace(pair, notes=pair.notes + notes)
    every_note = distinct(note for pair in comparisons.values() for note in pair.notes)
    return Experiment(arms.labels[control_row], comparisons, every_note)
