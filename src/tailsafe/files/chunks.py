"""Cut a stream of bytes into pieces of text that hold whole lines."""

import codecs
import io
from collections.abc import Iterator

from tailsafe.files.cells import LONGEST_LINE
from tailsafe.files.errors import FileError

CHUNK_BYTES = 2**21


def text_chunks(stream: io.BufferedIOBase, encoding: str, *, live: bool) -> Iterator[str]:
    """Every piece ends in a line feed. A live stream's lines are passed on as they arrive."""
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"  # It drops a byte order mark.
    byte_decoder = codecs.getincrementaldecoder(encoding)()
    decoder = io.IncrementalNewlineDecoder(byte_decoder, translate=True)
    read = stream.read1 if live else stream.read
    unfinished_line = ""
    while data := read(CHUNK_BYTES):
        text = decoder.decode(data)
        first_line_end = text.index("\n") + 1 if "\n" in text else len(text)
        if len(unfinished_line) + first_line_end > LONGEST_LINE:
            raise FileError(f"a line is longer than the limit of {LONGEST_LINE:,} characters")
        last_line_end = text.rfind("\n") + 1
        if last_line_end > 0:
            yield unfinished_line + text[:last_line_end]
            unfinished_line = ""
        unfinished_line += text[last_line_end:]
    unfinished_line += decoder.decode(b"", final=True)
    if unfinished_line:
        yield unfinished_line.removesuffix("\n") + "\n"
