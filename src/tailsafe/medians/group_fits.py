"""Run a fit on each group of rows, and account for the groups on which it fails."""

import pickle
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed, wrap_non_picklable_objects

from tailsafe.base.notes import Note
from tailsafe.base.types import Ints
from tailsafe.data.rows import take_rows


def fit_groups(
    fit: Callable[..., Any], parts: tuple[Any, ...], groups: list[Ints], n_jobs: int | None
) -> list[Any]:
    """Each group's fit, or the exception that it raised."""
    tasks = (delayed(_attempt)(fit, [take_rows(part, rows) for part in parts]) for rows in groups)
    outcomes = Parallel(n_jobs=n_jobs)(tasks)
    return [outcome.error if isinstance(outcome, _Failure) else outcome for outcome in outcomes]


def report_failures(failures: dict[int, Exception], n_groups: int) -> tuple[Note, ...]:
    """Warn of a minority of failed groups and return the note, or raise for half or more."""
    if not failures:
        return ()
    group, error = next(iter(failures.items()))
    message = f"{len(failures)} of {n_groups} fits failed; group {group} with {error!r}"
    if 2 * len(failures) >= n_groups:
        raise RuntimeError(message) from error
    warnings.warn(message, stacklevel=3)
    return (Note("failed-fits", f"{message}."),)


def _attempt(fit: Callable[..., Any], group: list[Any]) -> Any:
    try:
        return fit(*group)
    except MemoryError:
        raise
    except Exception as error:
        return _Failure(error)


@dataclass(frozen=True)
class _Failure:
    """A fit's exception, in a form that can always be sent back from a worker process.

    A result that cannot be pickled or unpickled would end the whole run. So the exception travels
    as bytes, with a `RuntimeError` that quotes it and takes its place if either step fails.
    """

    error: Exception

    def __reduce__(self) -> tuple[Callable[..., "_Failure"], tuple[object, ...]]:
        stand_in = RuntimeError(f"{type(self.error).__name__}: {self.error}")
        try:
            # The wrapper lets a class defined in a notebook or a function be pickled too.
            pickled = pickle.dumps(wrap_non_picklable_objects(self.error, keep_wrapper=False))
        except Exception:
            pickled = pickle.dumps(stand_in)
        return _unpickle_failure, (pickled, stand_in)


def _unpickle_failure(pickled: bytes, stand_in: Exception) -> _Failure:
    try:
        return _Failure(pickle.loads(pickled))
    except Exception:
        return _Failure(stand_in)
