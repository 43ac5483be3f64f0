# For another Python, name an environment of its own too: make test PYTHON=python3.13 VENV=.venv-3.13
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo live test lint installs benchmark

demo: $(VENV)/has-core
	$(BIN)/armwise demo

live: $(VENV)/has-serve
	$(BIN)/armwise demo --live

test: $(VENV)/has-dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

installs: $(VENV)/has-dev
	$(BIN)/python .ci/installs

benchmark: $(VENV)/has-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
