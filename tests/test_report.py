import io

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from helpers import finite
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import tailsafe as ts
from tailsafe.diagnostics import profile
from tailsafe.summaries import sources
from tailsafe.summaries.array_sources import vector_source


@pytest.mark.parametrize("n", [12, 100, 3000])
def test_clean_normal_data_yield_no_finding(rng, n):
    assert np.mean([bool(ts.diagnose(rng.normal(50, 5, n)).findings) for _ in range(400)]) <= 0.04


def test_heavy_tails_alone_do_not_look_like_drift(rng):
    found = [set(ts.diagnose(rng.pareto(1.5, 2000)).findings) for _ in range(200)]
    assert np.mean([bool(kinds & {"drift", "autocorrelation", "cap"}) for kinds in found]) <= 0.04


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("missing", lambda x: np.r_[x, np.nan]),
        ("zeros", lambda x: np.where(np.arange(len(x)) % 7 == (x * 1e6).astype(int) % 7, 0, x)),
        ("dominant rows", lambda x: np.r_[x, -80]),
        ("cap", lambda x: np.minimum(x, 2.4)),
        ("cap", lambda x: np.minimum(x, 0.5)),
        ("sorted", lambda x: -np.sort(x)),
        ("drift", lambda x: x + np.linspace(0, 0.4, len(x))),
        ("autocorrelation", lambda x: signal.lfilter([1], [1, -0.5], x)),
    ],
)
def test_each_fault_gets_its_own_finding(rng, kind, make):
    assert list(ts.diagnose(make(rng.normal(size=5000))).findings) == [kind]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_tail_index_and_its_uncertainty(rng, sign):
    found = [ts.diagnose(sign * (1 + rng.pareto(1.5, 5000))) for _ in range(200)]
    assert np.mean([d.tail_index_low < 1.5 < d.tail_index_high for d in found]) > 0.85
    assert all("heavy tail" in d.findings for d in found)


def test_blocks_change_nothing(rng, monkeypatch):
    x = signal.lfilter([1], [1, -0.5], rng.normal(size=5000))
    x[[10, 4000]], x[77] = (300, 500), np.nan
    whole = ts.diagnose(x)
    assert whole.dominant_rows == (4000, 10)
    monkeypatch.setattr(sources, "BLOCK_CELLS", 300)
    assert len(list(vector_source(x, "x"))) > 1
    assert ts.diagnose(x).findings == whole.findings


@given(st.lists(finite, min_size=1, max_size=40), st.sampled_from([1, 10]))
def test_any_column_can_be_diagnosed(values, copies):
    found = ts.diagnose(values * copies)
    assert found.n == len(values) * copies
    assert "nan" not in repr(found).replace("dominant", "")


@pytest.mark.parametrize("sample_size", [10**6, 20_000])
def test_backtest_tells_when_the_tool_is_needed(rng, monkeypatch, sample_size):
    monkeypatch.setattr(profile, "_SAMPLE_SIZE", sample_size)
    x = rng.lognormal(0, 2, 100_000)
    skewed, normal = ts.backtest(x, runs=400), ts.backtest(rng.normal(size=50_000), n=200, runs=400)
    assert skewed.true_mean == pytest.approx(x.mean(), rel=0.03)
    assert skewed.scores["tailsafe"].coverage > 0.94 > skewed.scores["t-interval"].coverage > 0.5
    assert skewed.scores["99% cap"].bias < -1
    assert "misses" in repr(skewed)
    assert "holds its level" in repr(normal)


@pytest.fixture
def axes():
    figure = matplotlib.figure.Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="png")  # Text is only parsed when it is drawn.


def test_a_path_is_drawn_with_its_unbounded_start(rng, axes):
    path = ts.MeanMonitor().path(rng.exponential(size=5000), every=1)
    assert path.plot(axes) is axes
    assert axes.lines[0].get_ydata()[-1] == path.estimate[-1]
    assert axes.get_ylim()[0] < path.low[-1] < path.high[-1] < axes.get_ylim()[1] < 2


def test_labels_stay_text_in_plots_and_notebooks(rng, axes):
    frame = pd.DataFrame(
        {"arm": ["<b>", r"$\oops$", "\x1b[31m"] * 50, "x": rng.exponential(size=150)}
    )
    experiment = ts.compare_by(frame, "x", arm="arm", control="<b>")
    experiment.plot(axes)
    assert [label.get_text() for label in axes.get_yticklabels()] == [r"\x1b[31m", r"\$\oops\$"]
    assert "<b>" not in experiment._repr_html_()
    assert "\x1b" not in repr(experiment)
    assert len(ts.plot_segments(ts.mean_by(frame[:9], "x", by="arm"), axes).get_yticks()) == 3


def test_a_tail_is_drawn_on_log_axes(rng, axes):
    x = 1 + rng.pareto(1.5, 9000)
    ts.diagnose(x).plot(axes)
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert tuple(axes.lines[0].get_xydata()[0]) == (x.max(), 1 / 9000)
