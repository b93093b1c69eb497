"""The `tailsafe` command. Commands import the library when they run, so `--help` is instant."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import tailsafe
from tailsafe.cli.check import check
from tailsafe.cli.compare import compare
from tailsafe.cli.fit import fit
from tailsafe.cli.mean import mean
from tailsafe.cli.watch import watch

BAD_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (mean, watch, compare, check, fit):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Means, live monitoring, A/B tests and regression on heavy-tailed data."""
    if version:
        print(f"tailsafe {tailsafe.__version__}")
        raise typer.Exit


class _WithoutPandas:
    """PyArrow loads pandas, if it can, to recognise its types. No command passes it any."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas)
    # Imports make a million lasting objects. Scanning them costs a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may be beyond the terminal's alphabet.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tailsafe")
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        from tailsafe.core.text import printable

        message = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
