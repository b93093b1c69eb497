"""`tailsafe compare`."""

import warnings
from typing import Annotated, Any

from typer import Option

from tailsafe.cli import options


@options.with_shared_options
def compare(
    inputs: options.Inputs,
    *,
    arm: Annotated[str, Option(metavar="COL", help="Each row's arm.")],
    control: Annotated[str, Option(metavar="LABEL", help="The control arm.")],
    covariate: Annotated[
        str | None, Option(metavar="COL", help="A value from before the test, to reduce variance.")
    ] = None,
    denominator: Annotated[
        str | None, Option(metavar="COL", help="Compare the ratio of two totals.")
    ] = None,
    unit: options.Unit = None,
    split: Annotated[
        list[str] | None,
        Option(metavar="A=90,B=10", help="Warn if the sizes contradict this plan."),
    ] = None,
    anytime: options.Anytime = False,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Test whether each arm's mean differs from the control's."""
    from tailsafe.blocks.segments import Columns
    from tailsafe.cli import printing
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.means.experiment import experiment_of
    from tailsafe.means.linearise import summarise_metric
    from tailsafe.means.settings import Settings

    paths, column = options.files_and_column(inputs)
    protect(paths, output, plot)
    settings, shares = (
        Settings(anytime=anytime, **interval),
        list(map(_share, options.comma_list(split))),
    )
    columns = Columns(column, [arm], denominator, covariate, unit)
    numbers = [column, *filter(None, (covariate, denominator))]
    with open_reader(
        paths, reading, numbers=numbers, labels=[arm], ids=[unit] if unit else []
    ) as reader:
        source = reader.source(repeatable=len(numbers) > 1 and not unit)
        metric = summarise_metric(source, columns, settings, are_arms=True)
    spelling = reader.label_columns[arm].as_in_file
    planned = {spelling(label): share for label, share in shares}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The notes repeat them.
        result = experiment_of(
            metric, columns, spelling(control), (settings, settings), planned or None
        )
    if json:
        for label, comparison in result.items():
            print(
                printing.json_line(
                    {"arm": label} | printing.plus_notes(comparison, reader.notes()).to_dict()
                )
            )
    else:
        print(printing.plus_notes(result, reader.notes()))
    printing.save_table(result.to_frame(), output)
    if plot:
        printing.save_plot(result.plot(), plot)


def _share(entry: str) -> tuple[str, float]:
    label, _, share = entry.rpartition("=")
    if not label or not share.replace(".", "", 1).strip().isdigit():
        raise ValueError(f"--split takes LABEL=SHARE for each arm, got {entry!r}")
    return label, float(share)
