import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from helpers import run_python

import tailsafe as ts
from tailsafe import learn
from tailsafe.blocks import threads


@pytest.fixture(scope="module")
def x():
    return np.random.default_rng(0).lognormal(0, 2, 5_000_000)


def everything(x):
    X = x.reshape(-1, 10)
    frame = pd.DataFrame({"x": x, "key": np.arange(len(x)) % 3})
    return (
        ts.mean(x),
        ts.median_of_means(x),
        ts.mean_by(frame, "x", by="key").high.tolist(),
        learn.LinearRegression().fit(X[:, 1:], X[:, 0]).coef_.tolist(),
        learn.Covariance().fit(X).covariance_.tolist(),
    )


def test_results_do_not_depend_on_the_threads_or_on_other_callers(x, monkeypatch):
    monkeypatch.setenv("TAILSAFE_NUM_THREADS", "1")
    expected = everything(x)
    blas = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
    monkeypatch.setenv("TAILSAFE_NUM_THREADS", "5")
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(everything, [x] * 4)) == [expected] * 4
    assert [library["num_threads"] for library in threadpoolctl.threadpool_info()] == blas


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_child_processes(x, start):
    expected = ts.mean(x)  # Starts the parent's threads, which a forked child does not get.
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        assert pool.submit(ts.mean, x).result(120) == expected


def test_the_usual_limits_apply_and_nested_work_stays_on_its_thread(monkeypatch):
    monkeypatch.delenv("TAILSAFE_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert threads.thread_count() == 3
    nested = threads.map_in_order(lambda i: sum(threads.map_in_order(abs, [i, -i])), range(20))
    assert list(nested) == list(range(0, 40, 2))


# A small kernel with two signatures, to keep these tests of the cache quick.
SMALL_KERNEL = (
    "import sys, numpy as np; from tailsafe.core.sums import clipped_sums as f\n"
    "for kind in sys.argv[1:] or ['f8']:\n"
    "    print(f(np.arange(4, dtype=kind), 0.0, 9.0, 1.0, 0.0).first)\n"
    "print(sum(f.stats.cache_hits.values()))"
)


def test_several_first_runs_at_once_leave_a_sound_cache(tmp_path):
    kinds, options = (
        ["f8", "f4", "i8", "i2"],
        {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True},
    )
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", SMALL_KERNEL, kind], stdout=subprocess.PIPE, **options
        )
        for kind in kinds
    ]
    assert [run.communicate()[0].split()[0] for run in runs] == ["6.0"] * 4
    later = subprocess.check_output([sys.executable, "-c", SMALL_KERNEL, *kinds], **options)
    assert later.split() == ["6.0"] * 4 + ["4"]


def test_an_installation_with_nowhere_to_write(tmp_path):
    package = shutil.copytree(
        Path(ts.__file__).parent,
        tmp_path / "tailsafe",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    blocked = package / "core/__pycache__"
    blocked.touch()  # A file where a folder is needed stops even a superuser.
    places = dict.fromkeys(("XDG_CACHE_HOME", "HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert run_python(SMALL_KERNEL, cwd=tmp_path, env=os.environ | places).split() == ["6.0", "0"]
    assert not list(tmp_path.rglob("*.nbi"))


REFUSALS = """
import itertools, resource, sys
import numpy as np, tailsafe as ts
from tailsafe.files.reader import Reader

class Endless:
    read = read1 = staticmethod(lambda size: b"1" * size)

sys.stdin = type("Stdin", (), {"buffer": Endless})
ts.mean([1.0]), ts.median_of_means([1.0]), ts.select([1.0])
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for call in (
    lambda: ts.mean([1.0], outliers=10**12),
    lambda: ts.median_of_means([1.0], n_groups=10**12),
    lambda: ts.median_of_means(np.ones((2, 10**5)), axis=0, n_groups=10**6),
    lambda: ts.select(itertools.count()),
    lambda: ts.backtest([1.0], n=10**12),
    lambda: list(Reader(["-"], [""]).batches()),
):
    try:
        call()
    except ValueError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the size of the process from /proc")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    assert run_python(REFUSALS).split() == ["refused"] * 6
