PYTHON ?= python3
BIN := .venv/bin
EVERYTHING := dev,postgres,ray,zim
STORE_TESTS := tests/test_database.py tests/test_postgres.py tests/bot/chat tests/engine/quotes/test_store.py \
	$(addprefix tests/engine/knowledge/test_,library.py freshness.py tables.py) \
	$(addprefix tests/bot/cli/test_,learn.py quotes.py spaces.py)

.PHONY: run test test-postgres test-cluster lint lock

run: .venv/.installed
	@$(BIN)/quoth

test: .venv/.installed
	$(BIN)/python -m pytest

test-postgres: .venv/.extras
	.ci/postgres $(BIN)/python -m pytest $(STORE_TESTS)

test-cluster: .venv/.extras
	$(BIN)/python -m pytest -m cluster

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The lock is a list of constraints, so that each machine takes the build of torch, and the GPU libraries, that suit it.
.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Quoth needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@touch $@

.venv/.extras: .venv/.installed
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[$(EVERYTHING)]'
	@touch $@

lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --editable '.[$(EVERYTHING)]'
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
