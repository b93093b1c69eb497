"""Options that several commands share."""

import csv
import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from tailsafe.base.errors import InputError

_TABLE_SUFFIXES = (".csv", ".parquet", ".pq")
_PICTURE_SUFFIXES = (
    ".png",
    ".svg",
    ".pdf",
    ".jpg",
    ".jpeg",
    ".webp",
    ".tif",
    ".tiff",
    ".eps",
    ".ps",
)

Inputs = Annotated[
    list[str],
    Argument(
        metavar="FILE... [COLUMN]",
        help="CSV, Parquet, JSON or xlsx files, Parquet folders, or - for a pipe; then the column.",
        show_default=False,
    ),
]
Groups = Annotated[int | None, Option("--n-groups", help="The number of groups for a median.")]
Anytime = Annotated[bool, Option("--anytime", help="Allow looking again as the data grow.")]
Unit = Annotated[str | None, Option(metavar="COL", help="Rows that share this id count as one.")]
Per = Annotated[
    Literal["row", "unit"], Option(help="With --unit: the mean per row, or of units' totals.")
]
Independent = Annotated[
    bool | None,
    Option(
        "--independent/--no-independent",
        help="Ignore the rows' order, or take it for time. By default, the data decide.",
        show_default=False,
    ),
]
Denominator = Annotated[
    str | None, Option(metavar="COL", help="Use the ratio of the two columns' totals.")
]
Covariate = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Known before the test, to reduce variance; may be repeated."),
]
Margin = Annotated[
    float | None, Option(metavar="LIFT", help="Also test against this lift, such as -0.03.")
]
Tail = Annotated[
    Literal["free", "proportional"],
    Option(help="proportional assumes that the largest values move with the rest."),
]
Db = Annotated[
    str | None,
    Option(metavar="URL", help="Compute in this database, on the table named in place of FILE."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object per line.")]


def _table_name(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in _TABLE_SUFFIXES:
        raise InputError(f"--output must end in .csv or .parquet, got {path.name!r}")
    return path


def _picture_name(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"--plot must end in .png, .svg or .pdf, got {path.name!r}")
    return path


# Their names are checked as they are parsed, and not after the work is done.
Output = Annotated[
    Path | None,
    Option(metavar="FILE", callback=_table_name, help="Write a table, as .csv or .parquet."),
]
Plot = Annotated[
    Path | None,
    Option(metavar="FILE", callback=_picture_name, help="Draw a picture, as .png, .svg or .pdf."),
]


class _Shared(NamedTuple):
    """An option that several commands take."""

    name: str
    kind: Any
    default: object
    help: str


# A command that has a parameter named after a panel gets all of that panel's options.
_PANELS = {
    "interval": [
        _Shared("confidence_level", float, 0.95, "The chance that the interval holds."),
        _Shared(
            "sigma", float | None, None, "A bound on the standard deviation, for a proved interval."
        ),
        _Shared(
            "moment",
            tuple[float, float] | None,
            None,
            "P and a bound on E|x - mean|^P; 1 < P <= 2.",
        ),
        _Shared("minimum", float | None, None, "No value is below this; proves the lower limit."),
        _Shared("maximum", float | None, None, "No value is above this; proves the upper limit."),
        _Shared("outliers", int, 0, "How many values may be garbage."),
        _Shared(
            "horizon", int | None, None, "The sample size at which an anytime interval is tightest."
        ),
        _Shared(
            "alternative",
            Literal["two-sided", "greater", "less"],
            "two-sided",
            "Both limits, or one.",
        ),
    ],
    "reading": [
        _Shared(
            "missing",
            Literal["skip", "zero"] | None,
            None,
            "Skip empty values, as by default, or read 0. Covers dashes too.",
        ),
        _Shared("blank_rows", Literal["skip", "missing"] | None, None, "In a file of one column."),
        _Shared("no_header", bool, False, "Name the columns by position, from 1."),
        _Shared("last_row", int | None, None, "Read no further than this row."),
        _Shared(
            "decimal", Literal[".", ","] | None, None, "The decimal mark, if cells leave it open."
        ),
        _Shared("encoding", str, "utf-8", "The text encoding."),
        _Shared(
            "format",
            Literal["csv", "jsonl", "parquet", "xlsx"] | None,
            None,
            "If the name is silent.",
        ),
        _Shared("sheet", str | None, None, "The sheet of a workbook."),
        _Shared("totals", Literal["keep", "drop"] | None, None, "For rows that sum up others."),
        _Shared("skip_unlabelled", bool, False, "Leave out rows that have no label or unit."),
        _Shared(
            "where", list[str] | None, None, "COL=VALUE: use only those rows; may be repeated."
        ),
    ],
}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expand the parameters `reading` and `interval` into their options, and pass dictionaries."""
    own = inspect.signature(command).parameters
    panels = [panel for panel in _PANELS if panel in own]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        for panel in panels:
            values[panel] = {option.name: values.pop(option.name) for option in _PANELS[panel]}
        _run(command, values)

    parameters = [parameter for parameter in own.values() if parameter.name not in panels]
    for panel in panels:
        parameters += [_parameter(option, panel) for option in _PANELS[panel]]
    # Typer reads a command's options from these two.
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _run(command: Callable[..., None], values: dict[str, Any]) -> None:
    from tailsafe.cli import printing, startup

    startup.spare_arrow_from_loading_pandas()
    try:
        with startup.announcing_compiles():
            command(**values)
        sys.stdout.flush()
    except BrokenPipeError:
        printing.discard_output()


def _parameter(shared: _Shared, panel: str) -> inspect.Parameter:
    flag = "--" + shared.name.replace("_", "-")
    option = Option(flag, help=shared.help, rich_help_panel=panel.title())
    return inspect.Parameter(
        shared.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=shared.default,
        annotation=Annotated[shared.kind, option],
    )


def files_and_column(inputs: list[str]) -> tuple[list[str], str]:
    """The last argument is the column, unless it is the only one or has the look of a file."""
    *others, last = inputs
    has_suffix = bool(os.path.splitext(last)[1])
    if not others or last == "-" or (has_suffix and os.path.isfile(last)):
        return inputs, ""
    return others, last


def comma_list(values: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, and may list several between commas."""
    rows = csv.reader(values or (), skipinitialspace=True)  # Quotes keep a name whole.
    names = [name.strip() for row in rows for name in row]
    return [name for name in names if name]
