"""Compare the segments of a monitor as the arms of an experiment."""

from typing import Any

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import Arms, experiment_of, pairs_with_control
from tailsafe.experiments.results import Experiment
from tailsafe.intervals.settings import Settings
from tailsafe.monitors.arrivals import Arrivals
from tailsafe.summaries.summary import Summaries


def compare_segments(
    labels: list[Any], summaries: Summaries, arrivals: Arrivals, control: Any, shared: Settings
) -> Experiment:
    """An arm with no values yet has its share of the error rate, and no comparison."""
    settings = ArmSettings.of(shared)
    n_tests = len(labels) - 1
    is_waiting = (summaries.n == 0) & np.array([label != control for label in labels], bool)
    if is_waiting.sum() == n_tests:  # Nothing can be compared, and `Arms` says why.
        is_waiting[:] = False
    [rows] = np.nonzero(~is_waiting)
    arms = Arms([labels[row] for row in rows], summaries.take(rows), control)
    pairs = pairs_with_control(arms, settings, n_tests)

    # Over its looks, a late arm meets two controls: all the rows, and those of its own time.
    is_proved = shared.has_moment_bound or shared.has_needed_ends
    n_late_tests = 2 * n_tests if is_proved else n_tests
    for label in pairs:
        both = [control, label]
        concurrent = arrivals.concurrent(list(map(labels.index, both)), both, summaries)
        if concurrent is not None:
            its_arms = Arms(both, concurrent.both, control)
            [pair] = pairs_with_control(its_arms, settings, n_late_tests).values()
            pair.first_notes = (concurrent.note,)
            pairs[label] = pair
    waiting = [labels[row] for row in np.flatnonzero(is_waiting)]
    notes: tuple[Note, ...] = ()
    if waiting:
        notes = (Note("empty-arm", f"There are no values yet for {text.listed(waiting)}."),)
    return experiment_of(arms, pairs, n_tests, notes)
