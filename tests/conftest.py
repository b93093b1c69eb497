import json
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tailsafe.cli.app import main
from tailsafe.files import chunks
from tailsafe.kernels import jit

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(20240909)


@pytest.fixture(params=["always", "never"], ids=["compiled", "uncompiled"])
def each_tier(request, monkeypatch):
    monkeypatch.setattr(jit.process, "mode", request.param)


@pytest.fixture(params=[2**21, 7], ids=["one piece", "tiny pieces"])
def any_piece_size(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", request.param)


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tailsafe", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Run(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
