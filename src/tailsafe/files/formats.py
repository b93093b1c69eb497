"""Open a file or a pipe, and read it by the format that its name gives."""

import contextlib
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, cast

import pyarrow as pa

from tailsafe.files.cells import Cells, ReadOptions
from tailsafe.files.chunks import text_chunks
from tailsafe.files.delimited import read_delimited
from tailsafe.files.errors import FileError
from tailsafe.files.json_lines import read_json_lines
from tailsafe.files.parquet import read_parquet
from tailsafe.files.xlsx import read_xlsx

STDIN = "-"
_KINDS = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm"), "xlsx"),
    **{unreadable: unreadable for unreadable in ("xls", "ods", "zip")},
}


def is_pipe(path: str) -> bool:
    return path == STDIN or (os.path.exists(path) and not os.path.isfile(path))


def kind_of(path: str, options: ReadOptions) -> str:
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1].lstrip(".")
    return options.format or _KINDS.get(suffix, "csv")


def is_plain_text(path: str, options: ReadOptions) -> bool:
    """Whether reading can begin after any line feed."""
    is_text = kind_of(path, options) in ("csv", "jsonl") and not path.lower().endswith(".gz")
    return is_text and b"\n".decode(options.encoding, "ignore") == "\n"


def read_cells(
    path: str,
    wanted: list[str],
    options: ReadOptions,
    *,
    live: bool,
    progress: Callable[[int], None],
) -> Iterator[Cells]:
    """Batches of the wanted columns. `progress` is told how many more bytes have been read."""
    from_pipe = is_pipe(path)
    with _open(path) as file:
        stream = cast(io.BufferedIOBase, file)
        if path.lower().endswith(".gz"):
            stream = gzip.GzipFile(fileobj=file)
        kind = kind_of(path, options)
        bytes_reported = 0
        for cells in _by_format(kind, stream, wanted, options, live=live and from_pipe):
            yield cells
            if not from_pipe:
                progress(file.tell() - bytes_reported)
                bytes_reported = file.tell()


def _open(path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    if path == STDIN:
        return contextlib.nullcontext(sys.stdin.buffer)  # It is not ours to close.
    return open(path, "rb")


@contextlib.contextmanager
def damage_as_file_error(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FileError(
            f"it is not {encoding} text ({error}); give its encoding, "
            "such as --encoding cp1252 or --encoding utf-16, or decompress it"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(f"it is truncated or is not a gzip file: {error}") from error
    except pa.ArrowException as error:
        raise FileError(str(error)) from error


def _by_format(
    kind: str, stream: io.BufferedIOBase, wanted: list[str], options: ReadOptions, *, live: bool
) -> Iterator[Cells]:
    if kind in ("parquet", "xlsx") and not stream.seekable():
        raise FileError(f"{kind} cannot be read from a pipe; pass the file")
    if kind == "parquet":
        return read_parquet(stream, wanted)
    if kind == "xlsx":
        return read_xlsx(stream, wanted, options)
    if kind in ("xls", "ods", "zip"):
        raise FileError(f".{kind} files cannot be read; save it as CSV or xlsx")
    chunks = text_chunks(stream, options.encoding, live=live)
    if kind == "jsonl":
        return read_json_lines(chunks, wanted, options)
    return read_delimited(chunks, wanted, options, live=live)
