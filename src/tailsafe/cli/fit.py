"""`tailsafe fit`."""

from typing import Annotated, Any, Literal

from typer import Option

from tailsafe.cli import options


@options.with_shared_options
def fit(
    inputs: options.Inputs,
    *,
    features: Annotated[
        list[str], Option(metavar="A,B,C", help="Columns to fit on. Text ones become categories.")
    ],
    categories: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Features to treat as categories although they are numbers."),
    ] = None,
    alpha: Annotated[float, Option(min=0, help="A ridge penalty.")] = 0.0,
    method: Annotated[
        Literal["refit", "geometric-median", "select"], Option(help="The estimator.")
    ] = "refit",
    n_groups: options.Groups = None,
    outliers: Annotated[int, Option(help="How many rows may be garbage.")] = 0,
    json: options.Json = False,
    output: options.Output = None,
    reading: dict[str, Any],
) -> None:
    """Fit a linear regression that a few wild rows cannot carry, beside least squares."""
    from tailsafe.base import checks
    from tailsafe.cli import fit_report
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.models.grouping import Grouping
    from tailsafe.models.table_regression import Formula, regress

    paths, target = options.files_and_column(inputs)
    protect(paths, output)
    grouping = Grouping(method=method, n_groups=n_groups, outliers=outliers, seed=0)
    ridge = checks.real("alpha", alpha)
    category_names = options.comma_list(categories)
    names = list(dict.fromkeys(options.comma_list(features) + category_names))
    with open_reader(
        paths, reading, numbers=[target], features=names, categories=category_names
    ) as reader:
        source = reader.source(repeatable=True)
    levels = {name: column.in_order() for name, column in reader.label_columns.items()}
    formula = Formula(target, names, levels)
    regression = regress(source, formula, grouping, ridge)

    report = fit_report.FitReport(
        regression=regression,
        terms=["(intercept)", *formula.terms],
        places=list(reader.locate(source, regression.fit.discounted.rows)),
        notes=formula.notes() + reader.notes(),
    )
    if output:
        report.save(output)
    if json:
        report.print_json()
    else:
        report.print_text(name_files=len(paths) > 1)
