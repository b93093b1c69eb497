"""Timings of whole processes."""

import compileall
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

import tailsafe

TAILSAFE = [sys.executable, "-m", "tailsafe"]
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys\n"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(command, repeats=5, **options):
    """The best time in seconds, and the peak resident memory in MB."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        peak = subprocess.check_output(
            [sys.executable, "-S", "-c", MEASURE, *map(str, command)], **options
        )
        times.append(time.perf_counter() - began)
    return min(times), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def prepare():
    """Fill the compile cache, and give tailsafe the bytecode that an installed pandas has."""
    compileall.compile_dir(Path(tailsafe.__file__).parent, quiet=1)
    subprocess.run([*TAILSAFE, "compile"], check=True, capture_output=True)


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


def readers():
    """One mean of a large CSV, by each tool as a whole process."""
    scripts = {
        "pandas": "import pandas as pd; pd.read_csv(path).spend.mean()",
        "DuckDB": "import duckdb; duckdb.read_csv(path).avg('spend').fetchall()",
        "Polars": "import polars as pl; pl.scan_csv(path).select(pl.mean('spend')).collect()",
    }
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.csv")
        write_orders(path, 1000)
        found = {"`tailsafe mean`": run([*TAILSAFE, "mean", path, "spend"], 3)}
        for name, script in scripts.items():
            found[name] = run([sys.executable, "-c", f"path = {str(path)!r}; {script}"], 3)
    floor = found["pandas"][0]
    rows = [
        (name, duration(time), f"{time / floor:.2g}", f"{memory:.0f}")
        for name, (time, memory) in found.items()
    ]
    show("A 1 GB CSV", ["Tool", "Time", "Time over pandas'", "Peak MB"], rows)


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
        (100, "watch spend --changes --every 100000", "d.spend.rolling(1000).mean()"),
        (100, "mean spend --where arm=control", "d.spend[d.arm == 'control'].mean()"),
        (
            100,
            "compare --metric spend --metric score --arm arm --control control --report r.html",
            "import tea_tasting as tt; "
            "tt.Experiment(variant='arm', a=tt.Mean('spend'), b=tt.Mean('score')).analyze(d)",
        ),
        (
            100,
            "plan spend --lift 0.05",
            "import tea_tasting as tt; "
            "tt.Mean('spend', rel_effect_size=0.05).solve_power(d, 'n_obs')",
        ),
        (
            100,
            "fit --formula spend~age+score+arm",
            "import statsmodels.formula.api as smf; "
            "smf.ols('spend ~ age + score + arm', d).fit(cov_type='HC3')",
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
        ours, memory = run([*TAILSAFE, command, path, *rest], cwd=folder)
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
    prepare()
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


def _first_calls(folder):
    def python(rows, call):
        data = f"x = 1 + np.random.default_rng(0).random(({rows}, 3))"
        return [sys.executable, "-c", f"import numpy as np, tailsafe as ts; {data}; {call}"]

    path = folder / "orders.csv"
    write_orders(path, 2)
    compare = ["compare", path, "spend", "--arm", "arm", "--control", "control"]
    read_csv = "import sys, pandas as pd; pd.read_csv(sys.argv[1]).spend.mean()"
    jobs = {
        "A `pandas.read_csv` script, 66,000 rows": [sys.executable, "-c", read_csv, path],
        "`tailsafe mean`, the same file": [*TAILSAFE, "mean", path, "spend"],
        "`tailsafe compare`, the same file": [*TAILSAFE, *compare],
        "`mean`, 5,000 values": python(5000, "ts.mean(x[:, 0])"),
        "`compare`, 5,000 in each arm": python(5000, "ts.compare(x[:, 0], x[:, 1])"),
        "`geometric_median`, 900 x 3": python(900, "ts.geometric_median(x)"),
        "`LinearRegression`, 900 x 3": python(900, "ts.learn.LinearRegression().fit(x, x[:, 0])"),
        "`mean`, 5,000,000 values": python(5_000_000, "ts.mean(x[:, 0])"),
        "`compare`, 5,000,000 in each arm": python(5_000_000, "ts.compare(x[:, 0], x[:, 1])"),
        "`tailsafe compile`": [*TAILSAFE, "compile"],
    }
    for name, command in jobs.items():
        times = []
        while len(times) < 3 and sum(times) < 10:
            with tempfile.TemporaryDirectory() as cache:
                times.append(run(command, 1, env=os.environ | {"NUMBA_CACHE_DIR": cache})[0])
        yield name, duration(min(times)), duration(run(command)[0])


def first_calls():
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        header = ["A process that runs one job", "With an empty cache", "With a full cache"]
        show("First calls", header, _first_calls(Path(folder)))
