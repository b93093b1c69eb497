"""Options that several commands share."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Inputs = Annotated[
    list[str],
    Argument(
        metavar="FILE... [COLUMN]",
        help="CSV, Parquet, JSON Lines or xlsx files, or - for standard input; then the column.",
        show_default=False,
    ),
]
Groups = Annotated[int | None, Option("--n-groups", help="The number of groups for a median.")]
Anytime = Annotated[bool, Option("--anytime", help="Allow looking again as the data grow.")]
Unit = Annotated[str | None, Option(metavar="COL", help="Rows that share this id count as one.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object per line.")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write a table, as CSV or .parquet.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a picture, as PNG, SVG or PDF.")]

# By panel and name: the type, the default and the help.
_SHARED: dict[str, dict[str, tuple[Any, object, str]]] = {
    "interval": {
        "confidence_level": (float, 0.95, "The chance that the interval holds."),
        "sigma": (float | None, None, "A bound on the standard deviation, for a proved interval."),
        "moment": (tuple[float, float] | None, None, "P and a bound on E|x - mean|^P; 1 < P <= 2."),
        "outliers": (int, 0, "How many values may be garbage."),
        "horizon": (int | None, None, "The sample size at which an anytime interval is tightest."),
        "alternative": (
            Literal["two-sided", "greater", "less"],
            "two-sided",
            "Both limits, or one.",
        ),
    },
    "reading": {
        "missing": (Literal["skip", "zero"], "skip", "What to do with empty values."),
        "decimal": (Literal[".", ","] | None, None, "The decimal mark, if cells leave it open."),
        "encoding": (str, "utf-8", "The text encoding."),
        "format": (
            Literal["csv", "jsonl", "parquet", "xlsx"] | None,
            None,
            "If the name is silent.",
        ),
        "sheet": (str | None, None, "The sheet of a workbook."),
        "totals": (Literal["keep", "drop"] | None, None, "For a last row that sums the others."),
        "skip_unlabelled": (bool, False, "Leave out rows that have no label or unit."),
    },
}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expand the parameters `reading` and `interval` into their options, and pass dictionaries."""
    own = inspect.signature(command).parameters
    panels = [panel for panel in _SHARED if panel in own]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        from tailsafe.cli.printing import discard_output
        from tailsafe.core.jit import on_first_compile

        gathered = {panel: {name: values.pop(name) for name in _SHARED[panel]} for panel in panels}
        try:
            with on_first_compile(lambda: print("Compiling, this time only...", file=sys.stderr)):
                command(**values, **gathered)
            sys.stdout.flush()
        except BrokenPipeError:
            discard_output()

    parameters = [parameter for parameter in own.values() if parameter.name not in panels]
    parameters += [_parameter(panel, name) for panel in panels for name in _SHARED[panel]]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _parameter(panel: str, name: str) -> inspect.Parameter:
    kind, default, help_ = _SHARED[panel][name]
    option = Option(f"--{name.replace('_', '-')}", help=help_, rich_help_panel=panel.title())
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def files_and_column(inputs: list[str]) -> tuple[list[str], str]:
    """The last argument is the column, unless it is the only one or has the look of a file."""
    last = inputs[-1]
    if len(inputs) == 1 or last == "-" or (os.path.isfile(last) and os.path.splitext(last)[1]):
        return inputs, ""
    return inputs[:-1], last


def comma_list(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]
