"""`tailsafe check`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tailsafe as ts
from tailsafe.cli import options

if TYPE_CHECKING:
    from tailsafe.base.types import Ints

_LEAST_N = 2  # The backtest's default sample size is the column's, within these limits.
_MOST_N = 2000
_LONG_JOB_BYTES = 20 * 2**20  # A profile keeps many extremes, which is slow uncompiled.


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
    from tailsafe.diagnostics.profile import profile_of

    paths, column = options.files_and_column(inputs)
    protect(paths, plot)
    with open_reader(paths, reading, long_job_bytes=_LONG_JOB_BYTES, numbers=[column]) as reader:
        source = reader.source(repeatable=True)

    def name_rows(positions: "Ints") -> list[str]:
        places = reader.locate(source, positions)
        if len(paths) == 1:
            return [f"row {row}" for _, row in places]
        return [f"row {row} of {text.printable(path)}" for path, row in places]

    profile = profile_of(source.map(lambda table: table[column].to_numpy()))
    diagnosis = diagnosis_of(profile, name_rows)
    if n is None:
        n = min(max(profile.n, _LEAST_N), _MOST_N)
    backtest = ts.backtest(profile, n=n)
    if json:
        dominant_positions = profile.farthest.positions[: len(diagnosis.dominant_rows)]
        fields = diagnosis.to_dict()
        fields["dominant_rows"] = [row for _, row in reader.locate(source, dominant_positions)]
        fields["backtest"] = backtest.to_dict()
        fields["notes"] = reader.notes()
        print(printing.json_line(fields))
    else:
        print(diagnosis, backtest, sep="\n\n")
        printing.print_notes(reader.notes())
    if plot:
        printing.save_plot(diagnosis.plot(), plot)
