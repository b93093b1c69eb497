"""Logs that grow, are rotated, and hold stray lines."""

import gzip
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import COMMAND, agree, run_python

import tailsafe as ts
from tailsafe.files import log as log_module

HEADER = "id,v\n"


def rows(start, stop):
    return "".join(f"{i},{i}.5\n" for i in range(start, stop))


def append(path, text):
    with path.open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def total(look):
    return look.n, round(look.result.sample_mean * look.n, 6)


def of_first(n):
    return n, n * n / 2


@pytest.fixture
def follow(monkeypatch, tmp_path):
    """Start following; each `next` then gives the look at the writer's next pause."""
    monkeypatch.setattr(log_module, "_POLL_SECONDS", 0)

    def start(path, column="v", **options):
        return ts.watch(path, column, follow=True, every=10**6, state=tmp_path / "s", **options)

    return start


@pytest.fixture
def once(cli, tmp_path):
    return lambda *arguments: cli("watch", *arguments, "--json", "--state", tmp_path / "s")


def test_an_unended_line_waits(once, write):
    log = write("id,v\n1,10\n2,20\n3,1")
    [first] = once(log, "v").objects
    assert first["n"] == 2
    assert "no end yet" in first["notes"][-1]
    append(log, "234.5\n")
    assert once(log, "v").objects[-1]["sample_mean"] == pytest.approx(1264.5 / 3)


@pytest.mark.parametrize("bad", ["7,\n", "7,x,y\n", '7,"x\n', "seven,a\n"])
def test_rows_before_a_fault_are_saved_and_it_can_be_mended(once, write, tmp_path, bad):
    good = "v,arm\n" + "1,a\n2,b\n" * 250
    arguments = (write(good + bad + "3,a\n"), "v", "--arm", "arm", "--control", "a")
    assert "row 502" in once(*arguments).err
    assert sum(r.n for r in ts.SegmentMonitor.load(tmp_path / "s").result().values()) == 500
    write(good + "7,a\n3,a\n")
    assert once(*arguments).objects[-1]["control"]["n"] == 252


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_any_file_may_grow_or_be_empty(once, cli, write, suffix):
    def first(n):
        text = (HEADER + rows(0, n)).encode()
        return write(gzip.compress(text) if suffix.endswith("gz") else text, f"first{suffix}")

    second = write("", "second.csv")
    assert cli("watch", first(10), second, "v").status == 0
    assert once(first(10), second, "v").objects[-1]["n"] == 10
    append(second, HEADER + rows(20, 30))
    once(first(15), second, "v")
    assert once(first(20), second, "v").objects[-1]["sample_mean"] == 15


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stop_within_quoted_rows_resumes_exactly(once, write, end):
    lines = ["A title", "note;v", *(f'"two{end}lines";{i},5' for i in range(400)), ""]
    log = write("\ufeff" + end.join(lines))
    assert once(log, "v", "--above", 1).status == 10
    assert once(log, "v").objects[-1]["sample_mean"] == 200


@pytest.mark.parametrize("header", [HEADER, "", "v,id\n"], ids=["header", "none", "swapped"])
@pytest.mark.parametrize("is_down", [False, True], ids=["live", "down"])
def test_renaming_loses_nothing(follow, write, header, is_down):
    def new_rows(start, stop):
        swapped = "".join(f"{i}.5,{i}\n" for i in range(start, stop))
        return header + (swapped if header.startswith("v") else rows(start, stop))

    log = write(HEADER + rows(0, 10))
    looks = follow(log)
    assert total(next(looks)) == of_first(10)
    if is_down:
        looks.close()
        looks = follow(log)
    append(log, rows(10, 20))
    os.utime(log, (1, 1))
    log.rename(f"{log}.2")
    write(new_rows(20, 30), "data.csv.1")
    write(new_rows(30, 40))
    assert total(next(looks)) == of_first(40)


def test_the_old_file_is_read_until_the_new_one_is_written_to(follow, write):
    log = write(HEADER + rows(0, 10))
    looks = follow(log)
    next(looks)
    old = log.rename(log.with_name("old"))
    write("")
    append(old, rows(10, 20) + "20,2")
    assert total(next(looks)) == of_first(20)
    append(log, "0.5\n")
    assert total(next(looks)) == of_first(21)


@pytest.mark.parametrize("is_copied", [True, False])
def test_truncation_is_noticed_even_after_the_file_has_grown_again(follow, write, is_copied):
    log = write(HEADER + rows(0, 10))
    looks = follow(log)
    next(looks)
    if is_copied:
        append(log, rows(10, 20))
        shutil.copy(log, f"{log}.1")
    write(HEADER + rows(20 if is_copied else 10, 90))
    look = next(looks)
    assert total(look) == of_first(90)
    assert ("rotation-gap" in [note.code for note in look.notes]) != is_copied


def test_a_restart_does_not_read_the_log_again(follow, write, monkeypatch):
    monkeypatch.setattr(log_module.rotation, "_CHECKED_BYTES", 2000)
    log = write(HEADER + rows(0, 9000))
    next(follow(log))
    with log.open("r+b") as file:
        file.seek(40_000)
        file.write(b"garbage")
    append(log, rows(9000, 9001))
    look = next(follow(log))
    assert total(look) == of_first(9001)
    assert "stray-lines" not in [note.code for note in look.notes]


@pytest.mark.parametrize(
    "stray",
    [b"panic!\n", b"1,2,3\n", b'1,"open\n', b"1,\xff\n", b"id,v\n", b"Total,9\n", b"1,inf\n"],
)
def test_a_stray_line_is_counted_and_shown(follow, write, stray):
    log = write((HEADER + rows(0, 50)).encode() + stray + rows(50, 100).encode() + stray)
    append(log, rows(100, 150))
    look = next(follow(log))
    assert total(look) == of_first(150)
    assert "2 stray lines skipped. The first: row 52" in look.notes[-1]


def test_common_strays_stop_a_watch_which_can_then_go_on(follow, write):
    log = write(HEADER + rows(0, 50) + "new format\n" * 100)
    with pytest.raises(ValueError, match="format may have changed"):
        next(follow(log))
    append(log, rows(50, 60))
    assert total(next(follow(log))) == of_first(60)


def test_a_mistyped_column_is_refused_and_binds_no_later_run(follow, write):
    log = write(HEADER + rows(0, 50))
    with pytest.raises(ValueError, match="no column 'w'"):
        next(follow(log, "w"))
    assert next(follow(log)).n == 50


def test_a_json_log_with_nested_keys_and_durations(follow, write, cli):
    taken = ["0", "250ms", "1.5s", "750µs", "1m30s", "1h 2m"]
    events = [{"route": "/Pay", "http": {"took": each}} for each in taken]
    events += [{"route": "/home", "http": {"took": "9s"}}, {"message": "started"}]
    log = write("".join(json.dumps(event) + "\n" for event in events), "app.log")
    look = next(follow(log, "http.took", format="jsonl", where={"route": "/pay"}))
    assert total(look) == (6, 250 + 1500 + 0.75 + 90_000 + 3_720_000)
    assert "read in ms" in look.notes[-1]
    assert "'http.took'" in cli("mean", log, "took", "--format", "jsonl").err


@pytest.mark.parametrize("cells", ["5ms\n7\n", "5m\n6m\n", "7\n8\n5ms\n"])
def test_a_unit_is_never_guessed(cli, write, cells):
    assert cli("mean", write(f"v\n{cells}"), "v").status == 2


def test_where_picks_rows_in_every_command(rng, cli, write):
    x = rng.lognormal(size=600).round(3)
    lines = [f"{'abc'[i % 3]},{i % 2}.0,{i % 5},{x[i]}\n" for i in range(600)]
    every = write("site,arm,age,v\n" + "".join(lines) + "d,0,1,oops\n")
    chosen = write("site,arm,age,v\n" + "".join(n for n in lines if n[0] != "c"), "chosen.csv")
    commands = {
        "mean": ["v", "--by", "site"],
        "watch": ["v"],
        "compare": ["v", "--arm", "arm", "--control", "0"],
        "plan": ["v", "--lift", 0.5],
    }
    where = ["--where", "SITE=A", "--where", "site=b"]
    for command, arguments in commands.items():
        assert cli(command, every, *arguments, *where).out == cli(command, chosen, *arguments).out
    assert "400" in cli("check", every, "v", *where).out
    assert "400" in cli("fit", every, "--formula", "v ~ age", *where).out
    assert cli("mean", every, "v", *where, "--where", "arm=1", "--json").objects[0]["n"] == 200
    assert "no row has site=z" in cli("mean", every, "v", "--where", "site=z").err


def test_the_command_follows_until_it_is_stopped(write, tmp_path):
    log = write(HEADER + rows(0, 10))
    command = [*COMMAND, "watch", log, "v", "--follow", "--json", "--state", tmp_path / "s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert json.loads(process.stdout.readline())["n"] == 10
        append(log, rows(10, 100))
        assert json.loads(process.stdout.readline())["n"] == 100
        process.terminate()
        assert process.wait(60) == 143


# It writes a few random pieces for each line that it reads, and rotates the log if told to.
WRITER = """
import os, random, sys
random.seed(1)
pending = open("rows", "rb").read()
def write(data):
    with open("log", "ab") as log:
        log.write(data)
write(b"id,v\\n")
for number, order in enumerate(sys.stdin):
    print(flush=True)
    for piece in range(6):
        if order == "rotate\\n" and piece == 3:
            end = pending.index(b"\\n") + 1 if number % 2 else 0  # Or within a line.
            write(pending[:end])
            os.rename("log", f"log.{number}")
            write(b"id,v\\n" if end else b"")
            pending = pending[end:]
        size = random.randrange(120)
        write(pending[:size])
        pending = pending[size:]
write(pending)
"""

KILLER = """
import itertools, os, random, signal, subprocess, sys
import tailsafe as ts
from tailsafe.files import log
log._POLL_SECONDS = 0
random.seed(2)

def watch(fatal=None, **options):
    # A moment is a call or a return, so the kills do not depend on the machine's speed.
    moments = itertools.count()
    sys.setprofile(lambda *_: next(moments) == fatal and os.kill(os.getpid(), signal.SIGKILL))
    list(ts.watch("log", "v", state="s", every=50, **options))
    sys.setprofile(None)

writer = subprocess.Popen([sys.executable, "writer.py"], stdin=-1, stdout=-1, text=True)
def order(word):
    print(word, file=writer.stdin, flush=True)
    writer.stdout.readline()

order("write")
order("write")
watch()  # Also loads everything, so that each child starts at once.
for _ in range(200):
    fatal = int(2 ** random.uniform(9, 14))
    order(random.choice(["rotate", "write", "write"]))
    if os.fork() == 0:
        try:
            watch(fatal, follow=True)
        finally:
            os._exit(1)
    assert os.wait()[1] == signal.SIGKILL
writer.communicate()
watch()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_kills_and_rotations_lose_nothing_and_count_nothing_twice(rng, tmp_path):
    values = rng.lognormal(size=9000).round(5)
    (tmp_path / "rows").write_text("".join(f"{i},{x}\n" for i, x in enumerate(values)))
    (tmp_path / "writer.py").write_text(WRITER)
    run_python(KILLER, cwd=tmp_path, env=os.environ | {"TAILSAFE_NUM_THREADS": "1"})
    result = ts.MeanMonitor.load(tmp_path / "s").result()
    assert len(list(tmp_path.glob("log.*"))) > 50
    assert result.n == 9000
    assert agree(result, ts.mean(np.array(values), anytime=True))


def test_other_logs_and_copies_are_not_taken_for_rotations(follow, write):
    log = write(HEADER + rows(0, 10), "web1.log")
    looks = follow(log)
    next(looks)
    old = log.rename(f"{log}.1")
    os.utime(old, (1, 1))
    shutil.copy(old, f"{log}.20270104")
    write(HEADER + rows(500, 600), "web2.log.1")
    write(HEADER + rows(10, 20), "web1.log")
    assert total(next(looks)) == of_first(20)


def test_a_log_that_was_empty_may_be_copied_and_truncated(follow, write):
    log = write("")
    os.utime(log, (1, 1))
    assert next(follow(log)).n == 0
    write(HEADER + rows(0, 10), "data.csv.1")
    write(HEADER + rows(10, 20))
    assert total(next(follow(log))) == of_first(20)


def test_a_whole_object_that_lacks_its_line_end_outlasts_a_rotation(follow, write):
    log = write('{"v": 0.5}\n{"v": 1.5}', "a.jsonl")
    looks = follow(log)
    next(looks)
    log.rename(f"{log}.1")
    write('{"v": 2.5}\n', "a.jsonl")
    assert total(next(looks)) == of_first(3)


def test_a_filter_that_matches_nothing_says_so_until_it_does(follow, write, cli, tmp_path):
    log = write("route,v\n/pay,1\n/pay,2\n")
    note = "No row so far has route=/typo."
    assert note in cli("watch", log, "v", "--where", "route=/typo", "--state", tmp_path / "t").out
    looks = follow(log, where={"route": "/typo"})
    assert note in next(looks).notes
    with log.open("a") as file:
        file.write("/typo,3\n")
    assert note not in next(looks).notes
