"""The commands with `--db`."""

import socket
import sys

import duckdb
import engines
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

COMMANDS = {
    "mean": ["mean", "spend"],
    "where": ["mean", "spend", "--where", "shop=o'hare", "--where", "arm=1", "--missing", "zero"],
    "compare": ["compare", "spend", "--arm", "arm", "--control", "0", "--covariate", "shop"],
    "scorecard": [
        "compare",
        "--metric",
        "spend",
        "--metric",
        "typo",
        "--arm",
        "arm",
        "--control",
        0,
    ],
    "segments": ["mean", "spend", "--by", "shop"],
    "plan": ["plan", "spend", "--lift", 0.2],
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    spend = pa.array(rng.lognormal(size=2000), mask=rng.random(2000) < 0.1)
    shop = rng.choice(["O'Hare", "x"], 2000)
    return pa.table({"Spend": spend, "arm": rng.integers(0, 2, 2000), "shop": shop})


@pytest.fixture(
    scope="module",
    params=[
        "duckdb",
        pytest.param("postgres", marks=[pytest.mark.servers, pytest.mark.xdist_group("postgres")]),
    ],
)
def database(request, table, tmp_path_factory):
    """A URL that allows only reading, and the table's name."""
    if request.param == "postgres":
        with engines.postgres_server() as urls:
            yield urls[1], "public." + engines.in_postgres(urls, table).op().name
        return
    path = tmp_path_factory.mktemp("db") / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.from_arrow(table).create("t")
    yield f"duckdb://{path}", "main.t"


def figures(fields):
    if isinstance(fields, dict):
        return [number for value in fields.values() for number in figures(value)]
    return [fields] if isinstance(fields, float) else []


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_table_gives_what_its_file_does(cli, database, table, tmp_path, command):
    url, name = database
    pyarrow.csv.write_csv(table, tmp_path / "t.csv")
    verb, *arguments = command
    found = cli(verb, name, *arguments, "--db", url, "--json")
    expected = cli(verb, tmp_path / "t.csv", *arguments, "--json")
    assert len(found.objects) == len(expected.objects) > 0, found.err
    for ours, theirs in zip(found.objects, expected.objects, strict=True):
        assert figures(ours) == pytest.approx(figures(theirs), rel=1e-9)
    assert cli(verb, name, *arguments, "--db", url).status == 0


def test_an_unknown_table_or_column_gets_one_line(cli, database):
    url, name = database
    for arguments, words in [
        (["nowhere", "spend"], "no table 'nowhere'"),
        ([name, "cost"], "no column 'cost'; the columns are 'Spend'"),
        ([name, "shop"], "must hold real numbers"),
    ]:
        run = cli("mean", *arguments, "--db", url)
        assert (run.status, run.err.count("\n")) == (2, 1)
        assert words in run.err


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password=hunter2&hunter=1",
        "postgres://127.0.0.1:hunter2/x@127.0.0.1:{port}/db",
        "nonsense://me@corp:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_a_failed_connection_shows_no_password(cli, url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = url.format(port=closed.getsockname()[1])
        runs = [cli("mean", "t", "x", "--db", url), cli("mean", url, "x")]
    for run in runs:
        assert (run.status, run.err.count("\n")) == (2, 1)
        assert "hunter2" not in run.err


def test_no_database_file_is_made(cli, tmp_path):
    assert "names no file" in cli("mean", "t", "x", "--db", f"duckdb://{tmp_path}/a.duckdb").err
    assert not list(tmp_path.iterdir())


def test_a_missing_driver_is_named(cli, monkeypatch):
    url = "mysql://me@127.0.0.1:1/db"
    monkeypatch.setitem(sys.modules, "ibis.backends.mysql", None)
    assert "ibis-framework[mysql]" in cli("mean", "t", "x", "--db", url).err
    monkeypatch.setitem(sys.modules, "ibis", None)
    assert "sql extra" in cli("mean", "t", "x", "--db", url).err
