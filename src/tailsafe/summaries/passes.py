"""Run jobs that need several passes over a frame, so that all of them share each pass.

A job is a generator. It yields the requests that it needs answered, is sent the answers in the same
order, and in the end returns its result.
"""

from collections.abc import Generator
from typing import Protocol, TypeAlias, TypeVar

from tailsafe.base.errors import InputError
from tailsafe.summaries.requests import Request
from tailsafe.summaries.segments import Segments

Outcome = TypeVar("Outcome")

Job: TypeAlias = Generator[list[Request], list[Segments], Outcome]
Failure: TypeAlias = InputError | TypeError  # What is wrong with one metric's columns.


class Backend(Protocol):
    """Wherever a frame's rows are."""

    def answer(self, requests: list[Request]) -> list[Segments | Failure]:
        """Answer all the requests in one pass."""


def run(job: Job[Outcome], backend: Backend) -> Outcome:
    [outcome] = run_together([job], backend)
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


def run_together(jobs: list[Job[Outcome]], backend: Backend) -> list[Outcome | Failure]:
    """Each job's result, or what stopped it. One that fails does not stop the others."""
    outcomes: dict[int, Outcome | Failure] = {}
    waiting: dict[int, list[Request]] = {}

    def resume(number: int, answers: list[Segments] | None) -> None:
        try:
            waiting[number] = next(jobs[number]) if answers is None else jobs[number].send(answers)
        except StopIteration as stopped:
            outcomes[number] = stopped.value
        except InputError as error:
            outcomes[number] = error

    for number in range(len(jobs)):
        resume(number, None)
    while waiting:
        asked = dict(waiting)
        waiting.clear()
        replies = iter(backend.answer([request for own in asked.values() for request in own]))
        for number, requests in asked.items():
            own_replies = [next(replies) for _ in requests]
            failures = [reply for reply in own_replies if isinstance(reply, Failure)]
            if failures:
                outcomes[number] = failures[0]
            else:
                resume(number, [reply for reply in own_replies if isinstance(reply, Segments)])
    return [outcomes[number] for number in range(len(jobs))]
