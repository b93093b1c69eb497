"""`tailsafe fit --formula`: read the formula's columns, fit, and report."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.cli import printing
from tailsafe.cli.fit_report import DiscountedRows
from tailsafe.cli.reading import open_reader
from tailsafe.models.formula import Formula
from tailsafe.models.regress import regress
from tailsafe.models.table_regression import require_few_levels


def fit_formula(
    paths: list[str],
    reading: dict[str, Any],
    *,
    formula: str,
    categories: list[str],
    model_options: dict[str, Any],
    json: bool,
    output: Path | None,
    plot: Path | None,
) -> None:
    """`model_options` are those of `regress`."""
    parsed = Formula.parse(formula)
    amounts = [model_options["weights"], model_options["offset"]]
    numbers = list(dict.fromkeys(filter(None, [*parsed.targets, *amounts])))
    features = [name for name in parsed.features if name not in numbers]
    if unused := [name for name in categories if name not in features]:
        raise InputError(
            f"--categories names {text.listed(unused)}, but the formula's features are "
            f"{text.listed(features) or 'none'}"
        )
    unit = model_options["unit"]
    ids = [] if unit in (None, *numbers, *features) else [unit]
    with open_reader(
        paths, reading, numbers=numbers, ids=ids, features=features, categories=categories
    ) as reader:
        source = reader.source(repeatable=True)
    frame = pa.concat_tables(source).to_pandas()
    for name, column in reader.label_columns.items():
        levels = column.in_order()
        require_few_levels(name, levels)
        frame[name] = frame[name].astype("category").cat.set_categories(levels)

    fit = printing.plus_notes(regress(frame, formula, **model_options), reader.notes())
    discounted = DiscountedRows(reader.locate(source, fit.discounted_rows), fit.discounted_weights)
    if output:
        printing.save_table(pa.Table.from_pandas(fit.to_frame()), output)
    if plot:
        printing.save_plot(fit.plot(), plot)
    if json:
        fields = fit.to_dict()
        del fields["discounted_rows"], fields["discounted_weights"]
        print(printing.json_line(fields | {"discounted": discounted.as_json()}))
        return
    print(fit)
    if discounted.places:
        print("Discounted:")
        discounted.print_text(name_files=len(paths) > 1)
