"""`tailsafe plan`."""

from typing import Annotated, Any, Literal

from typer import Option

from tailsafe.cli import options


@options.with_shared_options
def plan(
    inputs: options.Inputs,
    *,
    lift: Annotated[
        float | None, Option(help="Find the users that this lift needs; 0.05 is 5%.")
    ] = None,
    n: Annotated[
        int | None, Option("--n", help="Find the lift that this many users in all can detect.")
    ] = None,
    power: Annotated[float, Option(help="The chance of detecting it.")] = 0.8,
    split: Annotated[
        list[str] | None, Option(metavar="A=90,B=10", help="The arms' shares, the control's first.")
    ] = None,
    anytime: options.Anytime = False,
    horizon: Annotated[int | None, Option(help="As the anytime test will have it.")] = None,
    covariate: options.Covariate = None,
    denominator: options.Denominator = None,
    unit: options.Unit = None,
    per: options.Per = "row",
    margin: options.Margin = None,
    tail: options.Tail = "free",
    confidence_level: Annotated[float, Option(help="That of the test.")] = 0.95,
    alternative: Annotated[
        Literal["two-sided", "greater", "less"], Option(help="That of the test.")
    ] = "two-sided",
    db: options.Db = None,
    json: options.Json = False,
    reading: dict[str, Any],
) -> None:
    """From past data, find how many users a test needs, or what lift it can detect."""
    from tailsafe.cli import metrics, printing
    from tailsafe.cli.rows import Input
    from tailsafe.experiments.arm_settings import ArmSettings
    from tailsafe.experiments.metric import Metric, columns_of, settings_of
    from tailsafe.experiments.plan import history_of_frame
    from tailsafe.experiments.sizing import Goal, solve
    from tailsafe.intervals.settings import Settings

    paths, column = options.files_and_column(inputs)
    metric = Metric(
        column,
        denominator=denominator,
        covariate=covariate,
        per=per,
        margin=margin,
        tail=tail,
        alternative=alternative,
    )
    shared = Settings(confidence_level=confidence_level, anytime=anytime, horizon=horizon)
    settings = settings_of(metric, ArmSettings.of(shared))
    goal = Goal.of(lift, n, power, metrics.shares(split) or None, settings)
    with Input(paths, reading, db).open_metrics([metric], unit=unit, read_twice=True) as rows:
        columns = columns_of(metric, (), unit, rows.labels_among)
        history = history_of_frame(rows.frame, columns, settings)
    result = printing.plus_notes(solve(history, goal), rows.notes())
    print(printing.json_line(result.to_dict()) if json else result)
