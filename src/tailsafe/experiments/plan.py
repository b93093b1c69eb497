"""`plan`: how many users a test needs, or what lift it can find."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Array, Tail
from tailsafe.data.frames import label_columns
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.conversions import Conversions, conversions_in
from tailsafe.experiments.history import History, read_history
from tailsafe.experiments.metric import Metric, columns_of, settings_of
from tailsafe.experiments.sizing import Goal, Plan, solve
from tailsafe.experiments.vector_arms import arm_of_values, as_block
from tailsafe.intervals.settings import Settings
from tailsafe.means.frame_pass import SegmentSummaries, backend_of, settings_for, summarise_metric
from tailsafe.summaries.array_sources import vector_source
from tailsafe.summaries.block_backend import BlockBackend
from tailsafe.summaries.columns import require_any_value
from tailsafe.summaries.observations import ONE_SEGMENT, Columns, Per
from tailsafe.summaries.passes import Job, run
from tailsafe.summaries.requests import Derived, Survey
from tailsafe.summaries.segments import Segments


def plan(
    history: Any,
    column: str | None = None,
    *,
    lift: float | None = None,
    n: int | None = None,
    power: float = 0.8,
    split: Mapping[Any, float] | Sequence[float] | Array | float | None = None,
    anytime: bool = False,
    horizon: int | None = None,
    denominator: str | None = None,
    covariate: str | Sequence[str] | None = None,
    unit: str | None = None,
    per: Per = "row",
    margin: float | None = None,
    tail: Tail = "free",
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
) -> Plan:
    """Find the users that a lift needs, or the lift that `n` users can find.

    It draws thousands of experiments from the history, and runs the test of `compare_by` on each,
    with the options given here. A lift scales every value. If the column holds only 0 and 1, it
    scales each row's chance of a 1.

    Args:
        history: Past values of the metric, over as long a time for each user as the test will give
            them: an array, or a frame with `column`.
        lift: The true lift to find, such as 0.05 for 5%.
        n: In place of `lift`, the total over the arms: of units if there is a `unit`.
        power: The chance of finding it.
        split: Each arm's share, in a list or by label. The control is the first, or the one
            labelled `"control"`. One number is the treatment's share. By default, half and half.
        anytime: Plan for a verdict by `n`, at one of ten looks. More looks add a little power.
        margin: Plan for `margin_verdict`. With `lift=0`, that sizes a guardrail.

    Returns:
        A `Plan`, with `n`, `lift` and `power`.

    Raises:
        ValueError: As `compare_by` does, or unless just one of `lift` and `n` is given, or if the
            power cannot be reached.
        TypeError: If the history holds anything but numbers, or is an iterator.

    Examples:
        >>> import numpy as np
        >>> history = np.random.default_rng(0).lognormal(0, 1, 50_000)
        >>> round(plan(history, lift=0.05).n, -4), round(plan(history, n=5000).lift, 2)
        (20000, 0.11)
    """
    checks.column_name(unit=unit)
    shared = Settings(confidence_level=confidence_level, anytime=anytime, horizon=horizon)
    metric = Metric(
        "history" if column is None else column,
        denominator=denominator,
        covariate=covariate,
        per=per,
        margin=margin,
        tail=tail,
        alternative=alternative,
    )
    goal = Goal.of(lift, n, power, split, settings_of(metric, ArmSettings.of(shared)))
    if column is not None:
        columns = columns_of(metric, (), unit, functools.partial(label_columns, history))
        return solve(history_of_frame(history, columns, goal.settings), goal)
    if len(metric.names) > 1 or unit is not None or per != "row":
        raise InputError("denominator, covariate, unit and per need a frame, and its column")
    return solve(_history_of_values(history, goal.settings), goal)


def history_of_frame(frame: Any, columns: Columns, settings: ArmSettings) -> History:
    """`frame` may also be a source of tables."""
    for_pass = settings_for(columns, settings.shared)
    backend = backend_of(frame, columns, for_pass)
    found = run(summarise_metric(columns, for_pass), backend)
    require_any_value(found.summaries, f"column {columns.value!r}")
    to_trim = settings.tail == "proportional"
    n_assigned = int(found.n_assigned[0])
    job = read_history(columns, found.quantity, found.summaries, n_assigned, to_trim=to_trim)
    history = run(job, backend)
    if to_trim and not history.is_tied_at_cut:  # Trimming needs values that keep their zeros.
        return history
    return history._replace(conversions=_conversions_of(frame, columns, found, for_pass))


def _conversions_of(
    frame: Any, columns: Columns, found: SegmentSummaries, settings: Settings
) -> Conversions | None:
    raw = found.summaries if found.derivation is None else found.derivation.raw
    n_observations = int(raw.n[0])
    conversions = conversions_in(raw, n_observations)
    if conversions is not None or columns.unit is None:
        return conversions
    # The units' totals hide what their rows hold, so that takes one more pass.
    by_row = Columns(value=columns.value, denominator=columns.denominator)
    [rows] = run(_survey(by_row, settings), backend_of(frame, by_row, settings))
    return conversions_in(rows.summaries, n_observations)


def _survey(columns: Columns, settings: Settings) -> Job[list[Segments]]:
    return (yield [Survey(columns, settings.kept)])


def _history_of_values(values: Any, settings: ArmSettings) -> History:
    if isinstance(values, Iterator):
        raise TypeError("history is read twice, so it cannot be an iterator")
    source = vector_source(values, "history")
    summary = arm_of_values(source, "history", settings.shared, to_trim=False).summary
    n_rows = int(summary.n[0] + summary.missing[0])
    to_trim = settings.tail == "proportional"
    columns = Columns(value="history")
    job = read_history(columns, Derived(ONE_SEGMENT), summary, n_rows, to_trim=to_trim)
    history = run(job, BlockBackend(source.map(as_block)))
    return history._replace(conversions=conversions_in(summary, history.n))
