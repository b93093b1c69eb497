"""Turn the summaries of arms into an experiment: every arm against the control."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note, distinct
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.difference import Arm
from tailsafe.experiments.pair import Pair, pair_of
from tailsafe.experiments.results import Experiment
from tailsafe.experiments.trimming import Trimmed
from tailsafe.intervals.readout import Derivation
from tailsafe.summaries.summary import Summaries

MOST_ARMS = 1000


@dataclass(frozen=True)
class Arms:
    """Each arm's label and summaries, as in `Arm`, checked to be fit for comparing.

    The arms of one table `are_randomised`, which makes the order of their rows harmless. They
    `are_adjusted` if covariates were regressed out.
    """

    labels: list[Any]
    summaries: Summaries
    control: Any
    derivation: Derivation | None = None
    trimmed: Trimmed | None = None
    are_randomised: bool = True
    are_adjusted: bool = False

    def __post_init__(self) -> None:
        if not self.labels:
            raise InputError("there are no values to compare")
        if self.control not in self.labels:
            found = text.listed(self.labels)
            raise InputError(f"control {self.control!r} is not among the arms: {found}")
        if not 2 <= len(self.labels) <= MOST_ARMS:
            raise InputError(
                f"there must be from 2 to {MOST_ARMS:,} arms, got {text.listed(self.labels)}"
            )
        empty = np.flatnonzero(self.summaries.n == 0)
        if len(empty):
            raise InputError(f"arm {self.labels[empty[0]]!r} has no values")

    @classmethod
    def of_separate(cls, arms: dict[Any, Arm]) -> "Arms":
        """From samples that may be a before and an after. The first is the control."""
        trimmed = [arm.trimmed for arm in arms.values() if arm.trimmed is not None]
        return cls(
            labels=list(arms),
            summaries=Summaries.stack([arm.summary for arm in arms.values()]),
            control=next(iter(arms)),
            trimmed=Trimmed.stack(trimmed) if trimmed else None,
            are_randomised=False,
        )

    @property
    def control_row(self) -> int:
        return self.labels.index(self.control)

    def arm(self, row: int) -> Arm:
        rows = np.array([row])
        derivation = self.derivation and self.derivation.take(rows)
        return Arm(self.summaries.take(rows), derivation, self.trimmed and self.trimmed.take(rows))


def compare_with_control(
    arms: Arms, settings: ArmSettings, notes: tuple[Note, ...] = ()
) -> Experiment:
    """Each arm against the control. `notes` concern them all."""
    n_tests = len(arms.labels) - 1
    return experiment_of(arms, pairs_with_control(arms, settings, n_tests), n_tests, notes)


def pairs_with_control(arms: Arms, settings: ArmSettings, n_tests: int) -> dict[Any, Pair]:
    if arms.are_randomised and settings.shared.independent is None:
        settings = settings.with_shared(independent=True)
    control_row = arms.control_row
    control = arms.arm(control_row)
    return {
        label: pair_of(control, arms.arm(row), settings, n_tests)
        for row, label in enumerate(arms.labels)
        if row != control_row
    }


def experiment_of(
    arms: Arms, pairs: dict[Any, Pair], n_tests: int, notes: tuple[Note, ...]
) -> Experiment:
    control_label = arms.labels[arms.control_row]
    comparisons = {}
    for label, pair in pairs.items():
        comparison = pair.comparison()
        comparisons[label] = dataclasses.replace(
            comparison,
            notes=comparison.notes + notes,
            _is_adjusted=arms.are_adjusted,
            _control_label=control_label,
            _label=label,
        )
    every_note = distinct(note for each in comparisons.values() for note in each.notes)
    return Experiment(control_label, comparisons, every_note, n_tests)
