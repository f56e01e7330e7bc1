# `make demo` and `make test` set up .venv themselves. PYTHON=/path/to/python chooses the interpreter.
VENV ?= .venv
BIN := $(VENV)/bin

# The first Python 3.12 or newer: on the path, or among those that pyenv or uv have installed.
PYTHON ?= $(shell \
	for python in python3 python3.13 python3.12 python3.14 python \
		$$(ls -rd "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.1[2-9]*/bin/python3 2>/dev/null) \
		"$$(uv python find '>=3.12' 2>/dev/null)"; do \
		"$$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
			&& echo "$$python" && break; \
	done)

.PHONY: demo test lint docs

demo: $(VENV)/.installed
	$(BIN)/bayesirt fit models/pisa2006.toml --out out/pisa2006 --overwrite

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

$(BIN)/pip:
	@test -n "$(PYTHON)" || { \
		echo "bayesirt needs Python 3.12 or newer. Install it, or give PYTHON=/path/to/python."; \
		exit 1; }
	"$(PYTHON)" -m venv $(VENV)

# Without bytecode, every start would take several seconds longer. pip compiles the dependencies.
$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a minute or two..."
	$(BIN)/pip install --quiet --editable .
	@$(BIN)/python -m compileall -q bayesirt
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV) with the tools for testing, which takes a few minutes..."
	$(BIN)/pip install --quiet --editable '.[dev,docs]'
	@$(BIN)/python -m compileall -q bayesirt
	@touch $@ $(VENV)/.installed
