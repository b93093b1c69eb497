"""The compile cache, and what it assumes about Numba. Whatever its state, the answer comes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import COMMAND, run_python

import tailsafe as ts
from tailsafe.cli import warm_up
from tailsafe.kernels import jit, vectors

# A small kernel with several signatures, which says whether it had to be compiled.
SMALL_KERNEL = """
import sys, numpy as np
from tailsafe.kernels import jit, vectors
jit.process.mode = "always"
compiles = []
jit.process.before_compiling = lambda: compiles.append(1)
for kind in sys.argv[1:] or ["f8"]:
    assert vectors.length(np.array([3, 4], kind)) == 5
print("compiled" if compiles else "loaded")
"""


def with_cache(folder):
    return os.environ | {"NUMBA_CACHE_DIR": str(folder)}


def run_kernel(folder):
    return run_python(SMALL_KERNEL, env=with_cache(folder)).strip()


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert run_kernel(folder) == "compiled"
    return folder


def test_a_later_process_loads_what_an_earlier_one_compiled(filled):
    assert run_kernel(filled) == "loaded"


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-999], flip_a_bit])
def test_a_damaged_archive_is_replaced(filled, tmp_path, damage):
    folder = shutil.copytree(filled, tmp_path / "cache")
    [archive] = folder.glob("*/*.zip")
    archive.write_bytes(damage(archive.read_bytes()))
    assert [run_kernel(folder), run_kernel(folder)] == ["compiled", "loaded"]


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()  # A file where a folder is needed stops even a superuser.
    assert run_kernel(tmp_path / "file") == "compiled"


def test_a_full_disk(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    environment = with_cache(tmp_path) | {"PYTHONDONTWRITEBYTECODE": "1"}
    assert run_python(full + SMALL_KERNEL, env=environment).strip() == "compiled"


def test_several_first_runs_at_once_leave_a_sound_cache(tmp_path):
    command = [sys.executable, "-c", SMALL_KERNEL]
    options = {"env": with_cache(tmp_path), "text": True}
    runs = [subprocess.Popen([*command, kind], **options) for kind in ("f8", "f4", "f8")]
    assert [run.wait() for run in runs] == [0, 0, 0]
    subprocess.run([*command, "f8", "f4"], check=True, **options)
    assert subprocess.check_output([*command, "f4", "f8"], **options).strip() == "loaded"


def test_only_a_change_to_a_kernel_file_renames_the_cache(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(ts.__file__).parent, tmp_path / "tailsafe", ignore=ignored)

    def folder_after_editing(file):
        with open(package / file, "a") as source:
            source.write("\n")
        code = "from tailsafe.kernels import cache; print(cache.writable_folder())"
        return run_python(code, cwd=tmp_path)

    first = folder_after_editing("base/text.py")
    assert folder_after_editing("means/mean.py") == first
    assert folder_after_editing("kernels/sums.py") != first


def test_other_packages_keep_their_own_cache_folder():
    before = numba.config.CACHE_DIR
    assert vectors.length(np.array([3, 4], "f4")) == 5
    assert before == numba.config.CACHE_DIR


def test_the_compile_command_fills_the_cache_with_every_kernel():
    # In the usual place, where the other tests have already compiled most of it.
    printed = subprocess.check_output([*COMMAND, "compile"], text=True)
    folder = Path(printed.strip().removeprefix("The cache is in "))
    source = "".join(path.read_text() for path in Path(vectors.__file__).parent.glob("*.py"))
    assert len(list(folder.glob("*.zip"))) == source.count("\n@kernel(") > 15


def test_the_warm_up_calls_every_kernel_itself(monkeypatch):
    """The cache alone cannot show that, as other tests fill it too."""
    called, call = set(), jit.Kernel.__call__
    monkeypatch.setattr(
        jit.Kernel,
        "__call__",
        lambda own, *arguments: called.add(own.name) or call(own, *arguments),
    )
    for job in warm_up.JOBS.values():
        job()
    source = "".join(path.read_text() for path in Path(vectors.__file__).parent.glob("*.py"))
    assert len(called) == source.count("\n@kernel(")
