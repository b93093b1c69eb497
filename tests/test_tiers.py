"""Every kernel gives the same answer as Python and compiled, and switches when that pays."""

import os

import numpy as np
import pandas as pd
import pytest
from helpers import limits, run_python, samples
from hypothesis import given, settings
from scipy import special

import tailsafe as ts
from tailsafe.kernels import jit, student


def comparison(result):
    return [*limits(result.difference), *limits(result.lift), result.pvalue]


def frame_of(x):
    row = np.arange(len(x))
    return pd.DataFrame({"x": x, "arm": row % 2, "user": row % 300, "d": 1 + row % 3, "c": x**0.5})


STEPS = np.repeat([1, 9, 1], 1000)
JOBS = {
    "mean": lambda x: limits(ts.mean(x)),
    "mean, float32": lambda x: limits(ts.mean(x.astype(np.float32))),
    "mean, huge": lambda x: limits(ts.mean(x * 1e300, outliers=2)),
    "mean, sorted": lambda x: limits(ts.mean(np.sort(np.tile(x, 10)))),
    "mean, sigma": lambda x: limits(ts.mean(x, sigma=9)),
    "mean, moment": lambda x: limits(ts.mean(x, moment=(1.5, 9), anytime=True)),
    "mean, range": lambda x: limits(ts.mean(x, minimum=0, maximum=999)),
    "mean, alike": lambda x: limits(ts.mean(x.repeat(9))),
    "mean, weights": lambda x: limits(ts.mean(x, weights=x[::-1])),
    "compare, range": lambda x: comparison(ts.compare(x[:9], 2 * x[9:20], minimum=0, maximum=99)),
    "median of means": lambda x: ts.median_of_means(x.reshape(-1, 3), axis=0),
    "monitor": lambda x: limits(ts.MeanMonitor().path(x, every=500)),
    "changes": lambda x: [
        list(change.to_dict().values()) for change in ts.ChangeDetector().update(x * STEPS).changes
    ],
    "sequential": lambda x: limits(ts.SequentialMedianOfMeans(sigma=9).path(x, every=500)),
    "mean_by": lambda x: ts.mean_by(frame_of(x), "x", by="arm", unit="user")[["low", "high"]],
    "compare": lambda x: comparison(ts.compare(x[:2000], 1.2 * x[2000:])),
    "compare, alike": lambda x: comparison(ts.compare(x[:400].repeat(9), x[400:600].repeat(9))),
    "compare, sigma": lambda x: comparison(ts.compare(x[:2000], 2 * x[2000:], sigma=9)),
    "compare, proportional": lambda x: comparison(
        ts.compare(x[:2000], 2 * x[2000:], tail="proportional")
    ),
    "compare_by": lambda x: comparison(
        ts.compare_by(frame_of(x), "x", arm="arm", control=0, covariate="c", denominator="d")[1]
    ),
    "geometric median": lambda x: ts.geometric_median(x[:300].reshape(-1, 3), tol=1e-13),
    "fits": lambda x: ts.median_of_fits(np.mean, x).value,
    "regression": lambda x: ts.learn.LinearRegression().fit(x.reshape(-1, 3), x[:1000] ** 2).coef_,
    "glm": lambda x: ts.learn.GammaRegressor().fit(x.reshape(-1, 3), x[:1000] ** 2).coef_,
    "covariance": lambda x: ts.learn.Covariance().fit(x.reshape(-1, 3)).covariance_,
}


def assert_tiers_agree(job, x):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit.process, "mode", "never")
        uncompiled = np.asarray(job(x))
    compiled = np.asarray(job(x))
    size = np.abs(compiled[np.isfinite(compiled)]).max(initial=0)
    np.testing.assert_allclose(uncompiled, compiled, rtol=0, atol=1e-12 * size)


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_both_tiers_agree(rng, job):
    assert_tiers_agree(job, rng.lognormal(0, 1, 3000))


@settings(max_examples=30)
@given(samples())
def test_both_tiers_agree_on_awkward_samples(x):
    assert_tiers_agree(JOBS["mean"], x)
    assert_tiers_agree(lambda x: limits(ts.compare(x, x[::2] + 1).difference), x)


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("df", [1, 2, 2.5, 9, 137.2, 1e4, 1e15])
def test_student_matches_scipy(df):
    t = np.array([-3, -1e-3, 0, 0.01, 1, 2, 7, 30, np.inf])
    found = student.student_tails(t, np.full(len(t), float(df)))
    assert found == pytest.approx(special.stdtr(df, -t), rel=1e-12, abs=0)
    for tail in (0.4, 0.025, 1e-5, 5e-13):
        [quantile] = student.student_quantiles(tail, np.array([float(df)]))
        assert special.stdtr(df, -quantile) == pytest.approx(tail, rel=1e-11, abs=0)


def loads_numba(code, **environment):
    setup = "import sys, numpy as np, tailsafe as ts; x = np.random.default_rng(0).random(20_000)"
    report = "print('numba' in sys.modules)"
    chosen = os.environ | {"TAILSAFE_COMPILE": "auto"} | environment
    return run_python(f"{setup}\n{code}\n{report}", env=chosen).split()[-1] == "True"


def test_small_jobs_wait_for_no_compiler(tmp_path):
    jobs = (
        "ts.mean(x); ts.mean(x, sigma=1, anytime=True); ts.compare(x, x + 1)\n"
        "ts.MeanMonitor().path(x); ts.geometric_median(x[:60].reshape(-1, 3))"
    )
    assert not loads_numba(jobs, NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize("job", ["for _ in range(600): ts.mean(x[:50])", "ts.mean(x.repeat(99))"])
def test_loops_and_large_calls_are_compiled(job):
    assert loads_numba(job)


@pytest.mark.parametrize("switch", [{"NUMBA_DISABLE_JIT": "1"}, {"TAILSAFE_COMPILE": "never"}])
def test_compiling_can_be_turned_off(switch):
    assert not loads_numba("assert 0.49 < ts.mean(x.repeat(99)).estimate < 0.51", **switch)
