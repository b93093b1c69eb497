"""The `tailsafe` command. Commands import the library when they run, so `--help` is instant."""

import atexit
import gc
import io
import re
import sys
import traceback
from typing import Annotated

import typer

import tailsafe
from tailsafe.base.errors import InputError
from tailsafe.base.extras import MissingExtraError
from tailsafe.base.text import printable
from tailsafe.cli.check import check
from tailsafe.cli.compare import compare
from tailsafe.cli.compile import compile_kernels
from tailsafe.cli.fit import fit
from tailsafe.cli.mean import mean
from tailsafe.cli.plan import plan
from tailsafe.cli.watch import watch

OUR_FAULT = 1
BAD_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (mean, watch, plan, compare, check, fit):
    app.command()(command)
app.command("compile")(compile_kernels)


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Means, live monitoring, A/B tests and regression on heavy-tailed data."""
    if version:
        print(f"tailsafe {tailsafe.__version__}")
        raise typer.Exit


def main() -> None:
    # Imports make a million lasting objects. Scanning them costs a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may be beyond the terminal's alphabet.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tailsafe")
    except (InputError, MissingExtraError, OSError, MemoryError) as error:
        print(f"Error: {printable(_without_password(_message(error)))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except Exception:
        traceback.print_exc()
        print("This is a fault in tailsafe, not in your input. Please report it.", file=sys.stderr)
        sys.exit(OUR_FAULT)


def _without_password(message: str) -> str:
    """A database's URL may have been typed where a file belongs."""
    return re.sub(r"(://[^:/\s]*:)\S*(?=@)|(password=)[^&\s]*", r"\1\2***", message)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"
