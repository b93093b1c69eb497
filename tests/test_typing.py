from pathlib import Path

from mypy import api

ROOT = Path(__file__).parent.parent


def test_public_types_are_real(monkeypatch):
    monkeypatch.chdir(ROOT)
    report, errors, status = api.run(["--follow-imports=silent", "tests/public_types.pyi"])
    assert status == 0, report + errors
