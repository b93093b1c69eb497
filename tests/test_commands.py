import io
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import run_python

import tailsafe as ts
from tailsafe.base import extras


@pytest.fixture
def frame(rng):
    user = rng.integers(0, 900, 3000)
    arm = np.array(["Control", "[red]x", "=1+1"])[user % 3]
    spend = (rng.lognormal(2, 1, 3000) * np.where(user % 3 == 1, 2, 1)).round(2)
    return pd.DataFrame(
        {"user": user, "arm": arm, "size": user % 11, "spend": spend, "before": user % 7}
    )


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ([], {}),
        (
            ["--sigma", 50, "--anytime", "--horizon", 900],
            {"sigma": 50, "anytime": True, "horizon": 900},
        ),
        (["--moment", 1.5, 200, "--outliers", 2], {"moment": (1.5, 200), "outliers": 2}),
        (
            ["--method", "median-of-means", "--n-groups", 9],
            {"method": "median-of-means", "n_groups": 9},
        ),
    ],
)
def test_mean_gives_the_same_figures_as_python(cli, path, frame, arguments, options):
    assert cli("mean", path, "SPEND", *arguments).out == f"{ts.mean(frame.spend, **options)}\n"


def test_json_has_the_fields_of_the_result_and_null_for_unbounded(cli, path, frame):
    [found] = cli("mean", path, "spend", "--alternative", "greater", "--json").objects
    assert found == ts.mean(frame.spend, alternative="greater").to_dict() | {"high": None}


def test_standard_input_and_several_files(cli, write, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x;y\n1,5;0\n")))
    [found] = cli("mean", write("y,X\n0,2.5\n0,\n"), "-", "x", "--json").objects
    assert (found["estimate"], found["n"], found["missing"]) == (2, 2, 1)


def test_mean_by_segment(cli, path, frame, tmp_path):
    expected = ts.mean_by(frame, "spend", by="size", unit="user")
    for name, read in ("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet):
        run = cli(
            "mean",
            path,
            "spend",
            "--by",
            "size",
            "--unit",
            "user",
            "--json",
            "--output",
            tmp_path / name,
        )
        assert np.allclose(read(tmp_path / name)["high"], expected["high"])
    assert [row["size"] for row in run.objects] == list(map(str, range(11)))
    assert "\n[red]x   0 " in cli("mean", path, "spend", "--by", "arm,size").out


@pytest.mark.parametrize(
    "options", [{}, {"covariate": "before"}, {"unit": "user", "denominator": "size"}], ids=str
)
def test_compare_gives_the_same_figures_as_python(cli, path, frame, options):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    expected = ts.compare_by(frame, "spend", arm="arm", control="Control", **options)
    assert (
        cli("compare", path, "spend", "--arm", "arm", "--control", "control ", *flags).out
        == f"{expected}\n"
    )
    assert "[red]x against Control: higher" in repr(expected)
    assert "one look" in repr(expected)


def test_watching_an_experiment_resumes_and_matches_compare(cli, frame, tmp_path):
    arguments = ("spend", "--arm", "arm", "--control", "control", "--json")
    for rows in (2, 1234, 3000):
        frame[:rows].to_csv(tmp_path / "log.csv", index=False)
        run = cli(
            "watch", tmp_path / "log.csv", *arguments, "--state", tmp_path / "s", "--every", 700
        )
    final = cli("compare", tmp_path / "log.csv", *arguments, "--anytime").objects
    for watched, compared in zip(
        sorted(run.objects[-2:], key=lambda o: o["arm"]), final, strict=True
    ):
        assert watched["difference"]["low"] == pytest.approx(compared["difference"]["low"])
        assert watched["treatment"]["n"] == compared["treatment"]["n"]
    assert cli("watch", tmp_path / "log.csv", *arguments, "--above", 0).status == 10


def test_an_arm_that_begins_with_a_missing_value_does_not_end_the_watch(cli, write):
    run = cli(
        "watch",
        write("arm,x\na,1\nb,\na,2\nb,3\n"),
        "x",
        "--arm",
        "arm",
        "--control",
        "a",
        "--every",
        1,
    )
    assert run.status == 0
    assert "n = 1 against 2, missing 1 against 0" in run.out.splitlines()[-2]


def test_check_names_rows_of_the_file(cli, write, rng):
    cells = [f"{value:.3f}" for value in rng.normal(50, 5, 300)]
    cells[100] = "9000"
    path = write("Title\n\nid,x\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))
    assert "Row 104 (9000)" in cli("check", path, "x").out
    [found] = cli("check", path, "x", "--json").objects
    assert (found["dominant_rows"], found["backtest"]["n"]) == ([104], 300)


@pytest.mark.parametrize(
    "arguments",
    [
        ["mean"],
        ["mean", "--by", "arm"],
        ["watch"],
        ["check", "--n", 50],
        ["compare", "--arm", "arm", "--control", "Control"],
    ],
)
def test_plots_are_written(cli, path, tmp_path, arguments, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert (
        cli(arguments[0], path, "spend", *arguments[1:], "--plot", tmp_path / "p.png").status == 0
    )
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mean", "nowhere.csv", "x"], "nowhere.csv: No such file"),
        (["mean", "{}", "price"], "the columns are 'user', 'arm'"),
        (["mean", "{}", "arm"], "row 2, column 'arm'"),
        (["mean", "{}", "{}", "spend"], "named twice"),
        (["mean", "{}", "spend", "--sigma", 0.01], "contradict sigma"),
        (["mean", "{}", "spend", "--confidence-level", 95], "got 95"),
        (["mean", "{}", "spend", "--encoding", "klingon"], "not a text encoding"),
        (["mean", "{}", "spend", "--plot", "p.doc"], "--plot must end in"),
        (["mean", "{}", "spend", "--output", "{}"], "would destroy"),
        (
            ["compare", "{}", "spend", "--arm", "arm", "--control", "old"],
            "'=1+1', 'Control', '[red]x'",
        ),
        (
            ["compare", "{}", "spend", "--arm", "arm", "--control", "control", "--split", "50"],
            "LABEL=SHARE",
        ),
        (
            ["watch", "{}", "spend", "--arm", "arm", "--control", "old"],
            "'old' is not among the arms",
        ),
        (["watch", "{}", "spend", "--arm", "arm"], "go together"),
        (["watch", "{}", "spend", "--where", "arm=old"], "no row has arm=old"),
        (["mean", "orders", "spend", "--db", "duckdb://a.duckdb", "--last-row", 9], "for files"),
        (["fit", "{}", "--formula", "spend ~ size", "--categories", "before"], "names 'before'"),
        (["fit", "{}", "--formula", "spend ~ size", "--categories", "spend"], "names 'spend'"),
        (
            ["fit", "{}", "spend", "--features", "size", "--confidence-level", 0.9],
            "needs --formula",
        ),
        (["watch", "{}", "spend", "--above", 1, "--alternative", "less"], "never be met"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(cli, path, arguments, message):
    before = path.read_bytes()
    run = cli(*(path if argument == "{}" else argument for argument in arguments))
    assert (run.status, path.read_bytes()) == (2, before)
    assert message in run.err.splitlines()[-1]


@pytest.mark.parametrize("bug", [TypeError, ValueError, KeyError])
def test_a_bug_of_ours_is_told_apart_from_bad_input(cli, path, monkeypatch, bug):
    def broken(*_, **__):
        raise bug("a slip")

    monkeypatch.setattr(ts, "mean", broken)
    run = cli("mean", path, "spend")
    assert run.status == 1
    assert "Traceback" in run.err
    assert "not in your input" in run.err


def test_a_command_does_not_load_pandas_and_does_not_block_it(path):
    out = run_python(
        "import sys; from tailsafe.cli.app import app\n"
        f"app(['mean', {str(path)!r}, 'spend', '--by', 'arm'], standalone_mode=False)\n"
        "print('pandas' in sys.modules)\n"
        "import pyarrow as pa; print(pa.table({'x': [1, 2]}).to_pandas().x.sum())"
    )
    assert out.split()[-2:] == ["False", "3"]


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[xlsx\]"'):
        extras.require("openpyxl", "xlsx")


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [("watch", "--plot", "p.doc"), ("mean", "--plot", "picture"), ("mean", "--output", "t.txt")],
)
def test_a_bad_name_to_write_is_refused_before_any_work(cli, path, tmp_path, command, option, name):
    run = cli(command, path, "spend", option, tmp_path / name)
    assert (run.status, run.out) == (2, "")
    assert f"{option} must end in" in run.err


def test_the_label_nan_leaves_numbers_in_order(cli, write):
    run = cli("mean", write("k,x\n10,1\nNaN,1\n9,1\n2,1\n"), "x", "--by", "k", "--json")
    assert [row["k"] for row in run.objects] == ["2", "9", "10", "NaN"]


def test_files_as_arms_each_have_their_own_notes(cli, write):
    old, new = (write("k,x\na,1\nb,\nc,4\n", name) for name in ("old.csv", "new.csv"))
    run = cli("compare", old, new, "x", "--missing", "zero")
    for path in (old, new):
        assert f"{path}: 1 missing value counted as 0." in run.out


def test_check_on_a_constant_column(cli, write):
    assert "The t-interval holds its level" in cli("check", write("0.1\n" * 300)).out
    assert "Every value is 0" in cli("check", write("0\n" * 300)).out
