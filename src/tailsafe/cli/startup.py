"""Get a command going with as little waiting as can be."""

import contextlib
import functools
import sys
from collections.abc import Iterator

from tailsafe.kernels import jit


class _NoPandas:
    """An import hook under which pandas seems not to be installed."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_arrow_from_loading_pandas() -> None:
    """PyArrow loads pandas to recognise its types, which takes longer than all of a small job.

    It looks only once, so pandas is hidden for that one look. Any later import finds it.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, _NoPandas)
    try:
        pa.array([0]).to_numpy()
    finally:
        sys.meta_path.remove(_NoPandas)


@contextlib.contextmanager
def announcing_compiles() -> Iterator[None]:
    """Tell the user, once, if a job has to wait for the compiler."""

    @functools.cache
    def announce() -> None:
        advice = "`tailsafe compile` does this ahead of time"
        print(f"Compiling for a long job; {advice}...", file=sys.stderr)

    previous = jit.process.before_compiling
    jit.process.before_compiling = announce
    try:
        yield
    finally:
        jit.process.before_compiling = previous
