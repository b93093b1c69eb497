"""Summarise a scorecard's metrics together, and then test them as one family."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.types import Ints
from tailsafe.data.frames import sorted_by_keys
from tailsafe.data.labels import factorize
from tailsafe.experiments import segment_test
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.arms import Arms, experiment_of, pairs_with_control
from tailsafe.experiments.card import Scorecard
from tailsafe.experiments.frame_arms import FrameArms, summarise_arms
from tailsafe.experiments.metric import Metric, columns_of, settings_of
from tailsafe.experiments.pair import Pair
from tailsafe.experiments.split import check_split
from tailsafe.summaries.backends import backend_for
from tailsafe.summaries.observations import Columns
from tailsafe.summaries.passes import run_together
from tailsafe.summaries.segments import rows_in

MOST_SEGMENTS = 200


@dataclass(frozen=True, kw_only=True)
class Design:
    """What all the metrics share."""

    arm: str
    unit: str | None
    by: str | None
    settings: ArmSettings

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self.names):
            raise InputError("arm, unit and by must be different columns")

    @property
    def names(self) -> list[str]:
        return [name for name in (self.arm, self.unit, self.by) if name is not None]


class Summarised(NamedTuple):
    """One metric's arms, over all the rows and, if there is a `by`, in each segment."""

    settings: ArmSettings
    overall: FrameArms
    by_segment: FrameArms | Exception | None

    @property
    def shares_units(self) -> bool:
        """Whether some unit is in several segments."""
        if not isinstance(self.by_segment, FrameArms):
            return False
        return bool(
            self.by_segment.segments.n_assigned.sum() > self.overall.segments.n_assigned.sum()
        )


def summarise_metrics(
    frame: Any,
    metrics: dict[str, Metric],
    design: Design,
    labels_among: Callable[[list[str]], list[str]],
) -> dict[str, Summarised | Exception]:
    """`frame` may also be a source of tables."""
    outcomes: dict[str, Summarised | Exception] = {}
    settings = {}
    wanted: list[tuple[str, Columns]] = []
    for name, metric in metrics.items():
        try:
            settings[name] = settings_of(metric, design.settings)
            columns = columns_of(metric, (design.arm,), design.unit, labels_among)
            wanted += [(name, keyed) for keyed in _overall_and_by(columns, design.by)]
        except InputError as error:
            outcomes[name] = error
    if not wanted:
        return outcomes
    needs_order = design.settings.shared.independent is False
    every = [columns for _, columns in wanted]
    backend = backend_for(frame, every, arm=design.arm, needs_order=needs_order)
    jobs = [summarise_arms(columns, settings[name]) for name, columns in wanted]
    overall = {}
    by_segment = {}
    for (name, columns), found in zip(wanted, run_together(jobs, backend), strict=True):
        if columns.by == (design.arm,):
            overall[name] = found
        else:
            by_segment[name] = found
    for name, found in overall.items():
        if isinstance(found, Exception):
            outcomes[name] = found
        else:
            outcomes[name] = Summarised(settings[name], found, by_segment.get(name))
    return outcomes


def _overall_and_by(columns: Columns, by: str | None) -> list[Columns]:
    if by is None:
        return [columns]
    # Within a segment, its own column explains nothing.
    by_segment = dataclasses.replace(
        columns,
        by=(by, *columns.by),
        covariates=tuple(name for name in columns.covariates if name != by),
        categories=tuple(name for name in columns.categories if name != by),
    )
    return [columns, by_segment]


class _Entry(NamedTuple):
    """One metric's arms in one segment, or in all the rows."""

    arms: Arms
    settings: ArmSettings
    notes: tuple[Note, ...]


_Entries = dict[str, _Entry | Exception]  # By metric.


def score(
    summarised: Mapping[str, Summarised | Exception],
    design: Design,
    control: Any,
    split: Mapping[Any, float] | None,
) -> Scorecard:
    overall: _Entries = {}
    usable = {}
    for name, found in summarised.items():
        if isinstance(found, Exception):
            overall[name] = found
            continue
        overall[name] = _entry(found.overall, found.settings, control)
        if isinstance(overall[name], _Entry):
            usable[name] = found
    if not usable:
        raise next(error for error in overall.values() if isinstance(error, Exception))
    segments = _segment_entries(usable, control)

    n_tests = sum(_n_comparisons(entries) for entries in (overall, *segments.values()))
    if len(segments) > 1:  # Each overall comparison has a test of its segments too.
        n_tests += _n_comparisons(overall)
    first = next(iter(usable.values())).overall
    anytime = design.settings.shared.anytime
    notes = check_split(first.labels, first.segments.n_assigned, split, anytime=anytime)
    pairs = {label: _pairs(entries, n_tests) for label, entries in segments.items()}
    card = _card(overall, _pairs(overall, n_tests), control, n_tests)
    return dataclasses.replace(
        card,
        by=design.by,
        segments={
            label: _card(entries, pairs[label], control, n_tests)
            for label, entries in segments.items()
        },
        segment_pvalues=_segment_pvalues(card, list(pairs.values()), usable, anytime=anytime),
        notes=notes,
    )


def _entry(
    found: FrameArms, settings: ArmSettings, control: Any, rows: Ints | None = None
) -> _Entry | Exception:
    try:
        return _Entry(found.arms(control, rows), settings, found.notes)
    except InputError as error:
        return error


def _segment_entries(usable: dict[str, Summarised], control: Any) -> dict[Any, _Entries]:
    segments: dict[Any, _Entries] = {}
    failures: _Entries = {}
    for name, (settings, _, found) in usable.items():
        if isinstance(found, Exception):
            failures[name] = found
        elif found is not None:
            for label, rows in _rows_by_segment(found).items():
                segments.setdefault(label, {})[name] = _entry(found, settings, control, rows)
    if failures and not segments:
        raise next(error for error in failures.values() if isinstance(error, Exception))
    return {label: entries | failures for label, entries in segments.items()}


def _rows_by_segment(found: FrameArms) -> dict[Any, Ints]:
    """For each segment in order, the rows of its arms that have values."""
    by = str(found.columns.by[0])
    codes, segments = factorize(found.segments.keys.select([by]))
    if len(segments) > MOST_SEGMENTS:
        raise InputError(
            f"column {by!r} has {len(segments):,} segments, and the limit is {MOST_SEGMENTS}; "
            "group them into fewer"
        )
    in_order = sorted_by_keys(segments, [by])
    has_values = found.segments.summaries.n > 0
    labelled_codes = zip(in_order[by].to_pylist(), rows_in(segments, in_order), strict=True)
    return {label: np.flatnonzero(has_values & (codes == code)) for label, code in labelled_codes}


def _n_comparisons(entries: _Entries) -> int:
    computed = [entry for entry in entries.values() if isinstance(entry, _Entry)]
    return sum(len(entry.arms.labels) - 1 for entry in computed)


def _pairs(entries: _Entries, n_tests: int) -> dict[str, dict[Any, Pair]]:
    return {
        name: pairs_with_control(entry.arms, entry.settings, n_tests)
        for name, entry in entries.items()
        if isinstance(entry, _Entry)
    }


def _card(
    entries: _Entries, pairs: dict[str, dict[Any, Pair]], control: Any, n_tests: int
) -> Scorecard:
    experiments = {}
    failures = {}
    for name, entry in entries.items():
        if isinstance(entry, _Entry):
            experiments[name] = experiment_of(entry.arms, pairs[name], n_tests, entry.notes)
        else:
            failures[name] = str(entry)
    return Scorecard(control, experiments, failures, n_tests)


def _segment_pvalues(
    card: Scorecard,
    segments: list[dict[str, dict[Any, Pair]]],
    summarised: dict[str, Summarised],
    *,
    anytime: bool,
) -> dict[str, dict[Any, float]]:
    pvalues: dict[str, dict[Any, float]] = {}
    for name, experiment in card.items():
        for arm in experiment:
            own = [pairs[name][arm] for pairs in segments if arm in pairs.get(name, {})]
            if segment_test.can_test(own):
                pvalue = segment_test.pvalue_of_one_lift(
                    own, anytime=anytime, are_independent=not summarised[name].shares_units
                )
                pvalues.setdefault(name, {})[arm] = min(pvalue * card.n_tests, 1.0)
    return pvalues
