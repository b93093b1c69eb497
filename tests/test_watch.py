import json
import signal
import subprocess

import numpy as np
import pytest
from helpers import COMMAND

import tailsafe as ts


@pytest.fixture
def x(rng):
    return rng.lognormal(size=1050).round(4)


def lines(values):
    return "".join(f"{value}\n" for value in values)


def start(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, "watch", *map(str, arguments)], text=True, **pipes)


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


def test_looks_match_the_library(cli, write, x):
    run = cli("watch", write(lines(x)), "--json", "--every", 500, "--sigma", 3)
    path = ts.MeanMonitor(sigma=3).path(x, every=500)
    assert [look["n"] for look in run.objects] == [500, 1000, 1050]
    assert [look["low"] for look in run.objects] == pytest.approx(path.low)
    assert run.status == 0


@pytest.mark.parametrize(
    ("option", "limit", "status"), [("--above", 1.2, 10), ("--below", 2.5, 11)]
)
def test_a_cleared_threshold_stops_at_that_look(cli, write, x, tmp_path, option, limit, status):
    arguments = ("watch", write(lines(x)), option, limit, "--json", "--state", tmp_path / "s")
    path = ts.MeanMonitor().path(x, every=100)
    first = path.n[np.argmax(path.low > limit if status == 10 else path.high < limit)]
    for run in cli(*arguments), cli(*arguments):
        assert (run.status, run.objects[-1]["n"]) == (status, first)
    assert ts.MeanMonitor.load(tmp_path / "s").result().n == first < 1000


def test_a_growing_file_resumes_and_counts_no_row_twice(cli, write, x, tmp_path):
    cells = ["NA", *x]
    for size in (333, 333, 1051):
        run = cli("watch", write(lines(cells[:size])), "--json", "--state", tmp_path / "s")
    assert run.objects[0]["n"] == 400
    assert run.objects[-1]["missing"] == 1
    assert run.objects[-1]["high"] == pytest.approx(ts.mean(x, anytime=True).high, rel=1e-12)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[:500], [], "truncated or replaced"),
        (lambda x: x[::-1], [], "changed or replaced"),
        (lambda x: x, ["--sigma", 4], "sigma is None and 4.0"),
        (lambda x: x, ["--missing", "zero"], "--missing is 'skip' and 'zero'"),
    ],
)
def test_a_changed_file_or_setting_is_refused(cli, write, x, tmp_path, change, options, message):
    state = tmp_path / "s"
    cli("watch", write(lines(x)), "--state", state)
    saved = state.read_bytes()
    run = cli("watch", write(lines(change(x))), "--state", state, *options)
    assert (run.status, run.out, state.read_bytes()) == (2, "", saved)
    assert message in run.err


@pytest.mark.parametrize("content", ["", "{}", "my notes", '{"format": "tailsafe", "version": 99}'])
def test_a_foreign_state_file_is_never_overwritten(cli, write, x, content):
    state = write(content, "state.json")
    assert cli("watch", write(lines(x)), "--state", state).status == 2
    assert state.read_text() == content


def test_a_sorted_file_is_called_stale_once(cli, write, x):
    assert cli("watch", write(lines(np.sort(x)))).out.count("no point in common") == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_live_pipe_answers_at_once_and_saves_when_stopped(cli, write, x, tmp_path, stop):
    state = tmp_path / "s"
    with start("-", "ms", "--json", "--every", 10, "--state", state) as process:
        send(process, "Latency log\nms\tpath\n" + lines(f"{value}\t/" for value in x[:15]))
        assert json.loads(process.stdout.readline())["n"] == 10
        assert "in use by another process" in cli("watch", write("1\n"), "--state", state).err
        process.send_signal(stop)
        assert process.wait(60) == 128 + stop
        assert "Traceback" not in process.stderr.read()
    assert ts.MeanMonitor.load(state).result().n == 15


def test_a_closed_output_pipe_saves_and_ends_cleanly(x, tmp_path):
    with start("--every", 10, "--state", tmp_path / "s") as process:
        send(process, lines(x[:10]))
        process.stdout.readline()
        process.stdout.close()
        send(process, lines(x[10:25]))
        assert process.wait(60) == 0
        assert "Error" not in process.stderr.read()
    assert ts.MeanMonitor.load(tmp_path / "s").result().n == 25


def test_rows_before_a_bad_cell_on_a_pipe_are_kept(x, tmp_path):
    ts.MeanMonitor().update(x[:5]).save(tmp_path / "s")
    with start("--state", tmp_path / "s") as process:
        _, error = process.communicate(lines([*x[:20], "oops", 1]))
    assert process.returncode == 2
    assert error.endswith("Error: standard input, row 21: 'oops' is not a number\n")
    assert ts.MeanMonitor.load(tmp_path / "s").result().n == 25


def test_a_watch_ends_with_the_final_counts_of_its_notes(cli, write, monkeypatch):
    monkeypatch.setattr("tailsafe.files.chunks.CHUNK_BYTES", 100)
    monkeypatch.setattr("tailsafe.files.totals._HELD_ROWS", 5)
    path = write("name,amount\n" + "a,3\nb,\n" * 100 + "Grand total,300\n")
    run = cli("watch", path, "amount", "--missing", "zero", "--totals", "drop")
    assert run.out.splitlines()[-2:] == [
        "Note: 100 missing values counted as 0.",
        "Note: 1 totals row dropped: row 202 ('Grand total').",
    ]


def test_the_plot_of_a_long_watch_has_no_hole(cli, write, x, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("tailsafe.cli.watch_report.MOST_POINTS", 20)
    monkeypatch.setattr("tailsafe.cli.watch_report.draw_band", lambda _, n, *__: drawn.append(n))
    cli("watch", write(lines(x)), "--every", 1, "--plot", tmp_path / "band.png")
    assert drawn[0].tolist() == [*range(1, 1050, 64), 1050]


@pytest.mark.parametrize("option", [{"missing": "zeros"}, {"totals": True}, {"last_row": 0}])
def test_a_mistyped_option_for_reading_is_refused(write, x, option):
    with pytest.raises(ValueError, match="must be"):
        ts.watch(write(lines(x)), **option)


def test_a_resumed_detector_follows_this_runs_independent(write, rng, tmp_path):
    slow = np.repeat(rng.normal(size=60), 100) + rng.normal(size=6000)
    state = tmp_path / "state.json"
    list(ts.watch(write(lines(slow[:10])), changes=True, state=state))
    looks = ts.watch(write(lines(slow)), changes=True, state=state, independent=True)
    expected = ts.ChangeDetector(independent=True).update(slow).changes
    assert expected != ts.ChangeDetector().update(slow).changes
    assert [change.row for look in looks for change in look.changes] == [c.row for c in expected]
