PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint lock

run: .venv/.installed
	@$(BIN)/quoth

test: .venv/.installed
	$(BIN)/python -m pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The lock is a list of constraints, so that each machine takes the build of torch, and the GPU libraries, that suit it.
.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Quoth needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@touch $@

lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
