"""Options that several commands share."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _choice(*values: str) -> Any:
    return StrEnum("Choice", [(f"choice{i}", value) for i, value in enumerate(values)])


def _option(name: str, kind: Any, default: object, help_: str, panel: str, **more: Any) -> Any:
    option = Option(f"--{name.replace('_', '-')}", help=help_, rich_help_panel=panel, **more)
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=Annotated[kind, option])


_reading = functools.partial(_option, panel="Reading")
_interval = functools.partial(_option, panel="Interval")

_GROUPS = {
    "reading": [
        _reading("missing", _choice("skip", "zero"), "skip", "What to do with empty values."),
        _reading("decimal", _choice(".", ",") | None, None, "The decimal mark, if cells leave it open."),
        _reading("encoding", str, "utf-8", "The text encoding."),
        _reading("format", _choice("csv", "jsonl", "parquet", "xlsx") | None, None, "If the name does not say."),
        _reading("sheet", str | None, None, "The sheet of a workbook."),
        _reading("totals", _choice("keep", "drop") | None, None, "For a last row that sums the others."),
        _reading("skip_unlabelled", bool, False, "Leave out rows that have no label or unit."),
    ],
    "interval": [
        _interval("confidence_level", float, 0.95, "The chance that the interval holds."),
        _interval("sigma", float | None, None, "A bound on the standard deviation: makes the interval finite-sample."),
        _interval("moment", tuple[float, float] | None, None, "A bound on E|x - mean|^P, for 1 < P <= 2.", metavar="P BOUND"),
        _interval("outliers", int, 0, "How many values may be garbage."),
        _interval("horizon", int | None, None, "The sample size at which an anytime interval is tightest."),
        _interval("alternative", _choice("two-sided", "greater", "less"), "two-sided", "One limit or both."),
    ],
}  # fmt: skip

Inputs = Annotated[
    list[str],
    Argument(
        metavar="FILE... [COLUMN]",
        help="CSV, Parquet, JSON Lines or xlsx files, or - for standard input; then the column.",
        show_default=False,
    ),
]
Method = Annotated[_choice("auto", "median-of-means"), Option(help="The estimator.")]  # type: ignore[valid-type]
FitMethod = Annotated[_choice("refit", "geometric-median", "select"), Option(help="The estimator.")]  # type: ignore[valid-type]
Groups = Annotated[int | None, Option("--n-groups", help="The number of groups for a median.")]
Anytime = Annotated[bool, Option("--anytime", help="Allow looking again as the data grow.")]
Unit = Annotated[str | None, Option(metavar="COL", help="Rows that share this id count as one.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object per line.")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write a table, as CSV or .parquet.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a picture, as PNG, SVG or PDF.")]


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expand the parameters `reading` and `interval` into their options, and pass dictionaries."""
    own = inspect.signature(command).parameters
    groups = {name: options for name, options in _GROUPS.items() if name in own}

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        from tailsafe.cli.printing import discard_output
        from tailsafe.core.jit import on_first_compile

        values = {k: v.value if isinstance(v, StrEnum) else v for k, v in values.items()}
        gathered = {name: {o.name: values.pop(o.name) for o in groups[name]} for name in groups}
        try:
            with on_first_compile(lambda: print("Compiling, this time only...", file=sys.stderr)):
                command(**values, **gathered)
            sys.stdout.flush()
        except BrokenPipeError:
            discard_output()

    parameters = [p for p in own.values() if p.name not in groups]
    parameters += [option for options in groups.values() for option in options]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded


def files_and_column(inputs: list[str]) -> tuple[list[str], str]:
    """The last argument is the column, unless it is the only one or has the look of a file."""
    last = inputs[-1]
    if len(inputs) == 1 or last == "-" or (os.path.isfile(last) and os.path.splitext(last)[1]):
        return inputs, ""
    return inputs[:-1], last


def comma_list(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]
