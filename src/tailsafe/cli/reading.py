"""Open the files that a command names, with a progress bar when someone is watching."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tailsafe.base.errors import InputError
from tailsafe.cli.options import comma_list
from tailsafe.files.cells import ReadOptions, spelt
from tailsafe.files.errors import FileError
from tailsafe.files.formats import STDIN, damage_as_file_error, is_pipe, read_cells
from tailsafe.files.reader import Reader
from tailsafe.kernels import jit

_LONG_READ = 50 * 2**20  # Bytes.
WORTH_COMPILING = 300 * 2**20  # Bytes, which a single mean takes about 0.6 s over, uncompiled.


@contextlib.contextmanager
def open_reader(
    paths: list[str],
    reading: dict[str, Any],
    *,
    long_job_bytes: float = WORTH_COMPILING,
    **columns: Any,
) -> Iterator[Reader]:
    """Files of `long_job_bytes` or more get compiled kernels from the start."""
    reader = Reader(paths, options=ReadOptions(**reading), **columns)
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    if size >= long_job_bytes:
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


def column_list(values: list[str] | None, paths: list[str], reading: dict[str, Any]) -> list[str]:
    """As `comma_list`, but a name that the first file has is kept whole, commas and all."""
    names = []
    for value in values or ():
        is_whole = "," in value and _has_column(paths[0], value, ReadOptions(**reading))
        names += [value] if is_whole else comma_list([value])
    return names


def _has_column(path: str, name: str, options: ReadOptions) -> bool:
    if is_pipe(path) or not os.path.exists(path):
        return False
    with contextlib.suppress(FileError), damage_as_file_error(options.encoding):
        for cells in read_cells(path, [name], options, live=False, progress=lambda _: None):
            if len(cells.rows):
                return any(spelt(cells.columns[0]).to_pylist())
    return False


def protect(inputs: list[str], *outputs: Path | None) -> None:
    """Refuse to write over a file that is being read, or to write two things to one file."""
    taken: list[str | Path] = ["/dev/stdin" if path == STDIN else path for path in inputs]
    for output in filter(None, outputs):
        if any(_overlap(output, other) for other in taken):
            raise InputError(f"{output} is named twice, and writing it would destroy the other use")
        taken.append(output)


def _overlap(output: Path, other: str | Path) -> bool:
    """By a link, by letter case, which some disks ignore, or by lying within a folder."""
    with contextlib.suppress(OSError):
        if output.samefile(other):
            return True
    folded_output, folded_other = (Path(os.path.realpath(p).casefold()) for p in (output, other))
    return folded_output.is_relative_to(folded_other)
