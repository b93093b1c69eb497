"""Run each kernel's one source in two tiers: as Python at first, and compiled once that pays.

Compiling a kernel takes seconds, and even loading Numba takes longer than a small job. So a kernel
runs as Python until the time that it has taken, with what the next call would take, exceeds the
price of switching. So the time lost to a wrong choice stays within that price.

`@kernel` marks a function that Python calls. `@compiled` and `@vectorised` mark those that only
kernels call. To behave alike in both tiers, they use NumPy's functions on numbers (`np.sqrt`,
`np.log`), which return NaN or infinity where those of `math` would raise.
"""

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np

from tailsafe.base import checks
from tailsafe.base.types import Array

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Function = TypeVar("Function", bound=Callable[..., Any])
Mode: TypeAlias = Literal["auto", "always", "never"]

# The prices of switching, in seconds.
_COMPILE_ONE = 1.0  # It takes about three times this, but later processes share the gain.
_LOAD_NUMBA = 0.6
_LOAD_ONE = 0.02
_BRIEF = 0.25  # In a long job, a kernel that takes less in all is not worth compiling.
_LOOP_CALLS = 500  # A kernel that is called this often is in a loop, which will go on.
_LARGE_ARRAY = 2**20  # An array is cut into blocks of at least this size only if it is larger.

# Sums may be reordered. Full `fastmath` would also remove the checks for NaN.
_REORDERED = {"reassoc", "contract"}


def _mode_from_environment() -> Mode:
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return "never"
    mode: Any = os.environ.get("TAILSAFE_COMPILE") or "auto"
    checks.one_of("TAILSAFE_COMPILE", mode, ("auto", "always", "never"))
    return mode  # type: ignore[no-any-return]


class _Process:
    """What all the kernels of a process share."""

    def __init__(self) -> None:
        self.mode = _mode_from_environment()
        self.seconds_uncompiled = 0.0
        self.has_loaded_numba = False
        self.is_long_job = False
        self.before_compiling: Callable[[], None] = lambda: None
        # Each function that kernels call, with its `fastmath` option, until Numba is told of it.
        self.unregistered: list[tuple[Callable[..., Any], bool | set[str]]] = []
        self.renew_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.renew_lock)

    def renew_lock(self) -> None:
        self.lock = threading.RLock()


process = _Process()


def compiled(function: Function) -> Function:
    """Let kernels call this function. It is compiled with strict floating point."""
    process.unregistered.append((function, False))
    return function


def vectorised(function: Function) -> Function:
    """As `compiled`, letting sums be reordered so that the processor can add several at once."""
    process.unregistered.append((function, _REORDERED))
    return function


class Kernel(Generic[Arguments, Returned]):
    """A function that Python calls, and that chooses its tier at each call."""

    def __init__(
        self, function: Callable[Arguments, Returned], microseconds: Callable[..., float]
    ) -> None:
        functools.update_wrapper(self, function)
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._function: Callable[..., Returned] = function
        self._microseconds = microseconds
        self._compiled: Callable[..., Returned] | None = None
        self._calls = 0
        self._seconds = 0.0

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if self._compiled is None or process.mode == "never":
            if not self._should_switch(arguments):
                return self._run_uncompiled(arguments)
            self._compiled = self._load()
        return self._compiled(*arguments, **keywords)

    def __reduce__(self) -> str:
        """Pickled by name, as a function is, so that a worker uses its own."""
        return self._function.__qualname__

    def _should_switch(self, arguments: tuple[Any, ...]) -> bool:
        if process.mode != "auto":
            return process.mode == "always"
        if _largest_array(arguments) >= _LARGE_ARRAY:
            expect_long_job()
            return True
        next_call = self._microseconds(*arguments) / 1e6
        own_seconds = self._seconds + next_call
        if own_seconds >= _COMPILE_ONE or self._calls >= _LOOP_CALLS:
            return True
        if process.is_long_job:
            return own_seconds >= _BRIEF or self._is_cached()
        if process.has_loaded_numba:
            is_worth_loading = own_seconds >= _LOAD_ONE
        else:
            is_worth_loading = process.seconds_uncompiled + next_call >= _LOAD_NUMBA
        return is_worth_loading and self._is_cached()

    def _is_cached(self) -> bool:
        from tailsafe.kernels import cache

        return cache.holds(self.name)

    def _run_uncompiled(self, arguments: tuple[Any, ...]) -> Returned:
        # This thread's own time, which leaves out its waits for the other threads.
        began = time.thread_time()
        with np.errstate(all="ignore"):
            returned = self._function(*_as_numpy(arguments))
        seconds = time.thread_time() - began
        self._calls += 1
        self._seconds += seconds
        process.seconds_uncompiled += seconds
        return _as_python(returned)  # type: ignore[no-any-return]

    def _load(self) -> Callable[..., Returned]:
        with process.lock:
            if self._compiled is not None:  # Another thread got here first.
                return self._compiled
            from tailsafe.kernels import compiler

            while process.unregistered:
                compiler.register(*process.unregistered.pop())
            process.has_loaded_numba = True
            return compiler.dispatcher(
                self._function, self.name, lambda: process.before_compiling()
            )


def kernel(
    microseconds: Callable[..., float],
) -> Callable[[Callable[Arguments, Returned]], Kernel[Arguments, Returned]]:
    """Let Python call this function, with positional arguments.

    `microseconds` takes the same arguments, and says roughly how long the call takes uncompiled.
    """
    return lambda function: Kernel(function, microseconds)


def expect_long_job() -> None:
    """Stop waiting to see whether compiling will pay."""
    process.is_long_job = True


def compile_everything() -> None:
    """Compile each kernel at its next call, unless the user has forbidden it."""
    if process.mode == "auto":
        process.mode = "always"


def read_only(values: Array) -> Array:
    """Numba compiles once for writable arrays and again for others, so kernels get one kind."""
    view = values.view()
    view.flags.writeable = False
    return view


def _largest_array(arguments: tuple[Any, ...]) -> int:
    sizes = [argument.size for argument in arguments if isinstance(argument, np.ndarray)]
    return max(sizes, default=0)


def _as_numpy(argument: Any) -> Any:
    """The argument with NumPy's float64, whose arithmetic is that of compiled code."""
    if isinstance(argument, float):
        return np.float64(argument)
    if isinstance(argument, np.ndarray) and argument.dtype == np.float32:
        return argument.astype(np.float64)
    if isinstance(argument, tuple):
        return _map_tuple(_as_numpy, argument)
    return argument


def _as_python(returned: Any) -> Any:
    """What was returned, with Python's own numbers, as compiled code gives them."""
    if isinstance(returned, np.generic):
        return returned.item()
    if isinstance(returned, tuple):
        return _map_tuple(_as_python, returned)
    return returned


def _map_tuple(convert: Callable[[Any], Any], items: tuple[Any, ...]) -> Any:
    make = getattr(items, "_make", tuple)  # A named tuple keeps its names.
    return make(map(convert, items))
