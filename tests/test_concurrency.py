import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from helpers import run_python

import tailsafe as ts
from tailsafe import learn
from tailsafe.base import threads
from tailsafe.base.blas import serial_blas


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


def test_blas_gets_its_threads_back_when_two_fits_overlap():
    def blas_threads():
        libraries = threadpoolctl.threadpool_info()
        return {info["num_threads"] for info in libraries if info["user_api"] == "blas"}

    before = blas_threads()
    # Both threads live on, and the one that came first leaves first.
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        first.submit(serial_blas.__enter__).result()
        second.submit(serial_blas.__enter__).result()
        first.submit(serial_blas.__exit__).result()
        assert blas_threads() == {1}
        second.submit(serial_blas.__exit__).result()
        assert blas_threads() == before


LATE_CALL = """
import threading
import numpy as np, tailsafe as ts

def late():
    threading.main_thread().join()
    print(ts.mean(x).estimate)

x = np.arange(3_000_001.0)
if {was_used}:
    ts.mean(x)
threading.Thread(target=late).start()
"""


@pytest.mark.parametrize("was_used", [False, True])
def test_a_thread_that_outlives_the_main_one_gets_its_answer(was_used):
    assert float(run_python(LATE_CALL.format(was_used=was_used))) == pytest.approx(1_500_000)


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
