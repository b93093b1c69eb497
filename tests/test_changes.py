import pickle

import numpy as np
import pytest
from helpers import agree, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from laws import autoregressive

import tailsafe as ts
from tailsafe.monitors.changes import alarm


def queue(rng, n):
    walk = np.cumsum(rng.exponential(1, n) - rng.exponential(1.25, n))
    return walk - np.minimum.accumulate(walk).clip(max=0)


STEADY = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "Pareto": lambda rng, n: rng.pareto(2.1, n),
    "AR": lambda rng, n: autoregressive(rng, (1, n), 0.9)[0],
    "queue": queue,
    "constant": lambda _, n: np.full(n, 0.1),
    "offset": lambda rng, n: 1e9 + rng.normal(size=n),
}


def changes_in(values, **options):
    return ts.ChangeDetector(**options).update(values).changes


@pytest.mark.parametrize("draw", STEADY.values(), ids=STEADY)
def test_a_steady_stream_raises_no_more_than_one_alarm(rng, draw):
    assert len(changes_in(draw(rng, 2_000_000))) <= 1


@pytest.mark.parametrize(("factor", "most"), [(1.5, 2500), (2, 800), (0.5, 2000)])
def test_a_change_in_a_heavy_tail_is_found_soon(rng, factor, most):
    delays = []
    for row in rng.integers(50_000, 55_000, 31):
        values = rng.lognormal(0, 1.5, 80_000)
        values[row:] *= factor
        [change] = changes_in(values)
        assert (change.after > change.before) == (factor > 1)
        delays.append(change.detected_at - row)
    assert min(delays) > 0
    assert np.median(delays) <= most


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_sharp_changes_are_placed_at_their_rows(rng, scale):
    values = scale * (rng.normal(size=9000) + np.repeat([0, 50, 20], [3011, 2990, 2999]))
    values[3::7] = np.nan
    detector = ts.ChangeDetector().update(values)
    assert [change.row for change in detector.changes] == [3011, 6001]
    assert [round(change.before / scale) for change in detector.changes] == [0, 50]
    assert agree(detector.result(), ts.mean(values[6001:], anytime=True))


def test_a_change_from_nothing_or_to_nothing_is_found(rng):
    errors = 1.0 * (rng.random(5000) < 0.05)
    found = changes_in(np.r_[np.zeros(5000), errors, np.zeros(5000)])
    assert [round(change.row, -3) for change in found] == [5000, 10_000]


def test_garbage_and_short_bursts_are_no_changes_and_hide_none(rng):
    values = rng.lognormal(0, 0.5, 30_000)
    values[[10, 9000]] = 1e12
    values[20_000:] *= 2
    values[25_000:25_040] *= 10
    [change] = changes_in(values)
    assert change.row == pytest.approx(20_000, abs=30)
    assert change.detected_at < 20_600


@settings(max_examples=15)
@given(seeds, st.integers(1, 300))
def test_batches_and_saving_change_nothing(tmp_path_factory, seed, n_cuts):
    rng = np.random.default_rng(seed)
    values = np.exp(autoregressive(rng, (1, 20_000), 0.9)[0] / 4) * rng.lognormal(size=8).repeat(
        2500
    )
    values[rng.random(20_000) < 0.05] = np.nan
    path = tmp_path_factory.mktemp("state") / "state.json"
    detector = ts.ChangeDetector()
    for number, batch in enumerate(np.split(values, np.sort(rng.integers(0, 20_000, n_cuts)))):
        detector.update(batch)
        if number % 100 == 0:
            detector.save(path)
            detector = ts.ChangeDetector.load(path)
    whole = ts.ChangeDetector().update(values)
    assert [(c.row, c.detected_at) for c in detector.changes] == [
        (c.row, c.detected_at) for c in whole.changes
    ]
    assert agree(detector.result(), whole.result())


def test_memory_grows_with_the_logarithm(rng):
    sizes = [len(pickle.dumps(ts.ChangeDetector().update(rng.random(n)))) for n in (10**5, 10**7)]
    assert sizes[1] < 2 * sizes[0] < 500_000


@pytest.mark.parametrize("bound", [{"sigma": 1}, {"minimum": -1, "maximum": 1}])
def test_the_proved_rate_holds_and_is_not_idle(rng, monkeypatch, bound):
    def rate(rows_per_error_rate):
        monkeypatch.setattr(alarm, "ROWS_PER_ERROR_RATE", rows_per_error_rate)
        streams = rng.choice([-1.0, 1.0], (60, 2000))
        return np.mean([bool(changes_in(x, confidence_level=0.5, **bound)) for x in streams])

    monkeypatch.setattr(alarm.tuned, "CHANGE_SCREEN", 0.0)
    assert rate(2000) <= 0.5
    shifted = rng.choice([-1.0, 1.0], 3000, p=[0.25, 0.75])
    monkeypatch.undo()
    [change] = changes_in(np.r_[rng.choice([-1.0, 1.0], 20_000), shifted], **bound)
    assert 20_000 < change.detected_at < 21_500


def test_a_jump_does_not_refute_sigma_but_a_wrong_sigma_is_refused(rng):
    detector = ts.ChangeDetector(sigma=1)
    detector.path(np.r_[rng.normal(size=2000), rng.normal(1000, 1, 500)], every=10)
    assert [change.row for change in detector.changes] == [2000]
    assert detector.result().guarantee == "approximate"
    with pytest.raises(ValueError, match="contradict sigma"):
        ts.ChangeDetector(sigma=1).update(rng.normal(0, 4, 2000)).result()


def test_the_plot_shows_each_level(rng):
    axes = ts.ChangeDetector().update(rng.normal(np.repeat([0, 5], 2000))).plot()
    levels, edges, _ = axes.patches[0].get_data()
    assert (list(levels.round()), list(edges)) == ([0, 5], [0, 2000, 4000])


def test_the_command_prints_changes_and_can_stop_at_each(rng, cli, write, tmp_path):
    log = write("".join(f"{x}\n" for x in rng.normal(np.repeat([10, 20, 5], 3000))))
    assert cli("watch", log, "--changes").out.count("Change: the mean") == 2
    assert cli("watch", log, "--below", 7).status == 0
    assert cli("watch", log, "--below", 7, "--changes").status == 11
    runs = [
        cli("watch", log, "--stop-at-change", "--every", 10**5, "--json", "--state", tmp_path / "s")
        for _ in "abc"
    ]
    assert [run.status for run in runs] == [12, 12, 0]
    assert [[o["row"] for o in run.objects if "event" in o] for run in runs] == [[3000], [6000], []]
    assert "--changes" in cli("watch", log).out
