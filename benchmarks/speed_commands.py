"""Timings of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from tables import show
from timing import duration

TAILSAFE = [sys.executable, "-m", "tailsafe"]
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys\n"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(command, repeats=3, **options):
    """The best time in seconds, and the peak resident memory in MB."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        peak = subprocess.check_output(
            [sys.executable, "-S", "-c", MEASURE, *map(str, command)], **options
        )
        times.append(time.perf_counter() - began)
    return min(times), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def write_orders(path, megabytes):
    rng, rows = np.random.default_rng(7), int(min(megabytes, 10) * 33_000)
    table = pa.table(
        {
            "id": rng.integers(0, 10**7, rows),
            "arm": rng.choice(["control", "treated"], rows),
            "age": rng.integers(18, 90, rows),
            "score": rng.random(rows).round(3),
            "spend": rng.lognormal(2, 2, rows).round(2),
        }
    )
    with pyarrow.csv.CSVWriter(
        path, table.schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
    ) as writer:
        for _ in range(max(megabytes // 10, 1) if megabytes >= 1 else 1):
            writer.write(table)


def _rows(folder):
    cases = [
        (0.1, "mean spend", "d.spend.mean()"),
        (100, "mean spend", "d.spend.mean()"),
        (1000, "mean spend", "d.spend.mean()"),
        (100, "mean spend --by age", "d.groupby('age').spend.agg(['mean', 'sem'])"),
        (100, "watch spend --every 1000", "d.spend.expanding().std()"),
        (
            100,
            "compare spend --arm arm --control control",
            "from scipy import stats; stats.ttest_ind(*(g for _, g in d.groupby('arm').spend))",
        ),
        (100, "check spend", "d.spend.describe()"),
        (
            100,
            "fit spend --features age,score,arm",
            "from sklearn import linear_model as m; "
            "m.LinearRegression().fit(pd.get_dummies(d[['age', 'score', 'arm']]), d.spend)",
        ),
    ]
    for megabytes, arguments, script in cases:
        if not (path := folder / f"{megabytes}.csv").exists():
            write_orders(path, megabytes)
        command, *rest = arguments.split()
        ours, memory = run([*TAILSAFE, command, path, *rest])
        theirs, their_memory = run(
            [
                sys.executable,
                "-c",
                f"import sys, pandas as pd; d = pd.read_csv(sys.argv[1]); {script}",
                path,
            ]
        )
        size = f"{path.stat().st_size / 1e6:.3g}"
        yield (
            f"`{arguments}`",
            size,
            duration(ours),
            f"{ours / theirs:.2g}",
            f"{memory:.0f}",
            f"{their_memory:.0f}",
        )


def commands():
    with tempfile.TemporaryDirectory() as folder:
        header = [
            "Command",
            "CSV, MB",
            "Time",
            "Time over a pandas script's",
            "Peak MB",
            "The script's peak MB",
        ]
        show("Commands", header, _rows(Path(folder)))


def _first_calls():
    calls = {
        "`mean`": "ts.mean(x[:, 0])",
        "`compare`": "ts.compare(x[:, 0], x[:, 1])",
        "`geometric_median`": "ts.geometric_median(x)",
        "`LinearRegression`": "ts.learn.LinearRegression().fit(x, x[:, 0] ** 2)",
    }
    for name, call in calls.items():
        command = [
            sys.executable,
            "-c",
            "import numpy as np, tailsafe as ts; "
            f"x = 1 + np.random.default_rng(0).random((900, 3)); {call}",
        ]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            yield name, *(duration(run(command, repeats, env=environment)[0]) for repeats in (1, 3))


def first_calls():
    show(
        "First calls",
        ["A process that makes one call", "The first ever, which compiles", "Later"],
        _first_calls(),
    )
