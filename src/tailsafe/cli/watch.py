"""`tailsafe watch`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tailsafe.cli import options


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
    json: options.Json = False,
    plot: options.Plot = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Follow the mean of a file or a live pipe. You may look, and stop, at any time."""
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.cli.watch_loop import Watch
    from tailsafe.cli.watch_subjects import Arms, Mean, Thresholds

    paths, column = options.files_and_column(inputs or ["-"])
    protect(paths, state, plot)
    if (arm is None) != (control is None):
        raise ValueError("--arm and --control go together")
    thresholds = Thresholds(above, below, interval["alternative"])
    subject = Mean(interval) if control is None else Arms(interval, control)
    with open_reader(
        paths, reading, numbers=[column], labels=[arm] if arm else [], live=True
    ) as reader:
        status = Watch(subject, reader, thresholds, every, json).run(state, plot)
    raise typer.Exit(status)
