import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import agree, limits
from scipy import optimize, stats

import tailsafe as ts
from tailsafe.kernels.dealing import deal

Sequential = ts.SequentialMedianOfMeans
STREAMS = {
    "monitor": ts.MeanMonitor,
    "bounded": lambda: ts.MeanMonitor(sigma=3, outliers=2, horizon=500),
    "sequential": lambda: Sequential(sigma=3, rng=5),
    "published": lambda: Sequential.as_published(sigma=3),
    "template": lambda: Sequential.from_sequences(
        lambda c: ts.MeanMonitor(sigma=3, confidence_level=c)
    ),
}


@pytest.fixture(params=[*STREAMS.values(), ts.ChangeDetector], ids=[*STREAMS, "detector"])
def new(request):
    return request.param


@pytest.fixture
def x(rng):
    return rng.lognormal(size=1000)


def test_an_empty_stream_says_so(new):
    result = new().update([]).result()
    assert np.isnan(result.estimate)
    assert (result.low, result.high, result.n, result.anytime) == (-np.inf, np.inf, 0, True)
    assert result.notes
    assert len(new().path([])) == 0


def test_values_and_batches_give_the_same_result(new, x):
    stream = new()
    for value in x[:300]:
        stream.update(value)
    stream.update(x[300:301]).update(None).update([np.nan, *x[301:]])
    assert agree(stream.result(), new().update(x).result())
    assert (stream.result().n, stream.result().missing) == (1000, 2)


@pytest.mark.parametrize("every", [1, 64, 5000])
def test_path_holds_the_result_at_each_look(new, x, every):
    stream = new().update(x[:10])
    path = stream.path(np.r_[x[10:300], np.nan], every=every)
    assert list(path.n) == [n for n in range(11, 301) if n % every == 0 or n == 300]
    for i in range(0, len(path), 7):
        assert np.allclose(limits(path)[:, i], limits(new().update(x[: path.n[i]]).result()))
    assert np.allclose(limits(path)[:, -1], limits(stream.result()))


@pytest.mark.parametrize("bad", [np.inf, [1.0, -np.inf], "3", [1, "a"], [[1, 2]], 1j, 10**400])
def test_bad_input_changes_nothing(new, x, bad):
    stream = new().update(x).update(2.0)
    before = stream.to_json()
    for verb in (stream.update, stream.path):
        with pytest.raises((ValueError, TypeError), match=r"^x "):
            verb(bad)
    assert stream.to_json() == before


@pytest.mark.parametrize("cut", [0, 2, 500])
def test_a_saved_stream_carries_on_exactly(new, x, cut, tmp_path):
    stream = new().update(x[:cut]).update(1.5)
    stream.save(tmp_path / "state.json")
    copies = type(stream).load(tmp_path / "state.json"), pickle.loads(pickle.dumps(stream))
    expected = stream.update(x[cut:]).result()
    assert [twin.update(x[cut:]).result() for twin in copies] == [expected, expected]


def test_updating_a_copy_leaves_the_original_alone(new, x):
    stream = new().update(x[:500]).update(1.5)
    twin = copy.copy(stream).update(2.5).update(x[500:])
    assert twin.result().n == 1002
    assert stream.result() == new().update(x[:500]).update(1.5).result()


@pytest.mark.parametrize("new", STREAMS.values(), ids=STREAMS)
def test_a_mean_that_moves_is_noticed(new, rng):
    steady = rng.normal(size=20_000)
    stream = new()
    assert stream.path(steady, every=500).notes == ()
    moved = stream.path(rng.normal(4, 1, 200_000), every=5000)
    assert moved.notes[0].code == "stale"
    assert stream.result().notes == moved.notes


@pytest.mark.parametrize("options", [{}, {"sigma": 3, "outliers": 1}], ids=str)
def test_merged_monitors_equal_the_batch_call(x, options):
    first, second = (ts.MeanMonitor(**options).update(part) for part in (x[:70], x[70:-1]))
    assert agree(first.merge(second.update(x[-1])).result(), ts.mean(x, anytime=True, **options))


def test_merges_that_would_break_the_guarantee_are_refused():
    monitor = ts.MeanMonitor()
    with pytest.raises(ValueError, match="itself"):
        monitor.merge(monitor)
    with pytest.raises(ValueError, match=r"sigma is None and 2\.0"):
        monitor.merge(ts.MeanMonitor(sigma=2))
    with pytest.raises(TypeError, match="MeanMonitor"):
        monitor.merge([1.0])


def test_memory_is_constant(rng):
    monitor = ts.MeanMonitor().update(rng.normal(size=10**6))
    for value in range(10_000):
        monitor.update(value)
    assert len(pickle.dumps(monitor)) < 45_000


def literal_groups(x, k, weights, odds, sigma):
    """Each round-robin group's weighted mean and Dubins-Savage radius."""
    means, radii = [], []
    for group in (x[g::k] for g in range(k)):
        w = weights(np.arange(1, len(group) + 1))
        means.append(w @ group / w.sum())
        radii.append((odds + sigma**2 * (w @ w)) / w.sum())
    return np.array(means), np.array(radii)


@pytest.mark.parametrize("t", [24, 25, 47, 1000])
def test_as_published_is_proposition_1(x, t):
    means, radii = literal_groups(x[:t], 24, lambda i: 1 / (3 * np.sqrt(i * np.log(i + 1))), 7, 3)
    centre, radius = np.median(means), radii[-1]
    result = Sequential.as_published(sigma=3).update(x[:t]).result()
    assert limits(result) == pytest.approx([centre, centre - radius, centre + radius])
    assert ts.bounds.note_sequential_radius(t, sigma=3) == pytest.approx(radius)


def test_as_published_is_unbounded_until_every_group_has_a_value(x):
    result = Sequential.as_published(sigma=3).update(x[:23]).result()
    assert list(limits(result)) == [np.median(x[:23]), -np.inf, np.inf]


@pytest.mark.parametrize("k", [3, 4, 9])
def test_custom_weights_give_the_ranked_limits(x, k):
    def weights(i):
        return 0.1 + 0.05 * np.sin(i)

    j, t = (k + 1) // 2, 20 * k
    odds = optimize.brentq(lambda a: stats.binom.sf(j - 1, k, 1 / (1 + a)) - 0.025, 1, 1e3)
    groups = deal(0, t, k, 0)
    in_turn = np.transpose([x[:t][groups == g] for g in range(k)]).ravel()
    means, radii = literal_groups(in_turn, k, weights, odds, 3)
    result = Sequential(sigma=3, n_groups=k, weights=weights).update(x[:t]).result()
    expected = np.median(means), np.sort(means - radii)[-j], np.sort(means + radii)[j - 1]
    assert limits(result) == pytest.approx(expected)


def test_custom_weights_are_checked_and_must_return_on_load(x, tmp_path):
    stream = Sequential(sigma=3, weights=lambda i: 100 - i).update(x[:30])
    with pytest.raises(ValueError, match="at position 100"):
        stream.update(x)
    assert stream.result().n == 30
    Sequential(sigma=3, weights=np.reciprocal).update(x).save(path := tmp_path / "s.json")
    assert Sequential.load(path, weights=np.reciprocal).result().n == 1000
    for wrong in (None, np.sqrt):
        with pytest.raises(ts.StateError, match="same weights"):
            Sequential.load(path, weights=wrong)


def test_template_names_the_guarantee_of_its_groups(x):
    stream = Sequential.from_sequences(lambda level: ts.MeanMonitor(confidence_level=level))
    assert stream.update(x).result().guarantee == "approximate"
    assert STREAMS["template"]().update(x).result().guarantee == "finite-sample"


def test_template_groups_must_use_the_level_that_they_are_given():
    with pytest.raises(ValueError, match=r"but used 0\.95"):
        Sequential.from_sequences(lambda _: ts.MeanMonitor(sigma=1), confidence_level=1 - 1e-9)


def test_budgeted_garbage_in_one_group_does_not_refute_the_bound(rng):
    x = rng.normal(size=9000)
    x[np.flatnonzero(deal(0, 9000, 9, 0) == 0)[:4]] = 1e9
    result = ts.mean(x, moment=(1.5, 1), outliers=4, anytime=True, method="median-of-means")
    assert -1 < result.low < 0 < result.high < 1


@pytest.mark.parametrize("batch", [1, 700, 6000])
def test_segments_equal_separate_monitors(rng, batch, tmp_path):
    values, labels = rng.lognormal(size=6000), rng.choice(["a", "b", "NA"], 6000)
    values[::50] = np.nan
    first, second = ts.SegmentMonitor(outliers=1), ts.SegmentMonitor(outliers=1)
    for start in range(0, 6000, batch):
        part = slice(start, start + batch)
        (first if start % 2 else second).update(values[part], labels[part])
    first.merge(second).save(tmp_path / "s.json")
    loaded = ts.SegmentMonitor.load(tmp_path / "s.json")
    assert sorted(loaded) == ["NA", "a", "b"]
    for label, result in loaded.result().items():
        expected = ts.mean(values[labels == label], anytime=True, outliers=1)
        assert agree(result, expected)
        assert agree(loaded[label].result(), expected)
        assert result.missing == expected.missing


def test_a_segment_is_a_live_view():
    segments = ts.SegmentMonitor().update([1, 2], pd.Series([7, 8], dtype="category"))
    view = segments[7].update(3.0)
    segments.update(5, 7)
    assert view.result().estimate == segments.result()[7].estimate == 3
    assert segments[8].result().n == 1
    with pytest.raises(ValueError, match="itself"):
        view.merge(segments[7])
    with pytest.raises(KeyError, match="7, 8"):
        segments[9]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 2], ["new"]),
        ([1, 2], ["new", None]),
        ([1, np.inf], "new"),
        ([1, 2], ["new", 1]),
        (1, np.nan),
    ],
)
def test_bad_segment_input_changes_nothing(values, labels):
    segments = ts.SegmentMonitor().update(1, "a")
    before = segments.to_json()
    with pytest.raises((ValueError, TypeError), match=r"labels|values"):
        segments.update(values, labels)
    assert segments.to_json() == before
