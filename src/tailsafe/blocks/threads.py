"""One shared pool of threads, with results always in the order of their inputs."""

import collections
import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIMITS = ("TAILSAFE_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
_NAME = "tailsafe"


def thread_count() -> int:
    """The first limit set in the environment, or else the cores that this process may use."""
    for variable in _LIMITS:
        limit = os.environ.get(variable, "").partition(",")[0]
        if limit.isdigit() and int(limit) > 0:
            return int(limit)
    return _usable_cores()


@functools.cache
def _usable_cores() -> int:
    from joblib import cpu_count  # Knows about affinity and container quotas, but loads slowly.

    return int(cpu_count())


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads, thread_name_prefix=_NAME)


class _SerialBlas(contextlib.ContextDecorator):
    """Holds BLAS to one thread while any caller is inside, as the pool already fills the cores."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._limit = _blas_libraries().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._limit.restore_original_limits()


@functools.cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on the pool, taking only a few items ahead so that memory stays bounded."""
    rest = iter(items)
    first = list(itertools.islice(rest, 2))
    items = itertools.chain(first, rest)
    if len(first) < 2 or thread_count() == 1 or threading.current_thread().name.startswith(_NAME):
        return map(function, items)
    return _pooled(function, items, thread_count())


def _pooled(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    pool = _pool(threads, os.getpid())
    running: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
