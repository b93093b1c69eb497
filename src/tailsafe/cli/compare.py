"""`tailsafe compare`."""

from typing import Annotated, Any

from typer import Option

from tailsafe.base.errors import InputError
from tailsafe.cli import options


@options.with_shared_options
def compare(
    inputs: options.Inputs,
    *,
    arm: Annotated[
        str | None, Option(metavar="COL", help="Each row's arm. Without it, each file is an arm.")
    ] = None,
    control: Annotated[
        str | None, Option(metavar="LABEL", help="The control arm. Among files, it is the first.")
    ] = None,
    covariate: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A value from before the test, to reduce variance."),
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
    from tailsafe.cli import compare_arms, printing
    from tailsafe.cli.reading import protect
    from tailsafe.experiments.arm_settings import ArmSettings
    from tailsafe.intervals.settings import Settings
    from tailsafe.summaries.observations import Columns

    paths, column = options.files_and_column(inputs)
    protect(paths, output, plot)
    shared = Settings(anytime=anytime, independent=independent, **interval)
    settings = ArmSettings.of(shared).with_margin(margin)
    shares = [_share(entry) for entry in options.comma_list(split)]
    if covariate and len(covariate) > 1:
        raise InputError(f"--covariate takes one column, got {len(covariate)}")
    if arm is None:
        if control or covariate or denominator or unit or split or per != "row" or len(paths) < 2:
            raise InputError("give --arm and --control, or only several files to compare as arms")
        result, file_notes = compare_arms.of_files(paths, reading, column, settings)
    else:
        if control is None:
            raise InputError("--arm needs --control, the control arm's label")
        columns = Columns(
            value=column,
            by=[arm],
            denominator=denominator,
            covariate=covariate[0] if covariate else None,
            unit=unit,
            per=per,
        )
        result, file_notes = compare_arms.of_column(
            paths, reading, columns, settings, control=control, shares=shares
        )
    noted = printing.plus_notes(result, file_notes)
    if json:
        for label, comparison in result.items():
            fields = printing.plus_notes(comparison, file_notes).to_dict()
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
