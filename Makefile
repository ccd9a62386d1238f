# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint matrix soak scale-out constraints

demo: .venv/demo-installed
	@$(BIN)/thoughtspan demo

test: .venv/dev-installed
	PATH="$(CURDIR)/$(BIN):$$PATH" pytest

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

matrix: .venv/dev-installed
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/matrix

soak: .venv/dev-installed
	$(BIN)/python -m benchmarks.soak

scale-out: .venv/dev-installed
	$(BIN)/python -m benchmarks.scale_out

# Pins the newest version of everything.
constraints: .venv/dev-installed
	$(BIN)/uv pip compile --quiet --universal --upgrade --no-header --no-annotate \
		--python-version 3.11 --all-extras --group dev --output-file constraints.txt pyproject.toml

.venv/pip-installed:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@touch $@

.venv/demo-installed: .venv/pip-installed pyproject.toml constraints.txt
	$(INSTALL) --editable '.[demo]'
	@touch $@

.venv/dev-installed: .venv/demo-installed
	$(INSTALL) --group dev
	@touch $@
