"""Cut a stream into pieces of whole lines, in UTF-8 that is checked only where it is used."""

import codecs
import io
from collections.abc import Iterator

from tailsafe.files.cells import LONGEST_LINE
from tailsafe.files.errors import FileError

CHUNK_BYTES = 2**21


def blocks_of(stream: io.BufferedIOBase, *, live: bool) -> Iterator[bytes]:
    """A live stream's bytes are passed on as they arrive."""
    read = stream.read1 if live else stream.read
    return iter(lambda: read(CHUNK_BYTES), b"")


def line_chunks(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Every line ends in a line feed."""
    if not is_utf8(encoding):
        blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
    for number, chunk in enumerate(_whole_lines(blocks)):
        yield with_line_feeds(chunk.removeprefix(codecs.BOM_UTF8) if number == 0 else chunk)


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for block in blocks:
        # A return that ends the block may be half of a line's end.
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        n_more_bytes = block.find(b"\n") + 1 or len(block) - end  # Of the unfinished line.
        if len(unfinished) + n_more_bytes > LONGEST_LINE:
            raise FileError(f"a line is longer than the limit of {LONGEST_LINE:,} bytes")
        if end:
            yield b"".join([unfinished, memoryview(block)[:end]])
            unfinished = b""
        unfinished += block[end:]
    if unfinished:
        yield unfinished + b"\n"


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def as_text(data: bytes) -> str:
    """Bytes that are not UTF-8 survive in it, to be refused only if their cell is used."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
