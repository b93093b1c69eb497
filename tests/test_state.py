"""Saved state. The files under states/ were written by releases, and must never be rewritten."""

import contextlib
import dataclasses
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import agree, run_python
from hypothesis import given, settings
from hypothesis import strategies as st

import tailsafe as ts
from tailsafe.base import state_files

STATES = Path(__file__).parent / "states"
Sequential = ts.SequentialMedianOfMeans
KINDS = {
    kind.KIND: kind for kind in (ts.MeanMonitor, ts.SegmentMonitor, Sequential, ts.ChangeDetector)
}
STREAMS = {
    "monitor": lambda: ts.MeanMonitor(outliers=1, horizon=500),
    "bounded_monitor": lambda: ts.MeanMonitor(moment=(1.5, 9)),
    "sequential": lambda: Sequential(sigma=3),
    "published": lambda: Sequential.as_published(sigma=3),
    "template": lambda: Sequential.from_sequences(
        lambda c: ts.MeanMonitor(sigma=3, confidence_level=c)
    ),
    "watch": ts.MeanMonitor,
}
# Each sample state has seen the first 300 of these.
VALUES = np.where(np.arange(400) == 7, np.nan, np.arange(400) ** 2 % 97 / 10)
LABELS = np.array(["a", "b"] * 200)
each_version = pytest.mark.parametrize("version", [f"v{i + 1}" for i in range(state_files.VERSION)])


@each_version
@pytest.mark.parametrize("name", STREAMS)
def test_released_streams_open_whole(version, name):
    fresh = STREAMS[name]().update(VALUES)
    loaded = type(fresh).load(STATES / version / f"{name}.json").update(VALUES[300:])
    if version == "v1":  # It kept no order, and the last 100 rows alone show nothing.
        fresh.settings = dataclasses.replace(fresh.settings, independent=True)
    assert agree(loaded.result(), fresh.result())
    assert loaded.result().sample_mean == pytest.approx(np.nanmean(VALUES), rel=1e-14)
    assert (loaded.result().n, loaded.result().missing) == (399, 1)


@each_version
def test_released_segments_open_whole(version):
    loaded = ts.SegmentMonitor.load(STATES / version / "segments.json").update(
        VALUES[300:], LABELS[300:]
    )
    assert agree(loaded["b"].result(), ts.mean(VALUES[1::2], anytime=True))


@each_version
@pytest.mark.parametrize(
    ("name", "options"), [("watch", []), ("watch_arms", ["--arm", "arm", "--control", "a"])]
)
def test_released_watches_resume(cli, write, tmp_path, version, name, options):
    log = write(
        "arm,x\n" + "".join(f"{arm},{value}\n" for arm, value in zip(LABELS, VALUES, strict=True))
    )
    state = shutil.copy(STATES / version / f"{name}.json", tmp_path)
    options = [*options, "--independent"]
    resumed = cli("watch", log, "x", "--state", state, *options).out.splitlines()
    assert resumed == cli("watch", log, "x", *options).out.splitlines()[-2:]


def test_a_released_detector_opens_whole():
    values = np.r_[VALUES, VALUES, 9 + VALUES, 9 + VALUES, VALUES]  # The sample has seen 1,300.
    loaded = ts.ChangeDetector.load(STATES / "v2" / "changes.json").update(values[1300:])
    assert [change.row for change in loaded.changes] == [802, 1600]
    assert agree(loaded.result(), ts.mean(VALUES, anytime=True))


def test_a_version_1_state_reads_the_order_of_the_rows_that_follow(rng, tmp_path):
    monitor = ts.MeanMonitor.load(STATES / "v1/monitor.json")
    monitor.update(rng.uniform(0, 9.6, 500).repeat(10)).save(tmp_path / "s")
    assert 300 < ts.MeanMonitor.load(tmp_path / "s").result().effective_n < 900


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace("9.6", "9.7", 1), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "upgrade tailsafe"),
        (lambda text: text.replace("MeanMonitor", "SegmentMonitor"), "state of 'SegmentMonitor'"),
        (lambda text: "[1, 2]", "not a tailsafe state"),
        (lambda text: "[" * 100_000, "damaged"),
    ],
)
def test_damaged_foreign_and_newer_files_are_refused(write, change, message):
    with pytest.raises(ts.StateError, match=message):
        ts.MeanMonitor.load(write(change((STATES / "v1/monitor.json").read_text())))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(state_files.MOST_BYTES + 1)
    with pytest.raises(ts.StateError, match="larger than"):
        ts.MeanMonitor.load(tmp_path / "huge")


junk = st.sampled_from(
    [None, True, -1, 0, 1, 3, 10**30, 1e308, -0.5, "", "nan", "x", [], {}, [[1]], [1, 2]]
)


def rewrite(path, document):
    """Write a document as it stands, in its own version, with the checksum put right."""
    body = json.dumps(document["content"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps(document | {"sha256": hashlib.sha256(body.encode()).hexdigest()}))


def assert_usable(path, kind):
    monitor = KINDS[kind].load(path)
    before = monitor.summaries.n.sum()
    if isinstance(monitor, ts.SegmentMonitor):
        monitor.update(VALUES[10:], LABELS[10:])
    else:
        monitor.update(VALUES[10:])
    assert monitor.summaries.n.sum() == before + 390


@settings(max_examples=400)
@given(st.sampled_from(sorted(STATES.glob("*/*.json"))), st.data())
def test_any_edit_with_a_valid_checksum_is_refused_or_usable(tmp_path, path, data):
    document = json.loads(path.read_text())
    rewrite(tmp_path / "s", document)
    assert_usable(tmp_path / "s", document["kind"])  # So that only the edit can cause a refusal.
    node = document["content"]
    while True:
        key = data.draw(
            st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node)))
        )
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = data.draw(junk)
    rewrite(tmp_path / "s", document)
    with contextlib.suppress(ts.StateError):
        assert_usable(tmp_path / "s", document["kind"])


def test_a_full_disk_leaves_the_old_state_whole(tmp_path):
    out = run_python(
        "import resource, tailsafe as ts\n"
        "monitor = ts.MeanMonitor().update([1.0, 2.0]); monitor.save('s')\n"
        "monitor.update([i / 7 for i in range(500)])\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "try: monitor.save('s')\n"
        "except OSError as error: print(error.filename)",
        cwd=tmp_path,
    )
    assert out == "s\n"
    assert [path.name for path in tmp_path.iterdir()] == ["s"]
    assert ts.MeanMonitor.load(tmp_path / "s").result().n == 2


def test_saving_keeps_a_private_file_private(tmp_path):
    (tmp_path / "s").touch(0o600)
    ts.MeanMonitor().save(tmp_path / "s")
    assert (tmp_path / "s").stat().st_mode & 0o777 == 0o600


KILLER = """
import itertools, os, random, signal, sys
import tailsafe as ts
from tailsafe.cli import app
from tailsafe.monitors import watch as watch_loop
from tailsafe.files import chunks

def watch(state, fatal=None):
    # A moment is a call or a return, so the kills do not depend on the machine's speed.
    moments = itertools.count()
    sys.setprofile(lambda *_: next(moments) == fatal and os.kill(os.getpid(), signal.SIGKILL))
    app.app(["watch", "log", "--every", "500", "--state", state], standalone_mode=False)
    sys.setprofile(None)
    return next(moments)

sys.stdout = open(os.devnull, "w")
chunks.CHUNK_BYTES, watch_loop._LOOKS_PER_SAVE = 2000, 1
os.environ["TAILSAFE_NUM_THREADS"] = "1"
watch("uninterrupted")  # Also loads everything, so that each child starts at once.
whole = watch("counted")
random.seed(0)
kills = 0
while kills < 200:
    fatal = random.randrange(whole)
    if (child := os.fork()) == 0:
        try:
            watch("s", fatal)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    if status == 0:
        os.rename("s", f"finished{kills}")
    else:
        kills += 1
        if os.path.exists("s"):
            ts.MeanMonitor.load("s")
"""


def test_two_hundred_kills_lose_nothing_and_count_nothing_twice(rng, tmp_path):
    np.savetxt(tmp_path / "log", rng.lognormal(0, 2, 6000), "%.4f")
    run_python(KILLER, cwd=tmp_path)
    expected = ts.MeanMonitor.load(tmp_path / "uninterrupted").result()
    results = [ts.MeanMonitor.load(path).result() for path in tmp_path.glob("finished*")]
    assert len(results) >= 5
    assert all(result.n == 6000 and agree(result, expected, 1e-12) for result in results)
