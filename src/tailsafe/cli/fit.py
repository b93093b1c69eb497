"""`tailsafe fit`."""

from typing import Annotated, Any, Literal

from typer import Option

from tailsafe.base.notes import Note
from tailsafe.cli import options

_ROWS_SHOWN = 20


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
    import pyarrow as pa

    from tailsafe.base import checks, text
    from tailsafe.cli import printing
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.models.grouping import Grouping
    from tailsafe.models.table_regression import Formula, regress

    paths, target = options.files_and_column(inputs)
    protect(paths, output)
    grouping, alpha = Grouping(method, n_groups, outliers, seed=0), checks.real("alpha", alpha)
    forced = options.comma_list(categories)
    names = list(dict.fromkeys(options.comma_list(features) + forced))
    with open_reader(paths, reading, numbers=[target], features=names, categories=forced) as reader:
        source = reader.source(repeatable=True)
    levels = {name: text.in_order(column.labels) for name, column in reader.label_columns.items()}
    formula = Formula(target, names, levels)
    found, ordinary, n, missing = regress(source, formula, grouping, alpha)

    terms = ["(intercept)", *formula.terms]
    table = {
        "term": terms,
        "coefficient": [found.intercept, *found.coef.tolist()],
        "least_squares": ordinary.tolist(),
    }
    places = zip(
        reader.locate(source, found.discounted.rows), found.discounted.weights.tolist(), strict=True
    )
    discounted = [{"file": file, "row": row, "weight": weight} for (file, row), weight in places]
    notes = [
        Note("baseline", f"Terms of {name!r} are relative to {base[0]!r}.")
        for name, base in levels.items()
        if base
    ]
    notes += reader.notes()
    if output:
        printing.save_table(pa.table(table), output)
    if json:
        summary = {
            "n": n,
            "missing": missing,
            "n_groups": found.n_groups,
            "discounted": discounted,
            "notes": notes,
        }
        columns = {
            key: dict(zip(terms, table[key], strict=True))
            for key in ("coefficient", "least_squares")
        }
        print(printing.json_line(columns | summary))
        return
    rows = (
        [term, *map(text.number, numbers)] for term, *numbers in zip(*table.values(), strict=True)
    )
    printing.print_table(["term", "coefficient", "least squares"], rows)
    skipped = f"{missing:,} skipped for missing values, " if missing else ""
    print(
        f"\n{text.counted(n, 'row')}, {skipped}{len(discounted):,} discounted"
        + ":" * bool(discounted)
    )
    for place in discounted[:_ROWS_SHOWN]:
        file = f"{text.printable(place['file'])}, " if len(paths) > 1 else ""
        print(f"  {file}row {place['row']}: weight {place['weight']:.2g}")
    if len(discounted) > _ROWS_SHOWN:
        print("  ... --json lists them all")
    printing.print_notes(notes)
