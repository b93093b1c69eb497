"""`tailsafe watch`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tailsafe.base.errors import InputError
from tailsafe.cli import options

# Exit statuses, clear of those that errors and signals use.
_STATUSES = {None: 0, "above": 10, "below": 11}


@options.with_shared_options
def watch(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="[FILE...|-] [COLUMN]", help="Standard input by default, then the column."
        ),
    ] = None,
    *,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Save here, and resume from here.")
    ] = None,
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
    """Follow the mean of a file or a live pipe. You may look, and stop, at any time."""
    from tailsafe.cli.interruptions import Interruptions
    from tailsafe.cli.printing import discard_output
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.cli.watch_report import WatchReport
    from tailsafe.monitors.subjects import ArmDifferences, OneMean, Subject
    from tailsafe.monitors.thresholds import Thresholds
    from tailsafe.monitors.watch import Watch

    paths, column = options.files_and_column(inputs or ["-"])
    protect(paths, state, plot)
    if (arm is None) != (control is None):
        raise InputError("--arm and --control go together")
    thresholds = Thresholds(above=above, below=below, alternative=interval["alternative"])
    interval = interval | {"independent": independent}
    report = WatchReport(json=json, plot=plot)
    labels = [] if arm is None else [arm]
    with (
        open_reader(paths, reading, numbers=[column], labels=labels, live=True) as reader,
        Interruptions() as interruptions,
    ):
        subject: Subject = OneMean(interval)
        if arm is not None and control is not None:
            subject = ArmDifferences(interval, reader.label_columns[arm], control)
        run = Watch(subject, reader, thresholds, every)
        try:
            with contextlib.closing(run.looks(state, interruptions.held)) as batches_of_looks:
                for looks in batches_of_looks:
                    report.show(looks, reader.notes())
            if run.cleared and not json:
                threshold = above if run.cleared == "above" else below
                print(f"Stopped: the interval is {run.cleared} {threshold}.", flush=True)
        except BrokenPipeError:
            discard_output()
        finally:
            report.draw()
    raise typer.Exit(_STATUSES[run.cleared])
