"""End the process on Ctrl-C or SIGTERM, but never in the middle of a step that must be whole."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interruptions:
    """Handles the signals while it is entered."""

    def __init__(self) -> None:
        self._is_holding = False
        self._received: int | None = None

    def __enter__(self) -> Self:
        self._previous = {number: signal.signal(number, self._handle) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """A signal that arrives in here takes effect at the end."""
        self._is_holding = True
        try:
            yield
        finally:
            self._is_holding = False
        if self._received is not None:
            _exit_by(self._received)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self._received = number
        if not self._is_holding:
            _exit_by(number)


def _exit_by(signal_number: int) -> NoReturn:
    sys.exit(128 + signal_number)  # The status that a shell would report.
