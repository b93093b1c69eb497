"""Saved state: one versioned JSON document, checksummed and written atomically."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from tailsafe.base.atomic import PathLike, write_atomically
from tailsafe.base.errors import StateError
from tailsafe.base.migrations import UPGRADES

Document: TypeAlias = dict[str, Any]
Restored = TypeVar("Restored")

VERSION = 2
MOST_BYTES = 2**30
_HEAD_BYTES = 1000  # Room for everything but the content.


def save(path: PathLike, kind: str, content: Document) -> None:
    """Write a document of this kind. A crash or a full disk leaves the old file whole."""
    body = _canonical(content)
    if len(body) > MOST_BYTES - _HEAD_BYTES:
        raise StateError(f"the state takes {len(body):,} bytes, and the limit is {MOST_BYTES:,}")
    head = {"format": "tailsafe", "version": VERSION, "kind": kind, "sha256": _digest(body)}
    # The body is spliced in, so that a large state is not encoded a second time.
    opening = json.dumps(head).removesuffix("}")
    text = f'{opening}, "content": {body}}}\n'
    write_atomically(path, lambda draft: draft.write_text(text, encoding="ascii"))


def load(path: PathLike, kind: str, restore: Callable[[Document], Restored]) -> Restored:
    """Read a document of this kind and hand its content to `restore`. No code is ever run."""
    document = _read(path)
    if document.get("kind") != kind:
        raise StateError(f"{path} holds the state of {document.get('kind')!r}, not of {kind!r}")
    try:
        content = document["content"]
        if _digest(_canonical(content)) != document["sha256"]:
            raise ValueError("its checksum does not match")
        for version in range(document["version"], VERSION):
            UPGRADES[version](content)
        return restore(content)
    except StateError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise StateError(f"{path} is damaged: {error}") from error


def _read(path: PathLike) -> Document:
    """The whole document, if it is one of ours in a version that we know."""
    if os.path.getsize(path) > MOST_BYTES:
        raise StateError(f"{path} is larger than any tailsafe state file ({MOST_BYTES:,} bytes)")
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise StateError(f"{path} is damaged or is not a tailsafe state file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != "tailsafe":
        raise StateError(f"{path} is not a tailsafe state file")
    if document.get("version") not in range(1, VERSION + 1):
        raise StateError(
            f"{path} has format version {document.get('version')!r}, and this tailsafe reads "
            f"versions up to {VERSION}; upgrade tailsafe"
        )
    return document


def _canonical(content: Document) -> str:
    return json.dumps(content, allow_nan=False, sort_keys=True, separators=(",", ":"))


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()
