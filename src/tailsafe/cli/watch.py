"""`tailsafe watch`."""

import contextlib
import math
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tailsafe.cli import options

# Exit statuses, clear of those that errors and signals use.
_STATUSES = {None: 0, "above": 10, "below": 11, "change": 12}
_MANY_LOOKS = 500  # Their kernels would be compiled on the way in any case.
_BYTES_PER_ROW = 100  # A generous guess.


@options.with_shared_options
def watch(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="[FILE... [COLUMN]]",
            help="Files, or - for standard input, which is the default; then the column.",
        ),
    ] = None,
    *,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Save here, and resume from here.")
    ] = None,
    follow: Annotated[
        bool, Option("--follow", help="Keep reading as the file grows or is rotated.")
    ] = False,
    changes: Annotated[
        bool, Option("--changes", help="Print each change, and follow the mean since the last.")
    ] = False,
    stop_at_change: Annotated[
        bool, Option("--stop-at-change", help="As --changes, and stop at one with status 12.")
    ] = False,
    every: Annotated[int, Option(metavar="N", min=1, help="Values between two looks.")] = 100,
    above: Annotated[
        float | None, Option(metavar="X", help="Stop with status 10 once the interval is above X.")
    ] = None,
    below: Annotated[
        float | None, Option(metavar="X", help="Stop with status 11 once the interval is below X.")
    ] = None,
    arm: Annotated[
        str | None, Option(metavar="COL", help="Follow an experiment: each row's arm.")
    ] = None,
    control: Annotated[str | None, Option(metavar="LABEL", help="The control arm.")] = None,
    independent: options.Independent = None,
    json: options.Json = False,
    plot: options.Plot = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Follow the mean of a file, a live log or a pipe. You may look, and stop, at any time."""
    from tailsafe.cli.interruptions import Interruptions
    from tailsafe.cli.printing import discard_output
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.cli.watch_report import WatchReport
    from tailsafe.monitors.subjects import subject_for
    from tailsafe.monitors.thresholds import Thresholds
    from tailsafe.monitors.watch import Watch

    paths, column = options.files_and_column(inputs or ["-"])
    protect(paths, state, plot)
    thresholds = Thresholds(
        above=above, below=below, at_change=stop_at_change, alternative=interval["alternative"]
    )
    interval = interval | {"independent": independent}
    report = WatchReport(json=json, plot=plot)
    with (
        open_reader(
            paths,
            reading,
            long_job_bytes=_long_job_bytes(every, state),
            numbers=[column],
            labels=[] if arm is None else [arm],
            live=True,
            follow=follow,
        ) as reader,
        Interruptions() as interruptions,
    ):
        detects = changes or stop_at_change
        subject = subject_for(reader, interval, changes=detects, arm=arm, control=control)
        run = Watch(subject, reader, thresholds, every=every, state=state)
        try:
            with contextlib.closing(run.looks(interruptions.held)) as batches_of_looks:
                for looks in batches_of_looks:
                    report.show(looks, run.notes())
            report.finish(run.notes())
            if run.cleared and not json:
                reasons = {
                    "above": f"the interval is above {above}",
                    "below": f"the interval is below {below}",
                    "change": "the mean has changed",
                }
                print(f"Stopped: {reasons[run.cleared]}.", flush=True)
        except BrokenPipeError:
            discard_output()
        finally:
            report.draw(subject.monitor)
    raise typer.Exit(_STATUSES[run.cleared])


def _long_job_bytes(every: int, state: Path | None) -> float:
    from tailsafe.cli.reading import WORTH_COMPILING

    if state is not None and state.exists():  # Most of the rows may have been counted already.
        return math.inf
    return min(_MANY_LOOKS * every * _BYTES_PER_ROW, WORTH_COMPILING)
