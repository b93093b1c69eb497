"""Open the files that a command names, with a progress bar when someone is watching."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tailsafe.base.errors import InputError
from tailsafe.files.cells import ReadOptions
from tailsafe.files.reader import Reader
from tailsafe.kernels import jit

_LONG_READ = 50 * 2**20  # Bytes.
_WORTH_COMPILING = 300 * 2**20  # Bytes, which a single mean takes about 0.6 s over, uncompiled.


@contextlib.contextmanager
def open_reader(paths: list[str], reading: dict[str, Any], **columns: Any) -> Iterator[Reader]:
    reader = Reader(paths, options=ReadOptions(**reading), **columns)
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    if size >= _WORTH_COMPILING and not reader.follow:  # A follower may have read it already.
        jit.expect_long_job()
    if size < _LONG_READ or reader.live or not sys.stderr.isatty():
        yield reader
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=size)
        reader.progress = lambda count: bar.advance(task, count)
        yield reader


def protect(inputs: list[str], *outputs: Path | None) -> None:
    """Refuse to write over a file that is being read, or to write two things to one file."""
    taken = {os.path.realpath(path) for path in inputs}
    for output in filter(None, outputs):
        if os.path.realpath(output) in taken:
            raise InputError(f"{output} is named twice, and writing it would destroy the other use")
        taken.add(os.path.realpath(output))
