"""Timings on a Dask cluster of two worker processes, each capped at 1 GB."""

import os
import signal
import threading
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from tables import show
from timing import duration

import tailsafe as ts
from tailsafe import learn


def timed(call):
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def _rows(client):
    rng = da.random.default_rng(7)
    x = rng.pareto(2.1, 10**9, chunks=5 * 10**6)
    ts.mean(x[: 10**8])
    _, theirs = timed(x.mean().compute)
    result, ours = timed(lambda: ts.mean(x))
    yield (
        "`mean` of 1e9 generated values",
        duration(ours),
        f"{ours / theirs:.2g} times Dask's own `mean`",
    )

    killed = []
    victim = next(iter(client.scheduler_info()["workers"]))
    processes = client.run(os.getpid)
    timer = threading.Timer(
        ours / 2, lambda: killed.append(os.kill(processes[victim], signal.SIGKILL))
    )
    timer.start()
    again, seconds = timed(lambda: ts.mean(x))
    assert killed, "the run ended before the worker was killed"
    yield (
        "The same, with a worker killed halfway",
        duration(seconds),
        "the same answer" if again == result else "ANOTHER ANSWER",
    )

    client.wait_for_workers(2)
    X = rng.standard_normal((25_000_000, 20), chunks=(250_000, 20))
    y = X.sum(axis=1) + rng.standard_t(2.1, len(X), chunks=250_000)
    model, seconds = timed(lambda: learn.LinearRegression().fit(X, y))
    yield (
        "`LinearRegression` on 4 GB",
        duration(seconds),
        f"largest error in a slope {np.abs(model.coef_ - 1).max():.1g}",
    )


def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GB", **options) as workers,
        Client(workers) as client,
    ):
        show("A cluster", ["Job", "Time", "Outcome"], _rows(client))
