"""Open a file, a folder or a pipe, and read it by the format that its name gives."""

import contextlib
import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import cast

import pyarrow as pa

from tailsafe.files.cells import Cells, ReadOptions
from tailsafe.files.chunks import blocks_of, line_chunks
from tailsafe.files.delimited import read_delimited
from tailsafe.files.errors import ENCODING_ADVICE, FileError
from tailsafe.files.json_lines import read_json_array, read_json_lines
from tailsafe.files.parquet import read_parquet, read_parquet_folder
from tailsafe.files.xlsx import read_xlsx

STDIN = "-"
_START_BYTES = 100
# More than a bracket, as a log may begin with a stray line such as "[INFO] started".
_JSON_ARRAY = re.compile(r"\ufeff?\s*\[\s*([{\]]|$|-?[\d.]+\s*[,\]])")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_KINDS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}
# What a file that was taken for text really is, by its first bytes. These only word the refusal.
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook; unzip it, or save it as xlsx and name it so",
    b"\xd0\xcf\x11\xe0": "an old or locked Excel file; save it as CSV or xlsx",
    b"PAR1\x15": "Parquet; pass --format parquet",
    b"\x1f\x8b": "compressed by gzip; decompress it, or end its name in .gz",
    b"BZh91AY": "compressed by bzip2; decompress it, or end its name in .bz2",
    b"\x28\xb5\x2f\xfd": "compressed by zstd; decompress it, or end its name in .zst",
    b"\xfd7zXZ": "compressed by xz; decompress it",
}


def is_pipe(path: str) -> bool:
    if path == STDIN:
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def kind_of(path: str, options: ReadOptions) -> str:
    if os.path.isdir(path):
        return "parquet"
    name = os.path.splitext(path)[0] if _codec_of(path) else path
    return options.format or _KINDS.get(os.path.splitext(name)[1].lower(), "csv")


def is_plain_text(path: str, options: ReadOptions) -> bool:
    """Whether reading can begin after any line feed."""
    kind = kind_of(path, options)
    is_text = kind in ("csv", "jsonl") and not _codec_of(path)
    if is_text and kind == "jsonl" and os.path.isfile(path):
        with open(path, "rb") as file:
            is_text = not _begins_array(file.read(_START_BYTES), options)
    return is_text and b"\n".decode(options.encoding, "ignore") == "\n"


def _begins_array(start: bytes, options: ReadOptions) -> bool:
    return bool(_JSON_ARRAY.match(start.decode(options.encoding, "ignore")))


def _codec_of(path: str) -> str | None:
    return _CODECS.get(os.path.splitext(path)[1].lower())


def read_cells(
    path: str,
    wanted: list[str],
    options: ReadOptions,
    *,
    live: bool,
    progress: Callable[[int], None],
) -> Iterator[Cells]:
    """Batches of the wanted columns. `progress` is told how many more bytes have been read."""
    if os.path.isdir(path):
        yield from read_parquet_folder(path, wanted)
        return
    from_pipe = is_pipe(path)
    with _open(path) as file, _decompressed(file, _codec_of(path)) as stream:
        bytes_reported = 0
        kind = kind_of(path, options)
        for cells in _by_format(kind, stream, wanted, options, live and from_pipe):
            yield cells
            if not from_pipe:
                progress(file.tell() - bytes_reported)
                bytes_reported = file.tell()


def _open(path: str) -> contextlib.AbstractContextManager[io.BufferedReader]:
    if path == STDIN:  # It is not ours to close.
        return contextlib.nullcontext(cast(io.BufferedReader, sys.stdin.buffer))
    return open(path, "rb")


@contextlib.contextmanager
def _decompressed(file: io.BufferedReader, codec: str | None) -> Iterator[io.BufferedReader]:
    if codec is None:
        yield file
        return
    try:
        with io.BufferedReader(pa.input_stream(file, compression=codec)) as stream:
            yield stream
    except OSError as error:
        raise FileError(f"it is truncated or is not a {codec} file: {error}") from error


@contextlib.contextmanager
def damage_as_file_error(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FileError(f"it is not {encoding} text ({error}); {ENCODING_ADVICE}") from error
    except pa.ArrowException as error:
        raise FileError(str(error)) from error


def _by_format(
    kind: str, stream: io.BufferedReader, wanted: list[str], options: ReadOptions, live: bool
) -> Iterator[Cells]:
    if kind in ("parquet", "xlsx"):  # Both keep their index at the end.
        whole = stream if stream.seekable() else io.BytesIO(stream.read())
        if kind == "parquet":
            return read_parquet(whole, wanted)
        return read_xlsx(whole, wanted, options)
    blocks = blocks_of(stream, live=live)
    first = next(blocks, b"")
    blocks = itertools.chain([first], blocks)
    start = first[:_START_BYTES]
    for signature, what in _NOT_TEXT.items():
        if start.startswith(signature):
            raise FileError(f"it is {what}")
    if kind == "jsonl" and _begins_array(start, options):
        return read_json_array(b"".join(blocks), wanted, options)
    chunks = line_chunks(blocks, options.encoding)
    if kind == "jsonl":
        return read_json_lines(chunks, wanted, options)
    return read_delimited(chunks, wanted, options, live=live)
