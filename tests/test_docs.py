"""Every example in the docs runs, and prints what the docs show."""

import doctest
import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tailsafe as ts

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(p.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names, runner = {}, doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for kind, block in BLOCK.findall(page.read_text("utf-8")):
        if kind == "pycon":
            block = block.replace("\n\n", "\n<BLANKLINE>\n")
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert runner.run(examples, clear_globs=False).failed == 0
            names = examples.globs
        else:
            for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                command, _, shown = entry.partition("\n")
                assert subprocess.check_output(command, shell=True, text=True) == shown


def test_the_table_of_sources_names_real_functions_and_tests():
    tests = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/*.py"))
    rows = re.findall(
        r"^\| (?:Note|Paper) \|.*?\|(.*?)\| `(\w+)` \|",
        (ROOT / "docs/sources.md").read_text("utf-8"),
        re.MULTILINE,
    )
    assert len(rows) > 20
    for functions, test in rows:
        assert f"def {test}(" in tests
        for name in re.findall(r"`([\w.]+)`", functions.partition(" with ")[0]):
            assert callable(functools.reduce(getattr, name.split("."), ts))


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"::: tailsafe\.(\w+)", (ROOT / "docs/reference.md").read_text("utf-8"))
    assert sorted(listed) == sorted([*ts.__all__, "learn"])
