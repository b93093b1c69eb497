"""The only file that imports Numba.

Beyond Numba's documented interface it relies on four things, which the tests check: a
dispatcher calls its own `compile` for each new signature, under one global lock; `enable_caching`
can be called again; and that call reads `config.CACHE_DIR`.
"""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload, register_jitable

from tailsafe.kernels import cache, elementwise


def register(function: Callable[..., Any], fastmath: bool | set[str]) -> None:
    """Let compiled code call a plain function.

    Inlining lets Numba drop the reference counts of its arrays, which are half a small call's time.
    """
    register_jitable(error_model="numpy", fastmath=fastmath, forceinline=True)(function)


def dispatcher(
    function: Callable[..., Any], name: str, before_compiling: Callable[[], None]
) -> Callable[..., Any]:
    """The compiled form of a kernel, which goes through our cache for each new signature."""
    kernel = numba.njit(nogil=True, error_model="numpy", fastmath=False)(function)
    load_or_compile = kernel.compile

    def through_cache(signature: object) -> object:
        with global_compiler_lock, contextlib.ExitStack() as cleanup:
            cleanup.enter_context(event.install_listener("numba:compile", notice))
            try:
                workspace = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            except OSError:  # With nowhere at all to write, there is no cache.
                return load_or_compile(signature)
            cache.unpack(name, workspace)
            _cache_in(kernel, workspace)
            misses_before = kernel.stats.cache_misses.total()
            try:
                entry_point = load_or_compile(signature)
            except OSError:  # The workspace's disk is full, but the kernel is now compiled.
                return load_or_compile(signature)
            if kernel.stats.cache_misses.total() > misses_before:
                cache.pack(name, workspace)
            return entry_point

    notice = _Notice(before_compiling)
    kernel.compile = through_cache
    return kernel  # type: ignore[no-any-return]


def _cache_in(kernel: Any, folder: Path) -> None:
    """Point one kernel at a folder, and leave other packages' kernels as they were."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        kernel.enable_caching()
    finally:
        numba.config.CACHE_DIR = previous


class _Notice(event.Listener):  # type: ignore[misc]
    """Calls back when Numba starts to compile, which it does only if the cache has missed."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, _: object) -> None:
        self._callback()

    def on_end(self, _: object) -> None:
        pass


def _compile_in_place_of(function: Callable[..., Any], replacement: Callable[..., Any]) -> None:
    overload(function, strict=False, inline="always")(lambda *_: replacement)


for _function, _replacement in elementwise.FOR_ONE_ELEMENT.items():
    _compile_in_place_of(_function, _replacement)
