"""`tailsafe check`."""

from typing import Annotated, Any

from typer import Option

import tailsafe as ts
from tailsafe.cli import options


@options.with_shared_options
def check(
    inputs: options.Inputs,
    *,
    n: Annotated[
        int | None,
        Option("--n", help="The backtest's sample size: the column's, up to 2,000, by default."),
    ] = None,
    json: options.Json = False,
    plot: options.Plot = None,
    reading: dict[str, Any],
) -> None:
    """Diagnose a column, and show how each method would do on data like it."""
    from tailsafe.base import text
    from tailsafe.cli import printing
    from tailsafe.cli.reading import open_reader, protect
    from tailsafe.diagnostics.diagnosis import diagnosis_of
    from tailsafe.diagnostics.profile import profile

    paths, column = options.files_and_column(inputs)
    protect(paths, plot)
    with open_reader(paths, reading, numbers=[column]) as reader:
        source = reader.source(repeatable=True)

    def name_rows(positions: Any) -> list[str]:
        places = reader.locate(source, positions)
        return [
            f"row {row}" + f" of {text.printable(file)}" * (len(paths) > 1) for file, row in places
        ]

    found = profile(source.map(lambda table: table[column].to_numpy()))
    diagnosis = diagnosis_of(found, name_rows)
    backtest = ts.backtest(found, n=min(max(found.n, 2), 2000) if n is None else n)
    if json:
        rows = [
            row
            for _, row in reader.locate(source, found.far_positions[: len(diagnosis.dominant_rows)])
        ]
        extra = {"dominant_rows": rows, "backtest": backtest.to_dict(), "notes": reader.notes()}
        print(printing.json_line(diagnosis.to_dict() | extra))
    else:
        print(diagnosis, backtest, sep="\n\n")
        printing.print_notes(reader.notes())
    if plot:
        printing.save_plot(diagnosis.plot(), plot)
