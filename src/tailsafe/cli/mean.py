"""`tailsafe mean`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import tailsafe as ts
from tailsafe.cli import options


@options.with_shared_options
def mean(
    inputs: options.Inputs,
    *,
    by: Annotated[
        list[str] | None, Option(metavar="COL", help="A mean for each label; may be repeated.")
    ] = None,
    unit: options.Unit = None,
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
    from tailsafe.cli import printing
    from tailsafe.cli.reading import open_reader, protect

    paths, column = options.files_and_column(inputs)
    protect(paths, output, plot)
    keys, interval = options.comma_list(by), interval | {"anytime": anytime}
    if (keys or unit) and (method != "auto" or n_groups is not None):
        raise ValueError("--method and --n-groups cannot be used with --by or --unit")
    with open_reader(
        paths, reading, numbers=[column], labels=keys, ids=[unit] if unit else []
    ) as reader:
        if keys or unit:
            table = ts.mean_by(reader.source(), column, by=keys, unit=unit, **interval)
        else:
            result = ts.mean(reader.values(), method=method, n_groups=n_groups, **interval)
    if keys or unit:
        _report_segments(
            table, keys, interval["confidence_level"], reader.notes(), json, output, plot
        )
        return
    result = printing.plus_notes(result, reader.notes())
    print(printing.json_line(result.to_dict()) if json else result)
    if output:
        import pyarrow as pa

        printing.save_table(
            pa.Table.from_pylist([result.to_dict() | {"notes": " ".join(result.notes)}]), output
        )
    if plot:
        printing.save_plot(result.plot(), plot)


def _report_segments(
    table: Any,
    keys: list[str],
    level: float,
    notes: list[str],
    json: bool,
    output: Path | None,
    plot: Path | None,
) -> None:
    import numpy as np

    from tailsafe.cli import printing
    from tailsafe.core import text

    for key in reversed(keys):  # Labels are text, but 10 belongs after 9.
        labels = table[key].to_pylist()
        ranks = {label: rank for rank, label in enumerate(text.in_order(dict.fromkeys(labels)))}
        table = table.take(np.argsort([ranks[label] for label in labels], kind="stable"))
    printing.save_table(table, output)
    rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
    if json:
        for row in rows:
            print(printing.json_line(row | {"notes": notes}))
    else:
        has_units = table["n"] != table["rows"]
        counts = ["n", "rows", "missing"] if has_units else ["n", "missing"]
        cells = (
            [
                *(row[key] for key in keys),
                *text.round_together(row["estimate"], row["low"], row["high"]),
                text.number(row["sample_mean"]),
                *(f"{row[count]:,}" for count in counts),
                row["note"],
            ]
            for row in rows
        )
        header = [*keys, "estimate", "low", "high", "plain mean", *counts, ""]
        printing.print_table(header, cells, labels=len(keys))
        first = table[:1].to_pylist()[0]
        looks = "anytime" if first["anytime"] else "one look"
        print(
            f"{text.percent(level)} intervals ({first['guarantee']}, {looks})"
            + "; n counts units" * has_units
        )
        printing.print_notes(notes)
    if plot:
        printing.save_plot(ts.plot_segments(table), plot)
