import numpy as np
import pandas as pd
import pytest
from helpers import limits
from scipy import stats

import tailsafe as ts


def codes(result):
    return [note.code for note in result.notes]


def spending(rng, n, share=0.5):
    return rng.lognormal(0, 2, n) * (rng.random(n) < share)


def trimmed_mean(x):
    nonzero = np.sort(x[x > 0])
    n_kept = 0.95 * len(nonzero)
    weights = (n_kept - np.arange(len(nonzero))).clip(0, 1)
    return weights @ nonzero / n_kept * len(nonzero) / len(x)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_lift_is_that_of_the_trimmed_means(rng, scale):
    a, b = spending(rng, 9000), 1.1 * spending(rng, 7001)
    result = ts.compare(scale * a, scale * b, tail="proportional")
    assert result.lift.estimate == pytest.approx(trimmed_mean(b) / trimmed_mean(a) - 1, abs=1e-5)
    assert codes(result) == ["proportional"]
    assert "move in proportion" in repr(result)


@pytest.mark.parametrize(("scale", "share"), [(1.1, 0.5), (1, 0.55)], ids=["scaling", "conversion"])
def test_it_covers_and_is_narrower(rng, scale, share):
    covered, ratios = [], []
    for _ in range(300):
        a, b = spending(rng, 4000), scale * spending(rng, 4000, share)
        lift = ts.compare(a, b, tail="proportional").lift
        free = ts.compare(a, b).lift
        covered.append(lift.low <= 0.1 <= lift.high)
        ratios.append((lift.high - lift.low) / (free.high - free.low))
    assert np.mean(covered) >= 0.92
    assert np.median(ratios) < 0.6


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (lambda rng: rng.choice([0.0, 10, 50], 5000), "tied"),
        (lambda rng: spending(rng, 100, 0.1), "fewer than"),
    ],
)
def test_unfit_data_get_the_plain_test(rng, draw, reason):
    a, b = draw(rng), draw(rng)
    result = ts.compare(a, b, tail="proportional")
    assert list(limits(result.lift)) == list(limits(ts.compare(a, b).lift))
    assert any(reason in note.text for note in result.notes)


def test_a_tail_that_contradicts_it_gets_the_plain_test(rng):
    a, b = rng.lognormal(0, 1, (2, 50_000))
    b[b > stats.lognorm(1).ppf(0.99)] *= 3
    result = ts.compare(a, b, tail="proportional")
    assert (result.verdict, codes(result)) == ("higher", ["not-proportional"])


def test_frames_and_files_agree_with_arrays(rng, cli, tmp_path):
    a, b = spending(rng, 3000), 1.4 * spending(rng, 3000)
    expected = ts.compare(a, b, tail="proportional", margin=0.05)
    assert expected.difference.low > 0
    assert expected.pvalue < expected.margin_pvalue
    frame = pd.DataFrame({"y": np.r_[a, b], "arm": np.repeat(["a", "b"], 3000)})
    found = ts.compare_by(frame, "y", arm="arm", control="a", tail="proportional")["b"]
    assert limits(found.lift) == pytest.approx(limits(expected.lift))
    both, old, new = (tmp_path / f"{name}.csv" for name in ("both", "old", "new"))
    for path, rows in ((both, frame), (old, frame[:3000]), (new, frame[3000:])):
        rows.to_csv(path, index=False)
    for arguments in ([both, "y", "--arm", "arm", "--control", "a"], [old, new, "y"]):
        [row] = cli("compare", *arguments, "--tail", "proportional", "--json").objects
        assert row["lift"]["low"] == pytest.approx(expected.lift.low)


@pytest.mark.parametrize("option", [{"anytime": True}, {"sigma": 3}, {"minimum": 0}])
def test_what_its_variance_does_not_cover_is_refused(rng, option):
    with pytest.raises(ValueError, match="proportional"):
        ts.compare(*rng.lognormal(size=(2, 500)), tail="proportional", **option)


def test_negative_values_are_refused(rng):
    with pytest.raises(ValueError, match="at least 0"):
        ts.compare(*rng.normal(size=(2, 500)), tail="proportional")
