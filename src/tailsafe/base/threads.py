"""One shared pool of threads, with results always in the order of their inputs."""

import collections
import concurrent.futures
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_LIMITS = ("TAILSAFE_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
_WORKER = "tailsafe-worker"


def thread_count() -> int:
    """The first limit set in the environment, or else the cores that this process may use."""
    for variable in _LIMITS:
        # OpenMP allows a list, with a limit for each level of nesting.
        limit = os.environ.get(variable, "").partition(",")[0]
        if limit.isdigit() and int(limit) > 0:
            return int(limit)
    return _usable_cores()


@functools.cache
def _usable_cores() -> int:
    try:
        from joblib import cpu_count  # Knows about affinity and container quotas, but loads slowly.
    except RuntimeError:  # It cannot load once the main thread has ended, and nor can a pool run.
        return 1
    return int(cpu_count())


def map_in_order(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, on the pool, taking only a few items ahead so that memory stays bounded."""
    rest = iter(items)
    first_two = list(itertools.islice(rest, 2))
    items = itertools.chain(first_two, rest)
    # A worker that waited for other workers could wait for ever.
    is_worker = threading.current_thread().name.startswith(_WORKER)
    if len(first_two) < 2 or is_worker or thread_count() == 1:
        return map(function, items)
    return _pooled(function, items, thread_count())


def _pooled(
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Iterator[Outcome]:
    running: collections.deque[Future[Outcome]] = collections.deque()
    try:
        for item in items:
            running.append(submit(functools.partial(function, item), _WORKER, threads))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def submit(task: Callable[[], Outcome], pool_name: str, threads: int) -> Future[Outcome]:
    """Start a task on the named pool. Pools close when the main thread ends; it then runs here."""
    try:
        return _pool(pool_name, threads, os.getpid()).submit(task)
    except RuntimeError:
        finished: Future[Outcome] = Future()
        finished.set_result(task())
        return finished


@functools.cache
def _pool(name: str, threads: int, process: int) -> Executor:
    """Keyed by process, because threads do not survive a fork."""
    return concurrent.futures.ThreadPoolExecutor(threads, thread_name_prefix=name)
