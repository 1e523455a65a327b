PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo install test test-postgres test-package lint parity constraints

demo: .venv/generate-installed
	$(BIN)/diptych demo $(if $(PORT),--port $(PORT))

install: .venv/dev-installed

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

test-postgres:
	$(MAKE) test ARGS="--postgres tests/study $(ARGS)"

test-package: install
	$(BIN)/pytest tests/package $(ARGS)

# mypy's Django plugin loads the settings, which would otherwise create a home for whoever runs it.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	DIPTYCH_HOME=.venv/home $(BIN)/mypy
	$(BIN)/lint-imports

parity: .venv/generate-installed
	$(BIN)/python -m benchmarks.parity

# Pins what .venv holds now. A local suffix such as +cpu names a build that only one index has.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Diptych needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/generate-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Diptych and PyTorch into .venv. This takes a few minutes, once."
	$(PIP) --editable '.[generate]'
	@touch $@

.venv/dev-installed: .venv/generate-installed
	$(PIP) --editable '.[generate,s3,dev]'
	@touch $@
