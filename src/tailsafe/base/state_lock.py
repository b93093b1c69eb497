"""Keep two processes from sharing one state file."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from tailsafe.base.atomic import PathLike, remove_drafts
from tailsafe.base.errors import StateError


@contextlib.contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Hold `path` for this process. The system lets go when it ends, even by a kill."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise StateError(f"{path} cannot be saved, because its folder does not exist")
    try:
        held = FileLock(f"{target}.lock").acquire(blocking=False)
    except Timeout as error:
        raise StateError(f"{path} is in use by another process") from error
    with held:
        remove_drafts(target)
        yield
