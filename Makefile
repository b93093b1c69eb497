PYTHON ?= python3
BIN := .venv/bin
# A folder of real data sets for `make study` and `make tuning`; see docs/benchmarks.md.
DATA ?=

.PHONY: demo test test-engines check docs wheel bench study tuning

demo: .venv/base
	$(BIN)/tailsafe mean examples/rand_spending.csv spend

test: .venv/test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

test-engines: .venv/engines
	bash .ci/install-engines
	$(BIN)/pytest -q -n 2 --dist loadgroup -m servers tests/test_engines.py tests/test_database.py

check: .venv/test .venv/check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/check
	$(BIN)/zensical build --strict

wheel: .venv/check
	rm -rf dist
	$(BIN)/python -m build
	bash .ci/try-install "$(CURDIR)"/dist/*.whl

bench: .venv/bench
	$(BIN)/pip install --quiet --no-build-isolation hdmedians || echo "Skipping hdmedians: it needs a C compiler."
	$(BIN)/python benchmarks/speed.py $(ONLY)

study: .venv/bench
	$(BIN)/python benchmarks/study.py $(if $(DATA),--data "$(DATA)") $(ONLY)

tuning: .venv/bench
	$(BIN)/python benchmarks/tuning.py $(if $(DATA),--data "$(DATA)") $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/engines .venv/check .venv/bench: .venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
