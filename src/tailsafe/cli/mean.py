"""`tailsafe mean`."""

from typing import Annotated, Any, Literal

from typer import Option

import tailsafe as ts
from tailsafe.base.errors import InputError
from tailsafe.cli import options


@options.with_shared_options
def mean(
    inputs: options.Inputs,
    *,
    by: Annotated[
        list[str] | None, Option(metavar="COL", help="A mean for each label; may be repeated.")
    ] = None,
    denominator: options.Denominator = None,
    weights: Annotated[str | None, Option(metavar="COL", help="Each row's weight.")] = None,
    unit: options.Unit = None,
    per: options.Per = "row",
    independent: options.Independent = None,
    anytime: options.Anytime = False,
    method: Annotated[Literal["auto", "median-of-means"], Option(help="The estimator.")] = "auto",
    n_groups: options.Groups = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Estimate the mean of a column, with an interval that allows for heavy tails."""
    from tailsafe.cli import mean_report
    from tailsafe.cli.reading import open_reader, protect

    paths, column = options.files_and_column(inputs)
    protect(paths, output, plot)
    destinations = mean_report.Destinations(json, output, plot)
    keys = options.comma_list(by)
    interval = interval | {"anytime": anytime, "independent": independent}
    if not (keys or denominator or weights or unit or per != "row"):
        with open_reader(paths, reading, numbers=[column]) as reader:
            values = reader.values()
            result = ts.mean(values, method=method, n_groups=n_groups, **interval)
        mean_report.report_mean(result, reader.notes(), destinations)
        return

    from tailsafe.intervals.settings import Settings
    from tailsafe.means.mean_by import segment_table
    from tailsafe.summaries.observations import Columns

    if method != "auto" or n_groups is not None:
        raise InputError(
            "--method and --n-groups cannot be used with --by, --denominator, --weights or --unit"
        )
    settings = Settings(**interval)
    columns = Columns(
        value=column, by=tuple(keys), denominator=denominator, weights=weights, unit=unit, per=per
    )
    numbers = [column, *filter(None, (denominator, weights))]
    ids = [unit] if unit else []
    with open_reader(paths, reading, numbers=numbers, labels=keys, ids=ids) as reader:
        # Units are gathered in memory, and other ratios read the rows again.
        source = reader.source(repeatable=columns.is_ratio and not unit)
        table = segment_table(source, columns, settings)
    table = mean_report.in_label_order(table, reader.label_columns)
    mean_report.report_segments(table, columns, settings, reader.notes(), destinations)
