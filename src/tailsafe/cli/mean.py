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
    db: options.Db = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Estimate the mean of a column, with an interval that allows for heavy tails."""
    from tailsafe.cli import mean_report
    from tailsafe.cli.reading import column_list, open_reader, protect

    paths, column = options.files_and_column(inputs)
    protect(paths, output, plot)
    destinations = mean_report.Destinations(json, output, plot)
    keys = column_list(by, paths, reading)
    interval = interval | {"anytime": anytime, "independent": independent}
    is_plain = not (keys or denominator or weights or unit or per != "row")
    if is_plain and db is None:
        with open_reader(paths, reading, numbers=[column]) as reader:
            values = reader.values()
            result = ts.mean(values, method=method, n_groups=n_groups, **interval)
        mean_report.report_mean(result, reader.notes(), destinations)
        return

    from tailsafe.cli.rows import Input
    from tailsafe.intervals.settings import Settings
    from tailsafe.means.mean_by import column_mean, segment_table
    from tailsafe.summaries.observations import Columns

    if method != "auto" or n_groups is not None:
        raise InputError(
            "--method and --n-groups cannot be used with --by, --denominator, --weights, --unit "
            "or --db"
        )
    settings = Settings(**interval)
    source = Input(paths, reading, db)
    if is_plain:
        with source.open([column]) as rows:
            result = column_mean(rows.frame, column, settings)
        mean_report.report_mean(result, rows.notes(), destinations)
        return

    columns = Columns(
        value=column, by=tuple(keys), denominator=denominator, weights=weights, unit=unit, per=per
    )
    others = columns.numbers[1:]
    with source.open([column], others, labels=keys, unit=unit, needs_passes=bool(others)) as rows:
        table = segment_table(rows.frame, columns, settings)
    if rows.reader is not None:
        table = mean_report.in_label_order(table, rows.reader.label_columns)
    mean_report.report_segments(table, columns, settings, rows.notes(), destinations)
