"""Keep compiled kernels between processes, as one zip archive for each.

Numba's own files have no checksum, need a folder that it can write, and can be swapped when two
processes write at once. So Numba works in a private folder, which is filled from the archive and
packed into it. An archive has checksums and is replaced in one step, so it needs no lock, and one
that is damaged or cannot be written costs only the time to compile.
"""

import contextlib
import functools
import hashlib
import os
import sys
import zipfile
from pathlib import Path

from tailsafe.base.atomic import write_atomically

_KERNELS = Path(__file__).parent


def holds(kernel_name: str) -> bool:
    """Whether this kernel has been compiled before, for some types of argument."""
    return any(os.path.isfile(archive) for archive in _archives(kernel_name))


def unpack(kernel_name: str, workspace: Path) -> None:
    """Fill the workspace from the newest archive that is whole, if there is one."""
    archives = [archive for archive in _archives(kernel_name) if os.path.isfile(archive)]
    for archive in sorted(archives, key=os.path.getmtime, reverse=True):
        # Damage shows as many kinds of error, and the cure for them all is to compile again.
        with contextlib.suppress(Exception), zipfile.ZipFile(archive) as packed:
            if packed.testzip() is None:
                packed.extractall(workspace)
                return


def pack(kernel_name: str, workspace: Path) -> None:
    """Store the workspace in the first place that can be written, if there is one."""

    def write(draft: Path) -> None:
        with zipfile.ZipFile(draft, "w") as packed:
            for file in workspace.rglob("*"):
                packed.write(file, file.relative_to(workspace))

    folder = writable_folder()
    if folder is not None:
        with contextlib.suppress(OSError):
            write_atomically(folder / f"{kernel_name}.zip", write)


def writable_folder() -> Path | None:
    """Where new archives go."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _folders() -> list[Path]:
    """Where archives may be, in order of preference."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen, _folder_name())]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(parent, _folder_name()) for parent in (_KERNELS / "__pycache__", user_cache)]


def _archives(kernel_name: str) -> list[Path]:
    return [folder / f"{kernel_name}.zip" for folder in _folders()]


@functools.cache
def _folder_name() -> str:
    """Named after all the kernels' source, as Numba would miss a change in one that is called."""
    source = b"".join(path.read_bytes() for path in sorted(_KERNELS.glob("*.py")))
    digest = hashlib.sha256(source).hexdigest()[:16]
    return f"tailsafe-{digest}-{sys.implementation.cache_tag}"
