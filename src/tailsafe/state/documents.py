"""Saved state: one versioned JSON document, checksummed and written atomically."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

Document: TypeAlias = dict[str, Any]
PathLike: TypeAlias = str | os.PathLike[str]
Restored = TypeVar("Restored")

VERSION = 1
MOST_BYTES = 2**30


class StateError(ValueError):
    """A state file is damaged, foreign, too new, in use, or saved with other settings."""


def save(path: PathLike, kind: str, content: Document) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one whole."""
    body = _canonical(content)
    if len(body) > MOST_BYTES - 1000:
        raise StateError(f"the state takes {len(body):,} bytes, and the limit is {MOST_BYTES:,}")
    head = {"format": "tailsafe", "version": VERSION, "kind": kind, "sha256": _digest(body)}
    text = f'{json.dumps(head)[:-1]}, "content": {body}}}\n'
    write_atomically(path, lambda draft: draft.write_text(text, encoding="ascii"))


def write_atomically(path: PathLike, write: Callable[[Path], object]) -> None:
    """Have `write` fill a draft beside `path`, and move the draft there once it is on disk."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        write(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def load(path: PathLike, kind: str, restore: Callable[[Document], Restored]) -> Restored:
    """Read a document of this kind and hand its content to `restore`. No code is ever run."""
    if os.path.getsize(path) > MOST_BYTES:
        raise StateError(f"{path} is larger than any tailsafe state file ({MOST_BYTES:,} bytes)")
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise StateError(f"{path} is damaged or is not a tailsafe state file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != "tailsafe":
        raise StateError(f"{path} is not a tailsafe state file")
    if document.get("version") != VERSION:
        raise StateError(
            f"{path} has format version {document.get('version')!r}, and this tailsafe reads "
            f"version {VERSION}; upgrade tailsafe"
        )
    if document.get("kind") != kind:
        raise StateError(f"{path} holds the state of {document.get('kind')!r}, not of {kind!r}")
    try:
        if _digest(_canonical(document["content"])) != document["sha256"]:
            raise ValueError("its checksum does not match")
        return restore(document["content"])
    except StateError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise StateError(f"{path} is damaged: {error}") from error


def _canonical(content: Document) -> str:
    return json.dumps(content, allow_nan=False, sort_keys=True, separators=(",", ":"))


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()
