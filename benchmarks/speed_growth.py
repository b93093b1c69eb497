"""How time and memory grow when an input that has a limit is made ten times larger."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from tables import show
from timing import duration, peak_megabytes, seconds

import tailsafe as ts
from tailsafe.files.reader import Reader

rng = np.random.default_rng(7)


def _outliers(size, _):
    x = rng.lognormal(0, 2, 100 * size)
    return lambda: ts.mean(x, outliers=size)


def _groups(size, _):
    x = rng.lognormal(0, 2, 100 * size)
    return lambda: ts.median_of_means(x, n_groups=size)


def _segments(size, _):
    table = pa.table({"x": rng.lognormal(0, 2, 10 * size), "key": rng.integers(0, size, 10 * size)})
    return lambda: ts.mean_by(table, "x", by="key")


def _candidates(size, _):
    points = rng.normal(size=(size, 3))
    return lambda: ts.select(points)


def _line(size, folder):
    (path := folder / "long.csv").write_text(f"x,note\n1,{'a' * size}\n2,b\n")
    return lambda: list(Reader([str(path)], ["x"]).batches())


def _state(size, folder):
    monitor = ts.SegmentMonitor().update(rng.random(200 * size), np.arange(200 * size) % size)
    return lambda: (monitor.save(folder / "state"), monitor.load(folder / "state"))


CASES = {
    "`outliers`, with 100 values for each": (_outliers, 10_000),
    "`n_groups`, with 100 values for each": (_groups, 10_000),
    "Segments, with 10 rows for each": (_segments, 100_000),
    "Candidates": (_candidates, 3000),
    "Characters in a line": (_line, 10**6),
    "Segments saved and loaded": (_state, 500),
}


def growth():
    def rows(folder):
        for name, (prepare, size) in CASES.items():
            calls = (prepare(n, folder) for n in (size, 10 * size))
            (time, memory), (more_time, more_memory) = (
                (seconds(c), peak_megabytes(c)) for c in calls
            )
            yield (
                name,
                f"{size:,}",
                duration(time),
                f"{more_time / time:.3g}",
                f"{more_memory / memory:.3g}",
            )

    with tempfile.TemporaryDirectory() as folder:
        header = ["Input", "Size", "Time", "Time at ten times, over that", "Memory, likewise"]
        show("Growth", header, rows(Path(folder)))
