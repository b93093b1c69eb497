"""`tailsafe compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tailsafe.base.errors import InputError
from tailsafe.cli import options

if TYPE_CHECKING:
    from tailsafe.base.notes import Note
    from tailsafe.experiments.card import Scorecard
    from tailsafe.experiments.results import Experiment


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
    metric: Annotated[
        list[str] | None,
        Option(
            metavar="COL[,OPTION=VALUE]",
            help="In place of COLUMN, and may be repeated: spend,denominator=orders,name=basket.",
        ),
    ] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Also compare in each segment.")] = None,
    covariate: options.Covariate = None,
    denominator: options.Denominator = None,
    unit: options.Unit = None,
    per: options.Per = "row",
    margin: options.Margin = None,
    tail: options.Tail = "free",
    split: Annotated[
        list[str] | None,
        Option(metavar="A=90,B=10", help="Warn if the sizes contradict this plan."),
    ] = None,
    anytime: options.Anytime = False,
    independent: options.Independent = None,
    db: options.Db = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write one self-contained HTML page.")
    ] = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Test whether each arm's mean differs from the control's, for one metric or many."""
    from tailsafe.cli import compare_arms, metrics, printing
    from tailsafe.cli.reading import protect
    from tailsafe.cli.rows import Input
    from tailsafe.experiments.arm_settings import ArmSettings
    from tailsafe.experiments.metric import Metric
    from tailsafe.experiments.scoring import Design
    from tailsafe.intervals.settings import Settings

    paths, column = (inputs, "") if metric else options.files_and_column(inputs)
    protect(paths, output, plot, report)
    shared = Settings(anytime=anytime, independent=independent, **interval)
    settings = ArmSettings.of(shared)
    plain = Metric(
        column,
        denominator=denominator,
        covariate=covariate,
        per=per,
        margin=margin,
        tail=tail,
        alternative=shared.alternative,
    )
    result: Experiment | Scorecard
    if arm is None:
        needs_arm = control or metric or by or covariate or denominator or unit or split or db
        if needs_arm or per != "row" or len(paths) < 2:
            raise InputError("give --arm and --control, or only several files to compare as arms")
        result, file_notes = compare_arms.of_files(paths, reading, plain, settings)
    elif control is None:
        raise InputError("--arm needs --control, the control arm's label")
    else:
        design = Design(arm=arm, unit=unit, by=by, settings=settings)
        table = compare_arms.Table(
            Input(paths, reading, db), design, control, metrics.shares(split)
        )
        if not (metric or by):
            result, file_notes = table.experiment(plain)
        elif shared.has_moment_bound or shared.has_range:
            raise InputError(
                "--sigma, --moment, --minimum and --maximum cannot be used with --metric or --by"
            )
        else:
            named = metrics.named_metrics(metric, plain) if metric else {column: plain}
            result, file_notes = table.scorecard(named)

    noted = printing.plus_notes(result, file_notes)
    if json:
        for fields in _json_rows(result, file_notes):
            print(printing.json_line(fields))
    else:
        print(noted)
    if output:
        printing.save_table(noted.to_frame(), output)
    if report:
        printing.save_page(noted.to_html(), report)
    if plot:
        printing.save_plot(result.plot(), plot)


def _json_rows(result: "Experiment | Scorecard", notes: list["Note"]) -> list[dict[str, Any]]:
    from tailsafe.cli.printing import plus_notes
    from tailsafe.experiments.card import Scorecard

    if isinstance(result, Scorecard):
        return list(plus_notes(result, notes).to_frame().to_pylist())
    return [{"arm": arm} | plus_notes(result[arm], notes).to_dict() for arm in result]
