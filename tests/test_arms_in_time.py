"""Arms that join an experiment late, or have no values yet."""

import numpy as np
import pytest

import tailsafe as ts


def drifting(rng, joins_at, n=30_000):
    labels = rng.choice(["a", "b", "c"], n)
    labels[:joins_at] = rng.choice(["a", "b"], joins_at)
    return rng.exponential(np.linspace(1, 1.6, n)), labels


@pytest.mark.parametrize("n_batches", [1, 37])
def test_a_late_arm_is_compared_with_rows_of_its_own_time(rng, tmp_path, n_batches):
    values, labels = drifting(rng, 10_000)
    monitor = ts.SegmentMonitor()
    for rows in np.array_split(np.arange(30_000), n_batches):
        monitor.update(values[rows], labels[rows]).save(tmp_path / "s")
        monitor = ts.SegmentMonitor.load(tmp_path / "s")
    result = monitor.compare("a")
    assert (result["c"].verdict, result["c"].notes[0].code) == ("not yet known", "joined-late")
    assert result["c"].control.n == np.sum(labels[np.argmax(labels == "c") :] == "a")
    assert (result["b"].control.n, result["b"].notes) == (np.sum(labels == "a"), ())
    assert monitor.compare("c")["a"].treatment.n == result["c"].control.n


def test_a_file_sorted_by_arm_uses_every_row(rng):
    monitor = ts.SegmentMonitor().update(rng.random(6000), np.repeat(["a", "b"], 3000))
    result = monitor.compare("a")["b"]
    assert (result.control.n, result.notes[0].code) == (3000, "sorted-by-arm")


def test_a_late_arm_stops_no_watch_by_drift(rng, cli, write):
    lines = "".join(f"{x},{arm}\n" for x, arm in zip(*drifting(rng, 10_000), strict=True))
    run = cli(
        "watch", write(f"v,arm\n{lines}"), "v", "--arm", "arm", "--control", "a", "--above", 0
    )
    assert run.status == 0


def test_the_other_arms_go_on_and_a_mistyped_control_can_be_mended(rng, cli, write, tmp_path):
    lines = "".join(f"{x},a\n{x + 1},b\n,c\n" for x in rng.random(300))
    arguments = ("watch", write(f"v,arm\n{lines}"), "v", "--arm", "arm", "--state", tmp_path / "s")
    assert "not among the arms" in cli(*arguments, "--control", "x").err
    run = cli(*arguments, "--control", "a", "--above", 0)
    assert run.status == 10
    assert "no values yet for 'c'" in run.out


def test_a_segment_whose_mean_moves_is_noted(rng, tmp_path):
    monitor = ts.SegmentMonitor().update(rng.normal(size=4000), ["a", "b"] * 2000)
    monitor.result()
    monitor.save(tmp_path / "s")
    monitor = ts.SegmentMonitor.load(tmp_path / "s").update(rng.normal(4, 1, 50_000), "a")
    assert monitor["a"].result().notes[0].code == "stale"
    assert [bool(result.notes) for result in monitor.result().values()] == [True, False]
