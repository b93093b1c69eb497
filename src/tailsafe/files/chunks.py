"""Cut a stream of bytes into pieces of text that hold whole lines."""

import codecs
import io
from collections.abc import Iterator

from tailsafe.files.cells import LONGEST_LINE, FileError

_CHUNK_BYTES = 2**21


def text_chunks(stream: io.BufferedIOBase, encoding: str, *, live: bool) -> Iterator[str]:
    """Every piece ends in a line feed. A live stream's lines are passed on as they arrive."""
    name = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(name)(), translate=True)
    partial = ""
    while data := stream.read1(_CHUNK_BYTES) if live else stream.read(_CHUNK_BYTES):
        text = decoder.decode(data)
        if len(partial) + (text.find("\n") + 1 or len(text)) > LONGEST_LINE:
            raise FileError(f"a line is longer than the limit of {LONGEST_LINE:,} characters")
        if end := text.rfind("\n") + 1:
            yield partial + text[:end]
            partial = ""
        partial += text[end:]
    if partial := partial + decoder.decode(b"", final=True):
        yield partial.removesuffix("\n") + "\n"
