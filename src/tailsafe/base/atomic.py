"""Replace a file in one step, so that a crash or a full disk leaves the old one whole."""

import contextlib
import glob
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

_TAG_BYTES = 4  # Of the random part of a draft's name.


def write_atomically(path: PathLike, write: Callable[[Path], object]) -> None:
    """Have `write` fill a draft beside `path`, and move the draft there once it is on disk."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(_draft_name(target.name, os.urandom(_TAG_BYTES).hex()))
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        write(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        reason = error.strerror or str(error)
        raise OSError(error.errno, reason, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """A rename outlasts a power cut only once its folder is on disk. Some systems refuse."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_drafts(target: Path) -> None:
    """Delete the drafts of processes that were killed while they wrote `target`."""
    any_tag = "[0-9a-f]" * (2 * _TAG_BYTES)
    for draft in target.parent.glob(_draft_name(glob.escape(target.name), any_tag)):
        draft.unlink()


def _draft_name(name: str, tag: str) -> str:
    return f".{name}.{tag}.tmp"
