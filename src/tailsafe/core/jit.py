"""The one decorator that compiles a kernel, and the cache behind it."""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """Compile with strict floating point."""
    return _compile(function, fastmath=False)


def vectorised(function: Kernel) -> Kernel:
    """Compile, letting sums be reordered. Full `fastmath` would also remove NaN checks."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined(function: Kernel) -> Kernel:
    """Compile into each caller. Only so can a kernel take another as an argument, and be cached."""
    return cast(Kernel, numba.njit(inline="always", error_model="numpy")(function))


def on_first_compile(callback: Callable[[], None]) -> Any:
    """A context that calls `callback` once, when a kernel turns out not to be in the cache."""
    notify = functools.cache(callback)
    handlers = {"on_start": lambda *_: notify(), "on_end": lambda *_: None}
    return event.install_listener("numba:compile", type("Notice", (event.Listener,), handlers)())


def _compile(function: Kernel, fastmath: bool | set[str]) -> Kernel:
    folder = _cache_folder()
    jit = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, cache=folder is not None)
    if folder is None or numba.config.DISABLE_JIT:
        return cast(Kernel, jit(function))
    # Numba reads this setting when a function is decorated, so other packages keep their own.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        kernel = jit(function)
    finally:
        numba.config.CACHE_DIR = previous
    kernel.compile = _one_process_at_a_time(folder)(kernel.compile)
    return cast(Kernel, kernel)


@contextlib.contextmanager
def _one_process_at_a_time(folder: Path) -> Iterator[None]:
    """Numba numbers its cache files without a lock, so two first runs could swap them."""
    with _lock(folder, os.getpid()):
        yield


@functools.cache
def _lock(folder: Path, process: int) -> FileLock:
    """Keyed by process, because a forked child must not inherit its parent's lock."""
    return FileLock(folder / "lock")


@functools.cache
def _cache_folder() -> Path | None:
    """A writable folder named after every kernel's source, or None if there is none.

    Numba watches only a kernel's own file, and would miss a change in a kernel that it calls.
    """
    here = Path(__file__).parent
    sources = b"".join(path.read_bytes() for path in sorted(here.glob("*.py")))
    name = f"tailsafe-{hashlib.sha256(sources).hexdigest()[:16]}"
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in filter(None, (numba.config.CACHE_DIR, here / "__pycache__", user_cache)):
        folder = Path(parent, name)
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None
