PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo live test lint benchmark

demo: .venv/has-core
	$(BIN)/armwise demo

live: .venv/has-serve
	$(BIN)/armwise demo --live

test: .venv/has-dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
