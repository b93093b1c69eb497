"""`tailsafe compare`."""

import warnings
from typing import Annotated, Any

from typer import Option

from tailsafe.base.errors import InputError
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
    denominator: options.Denominator = None,
    unit: options.Unit = None,
    per: options.Per = "row",
    margin: Annotated[
        float | None, Option(metavar="LIFT", help="Also test against this lift, such as -0.03.")
    ] = None,
    split: Annotated[
        list[str] | None,
        Option(metavar="A=90,B=10", help="Warn if the sizes contradict this plan."),
    ] = None,
    anytime: options.Anytime = False,
    independent: options.Independent = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Test whether each arm's mean differs from the control's."""
    from tailsafe.cli import printing
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.experiments.arm_settings import ArmSettings
    from tailsafe.experiments.compare_by import experiment_of
    from tailsafe.intervals.settings import Settings
    from tailsafe.means.frame_pass import settings_for, summarise_frame
    from tailsafe.summaries.observations import Columns

    paths, column = options.files_and_column(inputs)
    protect(paths, output, plot)
    settings = Settings(anytime=anytime, independent=independent, **interval)
    arm_settings = ArmSettings.of(settings).with_margin(margin)
    shares = [_share(entry) for entry in options.comma_list(split)]
    columns = Columns(
        value=column, by=[arm], denominator=denominator, covariate=covariate, unit=unit, per=per
    )
    numbers = [column, *filter(None, (covariate, denominator))]
    ids = [unit] if unit else []
    with open_reader(paths, reading, numbers=numbers, labels=[arm], ids=ids) as reader:
        # Units are gathered in memory, and other derived metrics read the rows again.
        source = reader.source(repeatable=len(numbers) > 1 and not unit)
        segments = summarise_frame(source, columns, settings_for(columns, settings), are_arms=True)
    as_in_file = reader.label_columns[arm].as_in_file
    planned = {as_in_file(label): share for label, share in shares}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The notes repeat them.
        result = experiment_of(
            segments, columns, as_in_file(control), arm_settings, planned or None
        )
    noted = printing.plus_notes(result, reader.notes())
    if json:
        for label, comparison in result.items():
            fields = printing.plus_notes(comparison, reader.notes()).to_dict()
            print(printing.json_line({"arm": label} | fields))
    else:
        print(noted)
    if output:
        printing.save_table(noted.to_frame(), output)
    if plot:
        printing.save_plot(result.plot(), plot)


def _share(entry: str) -> tuple[str, float]:
    label, _, share = entry.rpartition("=")
    is_number = share.replace(".", "", 1).strip().isdecimal()
    if not label or not is_number:
        raise InputError(f"--split takes LABEL=SHARE for each arm, got {entry!r}")
    return label, float(share)
