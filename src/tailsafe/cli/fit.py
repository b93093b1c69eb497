"""`tailsafe fit`."""

from typing import Annotated, Any, Literal

from typer import Option

from tailsafe.base.errors import InputError
from tailsafe.cli import options

_DEFAULT_POWER = 1.5
_DEFAULT_LEVEL = 0.95


@options.with_shared_options
def fit(
    inputs: options.Inputs,
    *,
    formula: Annotated[
        str | None, Option(help='Such as "y ~ a * b". It names the target, and gives intervals.')
    ] = None,
    family: Annotated[
        Literal["normal", "poisson", "gamma", "tweedie", "logistic"],
        Option(help="The kind of model, for a formula."),
    ] = "normal",
    power: Annotated[float, Option(help="The Tweedie family's power.")] = _DEFAULT_POWER,
    weights: Annotated[str | None, Option(metavar="COL", help="Each row's weight.")] = None,
    offset: Annotated[
        str | None, Option(metavar="COL", help="Added to each linear prediction.")
    ] = None,
    unit: options.Unit = None,
    independent: options.Independent = None,
    confidence_level: Annotated[float, Option(help="For each interval.")] = _DEFAULT_LEVEL,
    features: Annotated[
        list[str] | None,
        Option(
            metavar="A,B,C",
            help="In place of a formula, for files of any size. Text columns become categories.",
        ),
    ] = None,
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
    plot: options.Plot = None,
    reading: dict[str, Any],
) -> None:
    """Fit a regression that a few wild rows cannot carry, beside the ordinary one."""
    from tailsafe.base import checks
    from tailsafe.cli.reading import column_list, protect

    if (formula is None) == (features is None):
        raise InputError("give either --formula, or a target column and --features")
    category_names = column_list(categories, inputs, reading)
    if formula is not None:
        from tailsafe.cli.fit_formula import fit_formula

        _refuse_without("--features", alpha=alpha, method=method != "refit", n_groups=n_groups)
        protect(inputs, output, plot)
        model_options = {
            "family": family,
            "power": power,
            "weights": weights,
            "offset": offset,
            "unit": unit,
            "independent": independent,
            "confidence_level": confidence_level,
            "outliers": outliers,
        }
        fit_formula(
            inputs,
            reading,
            formula=formula,
            categories=category_names,
            model_options=model_options,
            json=json,
            output=output,
            plot=plot,
        )
        return

    from tailsafe.cli.fit_features import fit_features
    from tailsafe.models.grouping import Grouping

    _refuse_without(
        "--formula",
        family=family != "normal",
        power=power != _DEFAULT_POWER,
        confidence_level=confidence_level != _DEFAULT_LEVEL,
        weights=weights,
        offset=offset,
        unit=unit,
        independent=independent is not None,
        plot=plot,
    )
    paths, target = options.files_and_column(inputs)
    protect(paths, output)
    report = fit_features(
        paths,
        reading,
        target=target,
        features=column_list(features, paths, reading),
        categories=category_names,
        grouping=Grouping(method=method, n_groups=n_groups, outliers=outliers, seed=0),
        ridge=checks.real("alpha", alpha),
    )
    if output:
        report.save(output)
    if json:
        report.print_json()
    else:
        report.print_text(name_files=len(paths) > 1)


def _refuse_without(needed: str, **given: object) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} needs {needed}")
