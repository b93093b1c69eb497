"""Open a file or a pipe, and read it by the format that its name gives."""

import contextlib
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import cast

import pyarrow as pa

from tailsafe.files import structured
from tailsafe.files.cells import Cells, FileError, ReadOptions
from tailsafe.files.chunks import text_chunks
from tailsafe.files.delimited import read_delimited

STDIN = "-"


def is_pipe(path: str) -> bool:
    return path == STDIN or (os.path.exists(path) and not os.path.isfile(path))


def read_cells(
    path: str, wanted: list[str], options: ReadOptions, live: bool, progress: Callable[[int], None]
) -> Iterator[Cells]:
    """Batches of the wanted columns. `progress` is told how many more bytes have been read."""
    with contextlib.ExitStack() as stack:
        file = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        stream, name, done = cast(io.BufferedIOBase, file), path.lower(), 0
        if name.endswith(".gz"):
            stream, name = gzip.GzipFile(fileobj=file), name.removesuffix(".gz")
        kind = options.format or os.path.splitext(name)[1].lstrip(".")
        try:
            for cells in _by_format(kind, stream, wanted, options, live and is_pipe(path)):
                yield cells
                if not is_pipe(path):
                    progress(file.tell() - done)
                    done = file.tell()
        except UnicodeError as error:
            raise FileError(
                f"it is not {options.encoding} text ({error}); give its encoding, "
                "such as --encoding cp1252 or --encoding utf-16, or decompress it"
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(f"it is truncated or is not a gzip file: {error}") from error
        except pa.ArrowException as error:
            raise FileError(str(error)) from error


def _by_format(
    kind: str, stream: io.BufferedIOBase, wanted: list[str], options: ReadOptions, live: bool
) -> Iterator[Cells]:
    if kind in ("parquet", "pq", "xlsx", "xlsm") and not stream.seekable():
        raise FileError(f"{kind} cannot be read from a pipe; pass the file")
    if kind in ("parquet", "pq"):
        return structured.read_parquet(stream, wanted)
    if kind in ("xlsx", "xlsm"):
        return structured.read_xlsx(stream, wanted, options)
    if kind in ("xls", "ods", "zip"):
        raise FileError(f".{kind} files cannot be read; save it as CSV or xlsx")
    chunks = text_chunks(stream, options.encoding, live=live)
    if kind in ("jsonl", "ndjson", "json"):
        return structured.read_json_lines(chunks, wanted, options)
    return read_delimited(chunks, wanted, options, live=live)
