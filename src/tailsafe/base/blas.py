"""Hold BLAS to one thread while a fit runs, as our own pool already fills the cores."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable

from threadpoolctl import ThreadpoolController

from tailsafe.base import threads


class _SerialBlas(contextlib.ContextDecorator):
    """The limit holds from the first caller's arrival until the last one leaves."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limit = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                _on_keeper_thread(self._set_limit)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                _on_keeper_thread(self._limit.close)

    def _set_limit(self) -> None:
        self._limit.enter_context(_blas_libraries().limit(limits=1))


def _on_keeper_thread(task: Callable[[], None]) -> None:
    """threadpoolctl lets only the thread that set a limit lift it, and callers come and go."""
    threads.submit(task, "tailsafe-blas", threads=1).result()


@functools.cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()
